namespace: company-staging
resources: [../base]
patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: routes}
      data: {host: staging.example.com}
