# One service in three stages. Only dev names a version: staging takes it from there, and prod from
# staging. docs/releases.md tells the story. Needs tofu or terraform, Helm, and a cluster.
#
#   windlass apply -f stages.yaml
#   windlass get -A --watch
apiVersion: windlass/v1
kind: Blueprint
metadata: {name: checkout}
spec:
  version: "1"
  source: {path: checkout}
  parameters:
    - {name: version, type: string, required: true}
    - {name: replicas, type: integer, default: 1}
  rerun: onChange
  onFailure: rollback
  tasks:
    - name: queue
      kind: Terraform
      inputs: [queue]
      spec:
        path: queue
        vars: {environment: "{{ resource.namespace }}"}
    - name: release
      kind: Helm
      inputs: [chart]
      spec:
        chart: ./chart
        namespace: "company-{{ resource.namespace }}"
        values:
          version: "{{ params.version }}"
          replicas: "{{ params.replicas }}"
          queue: "{{ outputs.queue }}"
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: checkout, namespace: dev}
spec:
  blueprint: {name: checkout, version: "1"}
  params: {version: "1.0"}
  promoteTo: [staging]
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: checkout, namespace: staging}
spec:
  blueprint: {name: checkout, version: "1"}
  promoteFrom: {name: checkout, namespace: dev, params: [version]}
  promoteTo: [prod]
  healthChecks:
    # It stands for a smoke test, which a version that ends in `-broken` fails.
    - name: smoke
      type: exec
      timeout: 15s
      exec: [sh, -c, 'test "${VERSION%-broken}" = "$VERSION"']
      env: {VERSION: "{{ params.version }}"}
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: checkout, namespace: prod}
spec:
  blueprint: {name: checkout, version: "1"}
  params: {replicas: 3}
  promoteFrom: {name: checkout, namespace: staging, params: [version], readyFor: 5s, approval: manual}
