# Provisions a web server on loopback, and feeds the module's outputs to three health checks.
# Needs tofu or terraform, and python3. With `windlass dev` running in another terminal:
#
#   windlass apply -f examples/terraform/windlass.yaml --wait
#   windlass outputs site                                    # its url and its page
#   echo defaced > PAGE
#   windlass diff --live -f examples/terraform/windlass.yaml # shows the drift
#   windlass sync site --wait                                # mends it
#   windlass state list
#   windlass delete site --wait                              # stops it, and removes its folder
#
# `--param greeting=Hi` replaces the page, so its plan waits for `windlass describe site` and
# `approve site`. With `--param approval=manual` every plan waits, and with `auto` none.
apiVersion: windlass/v1
kind: Resource
metadata:
  name: site
spec:
  source: {path: .}
  params: {greeting: Hello from Terraform, approval: destructive, parent: /tmp}
  interval: 1m
  tasks:
    - name: infra
      kind: Terraform
      spec:
        path: site
        approval: "{{ params.approval }}"
        vars:
          greeting: "{{ params.greeting }}"
          parent: "{{ params.parent }}"
  healthChecks:
    - {name: port, type: tcp, address: "127.0.0.1:{{ outputs.port }}", timeout: 30s}
    - {name: page, type: http, url: "{{ outputs.url }}", timeout: 30s}
    - {name: file, exec: "test -s {{ outputs.page }}", timeout: 30s}
