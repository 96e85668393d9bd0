apiVersion: windlass/v1
kind: Resource
metadata: {name: environment, namespace: dev}
spec:
  source: {path: ../stack}
  tasks:
    - name: parts
      kind: Manifests
      spec:
        path: environment.yaml
        engine: jinja
        vars:
          cidr: 10.0.0.0/16
          size: small
          version: "1.5"
          folder: /tmp
