# Applied to make some of the records in 1.txt.
apiVersion: windlass/v1
kind: Secret
metadata: {name: login}
stringData: {user: ci}
---
apiVersion: windlass/v1
kind: Blueprint
metadata: {name: base}
spec:
  version: "1"
  parameters:
    - {name: size, type: string, default: small, enum: [small, large], trigger: resize}
    - {name: id, required: true, immutable: true}
  tasks: [{name: resize, kind: Dummy}]
  plans: {resize: {tasks: [resize]}}
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: shop, labels: {tier: web}, annotations: {owner: sales}}
spec:
  blueprint: {name: base, version: "1"}
  params: {id: 7}
  source: {files: {notes.txt: hello}}
  dependsOn: [plain]
  rerunOn: [login]
  concurrency: {group: web, limit: 2, haltAfterFailures: 3}
  automatic: true
  suspend: false
  interval: 1h30m
  drift: ignore
  lifecycle: {preventDestroy: true, onDelete: orphan}
  removed: {old: orphan}
  tasks:
    - name: build
      kind: Exec
      timeout: 10m
      gracePeriod: 5s
      retry: {attempts: 3, backoff: 2s, maxBackoff: 1m}
      onLost: retry
      continueOnError: true
      when: params.size == "small"
      artifacts: [out]
      sensitive: [password]
      spec: {command: "build {{ deps.plain.outputs.host }} {{ secrets.login.user }}"}
  plans:
    deploy:
      setup: [{name: fetch, kind: Dummy}]
      prehook: [{name: drain, kind: Dummy, when: "false"}]
      strategy: parallel
      maxParallel: 2
      phases: [{name: main, steps: [{name: one, tasks: [build]}]}]
      posthook: [{name: tell, kind: Dummy}]
      finally: [{name: tidy, kind: Dummy}]
  healthChecks:
    - {name: web, type: tcp, address: "web:80", timeout: 15m, continuous: true}
