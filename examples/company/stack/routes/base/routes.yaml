apiVersion: v1
kind: ConfigMap
metadata:
  name: routes
data:
  timeout: 30s
