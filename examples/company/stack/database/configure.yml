- name: Configure the database
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Limit its connections
      ansible.builtin.copy:
        dest: "{{ file }}"
        content: "max_connections = {{ connections }}\n"
        mode: "0644"
