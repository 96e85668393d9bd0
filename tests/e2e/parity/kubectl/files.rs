//! The ways in which projects write and arrange their files.

use super::{FOLDER, Layout, compare};

layouts! { compare:
    monitoring_stack => Layout {
        first: &[
            ("dashboards.yaml", r#"
apiVersion: v1
kind: ConfigMapList
items:
- metadata: {name: pods}
  data:
    pods.json: |-
      {"targets": [{"legendFormat": "{{namespace}}/{{pod}} {{resource}}"}]}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: nodes}}
"#),
            ("alerts.yml", r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: alerts}
data:
  summary: '{{ $labels.namespace }} is at {{ printf "%.1f" $value }}%'
"#),
            ("backup.yaml", r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: backup}
data:
  backup.sh: |
    for ((i = 0; i < ${#tables[@]}; i++)); do
      dump "${tables[i]}"
    done
    echo "done with ${#} flags""#),
            ("none.yaml", "apiVersion: v1\nkind: List\nitems: []\n"),
            ("README.md", "Not a manifest."),
            ("setup/later.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: below}\n"),
        ],
        second: &[("alerts.yml", "
apiVersion: v1
kind: ConfigMap
metadata: {name: alerts}
data:
  title: '{{ .CommonLabels.alertname }}'
")],
        ..FOLDER
    },
    hand_written => Layout {
        first: &[
            ("app.yaml", "
--- # settings
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels: &labels {tier: web}
  annotations: {tier: overridden, <<: *labels}
data:
  mode: slow
  mode: fast
  on: a key that is a boolean
  8080: a key that is a number
  since: 2024-01-02
  unset:
  encoded: !!binary aGk=
---
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reader
  creationTimestamp: null
  labels:
rules:
- apiGroups: ['']
  resources: [
    pods,
    services,
  ]
  verbs: [get]
"),
            ("windows.yaml", "\u{feff}apiVersion: v1\r\nkind: Secret\r\nmetadata: {name: login}\r\nstringData:\r\n  a: |\r\n    b\r\n  old: c\r\n"),
            ("two.json", "{\n\t\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"one\"},\n\t\"data\": {\"a\": \"\\/\\ud83d\\ude00\"}\n}\n{\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"two\"}}"),
        ],
        second: &[("windows.yaml", "apiVersion: v1\r\nkind: Secret\r\nmetadata: {name: login}\r\nstringData: {a: d, old: c}\r\n")],
        ..FOLDER
    },
    base_and_overlay => Layout {
        target: ["-k", "overlays/prod"],
        first: &[
            ("base/kustomization.yaml", "
resources: [web.yaml]
configMapGenerator:
  - {name: pages, files: [index.html]}
"),
            ("base/index.html", "<h1>{{ title }}</h1> {# kept #}\n"),
            ("base/web.yaml", "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: web}]
      volumes: [{name: pages, configMap: {name: pages}}]
"),
            ("overlays/prod/kustomization.yaml", "
resources: [../../base]
namePrefix: prod-
patches: [{path: replicas.yaml}]
"),
            ("overlays/prod/replicas.yaml", "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 3}\n"),
        ],
        second: &[("overlays/prod/kustomization.yaml", "
resources: [../../base]
namePrefix: prod-
images: [{name: web, newTag: '2'}]
")],
        ..FOLDER
    },
}
