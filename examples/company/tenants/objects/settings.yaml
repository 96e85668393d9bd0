apiVersion: v1
kind: ConfigMap
metadata:
  name: tenant-{{ params.name }}
data:
  seats: "{{ params.seats }}"
