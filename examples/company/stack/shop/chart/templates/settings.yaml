apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
data:
  version: {{ .Values.version | quote }}
---
apiVersion: v1
kind: Secret
metadata:
  name: shop
stringData:
  url: postgres://shop@{{ .Values.database }}/shop
