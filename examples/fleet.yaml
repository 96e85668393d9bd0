# Four shops of one Blueprint. A change reaches two at a time, and stops at the first failure.
# With `windlass dev` running:
#
#   windlass apply -f examples/fleet.yaml --wait
#   windlass apply -f examples/fleet.yaml --wait --param image=shop:broken   # two fail, two are spared
#   windlass apply -f examples/fleet.yaml --wait --param image=shop:1.5      # reaches all four
#   windlass diff -f examples/fleet.yaml --param image=shop:1.5 --param replicas=5
apiVersion: windlass/v1
kind: Blueprint
metadata:
  name: shop
spec:
  version: "1"
  parameters:
    - {name: region, type: string, required: true, immutable: true, enum: [eu, us]}
    - {name: image, type: string, default: "shop:1.4"}
    - {name: replicas, type: integer, default: 2, trigger: scale}
  concurrency: {group: shops, limit: 2, haltAfterFailures: 1}

  tasks:
    - name: release
      kind: Exec
      spec:
        env: {IMAGE: "{{ params.image }}", REGION: "{{ params.region }}"}
        script: |
          echo "starting $IMAGE in $REGION"
          test "$IMAGE" != shop:broken
    - name: resize
      kind: Exec
      spec:
        command: echo scaling to {{ params.replicas }}

  plans:
    deploy: {tasks: [release, resize]}
    scale: {tasks: [resize]}
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: shop-berlin, labels: {app: shop}}
spec:
  blueprint: {name: shop, version: "1"}
  params: {region: eu}
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: shop-paris, labels: {app: shop}}
spec:
  blueprint: {name: shop, version: "1"}
  params: {region: eu}
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: shop-boston, labels: {app: shop}}
spec:
  blueprint: {name: shop, version: "1"}
  params: {region: us}
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: shop-denver, labels: {app: shop}}
spec:
  blueprint: {name: shop, version: "1"}
  params: {region: us}
