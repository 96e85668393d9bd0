# One environment. What is `raw` is left for each resource's own run to fill in.
apiVersion: windlass/v1
kind: Resource
metadata: {name: network}
spec:
  source: {path: network}
  tasks:
    - name: vpc
      kind: Terraform
      spec:
        vars:
          cidr: {{ vars.cidr }}
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: database}
spec:
  source: {path: database}
  dependsOn: [network]
  tasks:
    - name: server
      kind: Terraform
      spec:
        vars:
          environment: {{ resource.namespace }}
          size: {{ vars.size }}
          network: "{% raw %}{{ deps.network.outputs.id }}{% endraw %}"
    - name: configure
      kind: Ansible
      spec:
        playbook: configure.yml
        preview: true
        extra_vars:
          file: {{ vars.folder }}/company-{{ resource.namespace }}.conf
          connections: "{% raw %}{{ outputs.connections }}{% endraw %}"
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: shop}
spec:
  source: {path: shop}
  dependsOn: [database]
  tasks:
    - name: release
      kind: Helm
      spec:
        chart: ./chart
        namespace: company-{{ resource.namespace }}
        values:
          version: "{{ vars.version }}"
          database: "{% raw %}{{ deps.database.outputs.address }}{% endraw %}"
---
apiVersion: windlass/v1
kind: Resource
metadata: {name: routes}
spec:
  source: {path: routes}
  dependsOn: [shop]
  tasks:
    - name: overlay
      kind: Apply
      spec:
        resources:
          - {{ resource.namespace }}
