namespace: company-dev
resources: [../base]
patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: routes}
      data: {host: dev.example.com}
