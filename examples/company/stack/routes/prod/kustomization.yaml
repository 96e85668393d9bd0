namespace: company-prod
resources: [../base]
patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: routes}
      data: {host: shop.example.com}
