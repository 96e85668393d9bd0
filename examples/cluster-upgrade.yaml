# An upgrade between two Ansible hooks. It needs `ansible-playbook`, and its "cluster" is a folder.
# With `windlass dev` running:
#
#   windlass apply -f examples/cluster-upgrade.yaml --wait
#
# The nodes are drained and upgraded, and then the posthook fails: the ticket system is down.
# Bring it up, add the line below to this file, and apply it again. Only the posthook runs.
#
#   touch /tmp/windlass-cluster-upgrade/tickets-up
#   operation: {retryPosthook: upgradePosthook}
apiVersion: windlass/v1
kind: Resource
metadata:
  name: cluster-upgrade
spec:
  source: {path: cluster-upgrade}
  parameters:
    - {name: version, type: string, default: "4.16"}
    - {name: folder, type: string, default: /tmp/windlass-cluster-upgrade}

  plans:
    deploy:
      prehook:
        - name: drain
          kind: Ansible
          spec:
            playbook: drain.yml
            inventory: nodes.yml
            extra_vars: {folder: "{{ params.folder }}"}
      tasks:
        - name: upgrade
          kind: Ansible
          spec:
            playbook: upgrade.yml
            inventory: nodes.yml
            extra_vars: {folder: "{{ params.folder }}", version: "{{ params.version }}"}
      posthook:
        - name: close-ticket
          kind: Ansible
          spec:
            playbook: close-ticket.yml
            extra_vars: {folder: "{{ params.folder }}", nodes: "{{ outputs.upgraded }}"}
