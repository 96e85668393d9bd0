# Keeps a real web server on loopback in the declared state. Needs only sh and python3.
# With `windlass dev` running in another terminal:
#
#   windlass apply -f examples/managed-server.yaml --wait
#   windlass outputs managed-server                        # its url and its folder
#   echo defaced > FOLDER/site/index.html
#   windlass diff --live -f examples/managed-server.yaml   # shows the drift
#   windlass sync managed-server --wait                    # mends it
#   windlass delete managed-server --wait                  # stops it, and removes its folder
#
# Set `started: false` and apply again to keep it, but off.
apiVersion: windlass/v1
kind: Resource
metadata:
  name: managed-server
spec:
  source: {path: ./managed-server}
  params: {greeting: Hello from a managed server}
  interval: 30s
  lifecycle: {started: true}
  tasks:
    - name: server
      kind: Managed
      spec:
        env: {GREETING: "{{ params.greeting }}"}
        create: |
          folder=$(mktemp -d)
          echo "folder=$folder" >> "$WINDLASS_OUTPUT"   # at once, so that it can always be destroyed
          mkdir "$folder/site"
          printf '%s\n' "$GREETING" > "$folder/site/index.html"
          port=$(python3 serverctl.py up "$folder")
          echo "url=http://127.0.0.1:$port/" >> "$WINDLASS_OUTPUT"
        observe: |
          if [ ! -d "$WINDLASS_OUT_FOLDER" ]; then echo absent; exit; fi
          if [ "$(cat "$WINDLASS_OUT_FOLDER/site/index.html")" != "$GREETING" ]; then
            echo "drift: index.html is not the greeting"
          fi
          python3 serverctl.py status "$WINDLASS_OUT_FOLDER"
        update: |
          mkdir -p "$WINDLASS_OUT_FOLDER/site"
          printf '%s\n' "$GREETING" > "$WINDLASS_OUT_FOLDER/site/index.html"
        start: python3 serverctl.py up "$WINDLASS_OUT_FOLDER"
        stop: python3 serverctl.py down "$WINDLASS_OUT_FOLDER"
        destroy: |
          python3 serverctl.py down "${WINDLASS_OUT_FOLDER:?}"
          rm -rf "$WINDLASS_OUT_FOLDER"
  healthChecks:
    - {name: page, type: http, url: "{{ outputs.url }}", timeout: 30s}
