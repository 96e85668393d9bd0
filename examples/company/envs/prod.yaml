apiVersion: windlass/v1
kind: Resource
metadata: {name: environment, namespace: prod}
spec:
  source: {path: ../stack}
  tasks:
    - name: parts
      kind: Manifests
      spec:
        path: environment.yaml
        engine: jinja
        vars:
          cidr: 10.2.0.0/16
          size: large
          version: "1.4"
          folder: /tmp
