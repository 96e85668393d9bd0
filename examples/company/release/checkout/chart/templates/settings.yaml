apiVersion: v1
kind: ConfigMap
metadata:
  name: checkout
data:
  version: {{ .Values.version | quote }}
  replicas: {{ .Values.replicas | quote }}
  queue: {{ .Values.queue | quote }}
