- name: Close the ticket
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Reach the ticket system
      ansible.builtin.assert:
        that: (folder ~ '/tickets-up') is exists
        fail_msg: the ticket system is down

    - name: Report the upgrade
      ansible.builtin.set_stats:
        data:
          ticket: "{{ windlass.resource.name }}: upgraded {{ nodes | join(', ') }}"
