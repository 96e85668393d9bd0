nodes:
  hosts:
    node1:
    node2:
  vars:
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
