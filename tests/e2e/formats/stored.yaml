apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: from-the-stored-secret}
---
apiVersion: windlass/v1
kind: Blueprint
metadata: {name: service}
spec:
  version: "1"
  parameters: [{name: size, default: small}]
  tasks:
    - {name: work, kind: Dummy}
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: ready, labels: {tier: web}}
spec:
  blueprint: {name: service, version: "1"}
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: failed}
spec:
  source: {path: source}
  tasks:
    - name: build
      kind: Exec
      artifacts: [built]
      sensitive: [key]
      spec:
        script: |
          echo "a stored line"
          echo "from the stored artifact" > built
          echo key=from-the-stored-output > "$WINDLASS_OUTPUT"
    # Fails wherever there is no `record`.
    - name: release
      kind: Exec
      spec:
        env: {PASSWORD: "{{ secrets.db.password }}", KEY: "{{ outputs.key }}"}
        script: |
          for word in "$(cat page)" "$(cat built)" "$PASSWORD" "$KEY"; do record "$word"; done
