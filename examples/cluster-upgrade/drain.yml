- name: Drain
  hosts: nodes
  gather_facts: false
  tasks:
    - name: Move the workloads away
      ansible.builtin.shell: mkdir -p "$FOLDER" && echo drained >> "$FOLDER/$NODE"
      environment: {FOLDER: "{{ folder }}", NODE: "{{ inventory_hostname }}"}
