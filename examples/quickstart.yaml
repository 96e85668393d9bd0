# Builds a page, serves it on loopback, and checks that it is up. Needs only sh and python3.
#
#   windlass run -f examples/quickstart.yaml
#
# A second run repeats nothing. To see a change, add `--param title=Ahoy`.
# To start afresh, remove the folder .windlass.
apiVersion: windlass/v1
kind: Resource
metadata:
  name: quickstart
spec:
  source: {path: ./quickstart}
  parameters:
    - {name: title, type: string, default: Hello from Windlass}
    - name: lifetime
      type: integer
      default: 600
      description: Seconds until the server ends by itself.

  tasks:
    - name: build
      kind: Exec
      artifacts: [index.html]       # every task has a fresh workspace; this goes on to the next
      spec:
        command: python3 build.py {{ params.title }}
    - name: serve
      kind: Exec
      spec:                         # outputs: port, url and pid
        command: python3 serve.py index.html {{ params.lifetime }}

  plans:
    deploy:
      prehook:
        - name: check-python
          kind: Exec
          spec:
            script: python3 --version
      phases:
        - name: site
          steps:
            - {name: page, tasks: [build]}
            - {name: server, tasks: [serve]}

  healthChecks:
    - {name: port, type: tcp, address: "127.0.0.1:{{ outputs.port }}", timeout: 30s}
    - {name: page, type: http, url: "http://127.0.0.1:{{ outputs.port }}/", expectBody: "<h1>", timeout: 30s}
    - name: process
      exec: sh -c 'kill -0 "$PID"'
      env: {PID: "{{ outputs.pid }}"}
      timeout: 30s
