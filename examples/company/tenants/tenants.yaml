{% for tenant in vars.tenants %}
---
apiVersion: windlass/v1
kind: Resource
metadata:
  name: tenant-{{ tenant.name }}
spec:
  source: {path: objects}
  dependsOn: [shop]
  lifecycle: {onDelete: destroy}
  params:
    name: {{ tenant.name }}
    seats: {{ tenant.seats }}
  tasks:
    - {name: settings, kind: Apply, spec: {resources: [settings.yaml], namespace: company-prod}}
{% endfor %}
