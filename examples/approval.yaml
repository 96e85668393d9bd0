# A release that waits for a person, and then tells a webhook. With `windlass dev` running:
#
#   windlass apply -f examples/approval.yaml
#   windlass describe release
#   windlass approve release --wait
#
# To have the webhook called, apply with `--param version=1.5 --param webhook=URL`. If that call
# fails, `windlass retry release` repeats it alone.
apiVersion: windlass/v1
kind: Resource
metadata:
  name: release
spec:
  parameters:
    - {name: version, type: string, default: "1.4"}
    - {name: webhook, type: string, default: "", description: The URL to tell of a release.}

  tasks:
    - name: package
      kind: Exec
      spec:
        env: {VERSION: "{{ params.version }}"}
        script: echo "package=shop-$VERSION" >> "$WINDLASS_OUTPUT"
    - name: sign-off
      kind: Approval
      spec:
        message: Publish {{ outputs.package }}?
    - name: publish
      kind: Exec
      spec:
        command: echo publishing {{ outputs.package }}

  plans:
    deploy:
      tasks: [package, sign-off, publish]
      posthook:
        - name: announce
          kind: Webhook
          when: params.webhook
          retry: {attempts: 3}
          spec:
            url: "{{ params.webhook }}"
            metadata: {package: "{{ outputs.package }}"}
