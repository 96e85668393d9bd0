- name: Upgrade
  hosts: nodes
  serial: 1
  gather_facts: false
  tasks:
    - name: Install the version
      ansible.builtin.shell: echo "upgraded to $VERSION" >> "$FOLDER/$NODE"
      environment:
        FOLDER: "{{ folder }}"
        NODE: "{{ inventory_hostname }}"
        VERSION: "{{ version }}"

    - name: Add the node to the output
      ansible.builtin.set_stats:
        data: {upgraded: ["{{ inventory_hostname }}"]}
