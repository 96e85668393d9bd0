//! The layouts.

use super::{Layout, PLAIN, compare};

const CHART: &str = "{apiVersion: v2, name: app, version: 1.0.0}";
/// Shows all that a chart was given.
const SHOWN: &str = "apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Chart.Name }}
data:
  version: {{ .Chart.Version }}
  install: {{ .Release.IsInstall | quote }}
  values: {{ toJson .Values | quote }}
";

const HOOKS: &str = r#"{{- range $name, $hook := .Values.hooks }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: {{ $hook.events }}
    helm.sh/hook-weight: {{ $hook.weight | default 0 | quote }}
    {{- with $hook.policy }}
    helm.sh/hook-delete-policy: {{ . }}
    {{- end }}
data:
  revision: {{ $.Release.Revision | quote }}
{{- end }}
"#;

layouts! { compare:
    at_the_root_with_environments => Layout {
        files: &[
            ("Chart.yaml", CHART),
            (".helmignore", "envs/\n*.bak\n"),
            ("values.yaml", "{size: 1, debug: true, limits: {cpu: 1, memory: 1Gi}}"),
            ("values.schema.json", r#"{"properties": {"size": {"type": "integer"}}}"#),
            ("envs/common.yaml", "size: 2\ndebug: off\nmode: 0755\n"),
            ("envs/prod.yaml", "size: 3\nlimits: {cpu: null}\n"),
            ("files/app.conf", "listen {{ port }}\n"),
            ("files/old.bak", "ignored"),
            ("templates/_helpers.tpl", r#"{{ define "name" }}{{ .Release.Name }}-files{{ end }}"#),
            ("templates/shown.yaml", SHOWN),
            ("templates/NOTES.txt", "Installed {{ .Release.Name }}"),
            ("templates/files.yaml", r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "name" . }}
  annotations: {helm.sh/resource-policy: keep}
data: {{ (.Files.Glob "files/*").AsConfig | nindent 2 }}
"#),
        ],
        chart: ".",
        values_files: &["envs/common.yaml", "envs/prod.yaml"],
        changes: &[("envs/prod.yaml", "size: 4\n")],
        ..PLAIN
    },
    umbrella_with_a_lock_file => Layout {
        files: &[
            ("published/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}"),
            ("published/templates/shown.yaml", SHOWN),
            ("base/Chart.yaml", "{apiVersion: v2, name: base, version: 0.1.0}"),
            ("base/templates/shown.yaml", SHOWN),
            ("chart/Chart.yaml", "apiVersion: v2
name: app
version: 1.0.0
dependencies:
  - {name: db, alias: main, version: ^1, repository: 'REPOSITORY'}
  - {name: db, alias: spare, version: ^1, repository: 'REPOSITORY', condition: spare.enabled}
  - {name: base, version: 0.x, repository: 'file://../base'}
"),
            ("chart/values.yaml", "{global: {tier: gold}, spare: {enabled: false}}"),
        ],
        made_by: &[
            "package published -d ../served",
            "repo index ../served",
            "dependency update chart",
            "package published -d ../served --version 1.5.0",
            "repo index ../served",
        ],
        untracked: &["chart/charts"],
        setup: &["repo add team REPOSITORY", "dependency build chart"],
        ..PLAIN
    },
    first_api_version_with_vendored_charts => Layout {
        files: &[
            ("published/Chart.yaml", "{apiVersion: v1, name: db, version: 1.0.0}"),
            ("published/templates/shown.yaml", SHOWN),
            ("chart/Chart.yaml", "{apiVersion: v1, name: app, version: 1.0.0}"),
            ("chart/requirements.yaml", "dependencies: [{name: db, version: 1.x, repository: 'REPOSITORY/gone'}]"),
            ("chart/templates/shown.yaml", SHOWN),
        ],
        made_by: &["package published -d chart/charts"],
        ..PLAIN
    },
    archive_with_crds_and_a_last_hook => Layout {
        files: &[
            ("chart/Chart.yaml", CHART),
            ("chart/.helmignore", "*.tgz\n"),
            ("chart/values.yaml", "hooks: {done: {events: post-install}}"),
            ("chart/templates/hooks.yaml", HOOKS),
            ("chart/crds/gadgets.yaml", "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.GROUP, creationTimestamp: null}
spec:
  group: GROUP
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
status: {acceptedNames: {kind: '', plural: ''}, conditions: [], storedVersions: []}
"),
            ("chart/templates/seen.yaml", r#"apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  served: {{ .Capabilities.APIVersions.Has "GROUP/v1" | quote }}
"#),
        ],
        chart: "app-1.0.0.tgz",
        packed_by: &["package chart"],
        ..PLAIN
    },
    hooks_with_weights_and_policies => Layout {
        files: &[
            ("chart/Chart.yaml", CHART),
            ("chart/templates/shown.yaml", SHOWN),
            ("chart/templates/hooks.yaml", HOOKS),
            ("chart/values.yaml", "hooks:
  before: {events: 'pre-install,pre-upgrade'}
  both: {events: 'pre-install,post-install', weight: 1}
  a-late: {events: 'post-install,post-upgrade', weight: 10}
  b-early: {events: 'post-install,post-upgrade', weight: -5}
  c-plain: {events: post-upgrade}
  brief: {events: 'post-install,post-upgrade', policy: 'hook-succeeded,hook-failed'}
  check: {events: test}
  farewell: {events: post-delete}
"),
        ],
        changes: &[("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.1.0}")],
        ..PLAIN
    },
    lookup_lists_and_a_dropped_object => Layout {
        files: &[
            ("chart/Chart.yaml", CHART),
            ("chart/templates/key.yaml", r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "key" }}
apiVersion: v1
kind: Secret
metadata:
  name: key
  annotations:
data:
  key: {{ if $old }}{{ $old.data.key }}{{ else }}{{ toString .Release.Revision | b64enc }}{{ end }}
"#),
            ("chart/templates/empty.yaml", "# Nothing here.\n---\n---\n"),
            ("chart/templates/list.yaml", "apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: worker}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}
"),
        ],
        changes: &[("chart/templates/list.yaml", "apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: '@daily'
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: main, image: tidy, resources: {limits: {cpu: 0.5}}}]
")],
        ..PLAIN
    },
    upgrade_that_lacks_a_required_value => Layout {
        files: &[("chart/Chart.yaml", CHART), ("chart/templates/shown.yaml", SHOWN)],
        changes: &[("chart/templates/host.yaml", r#"{{ required "set host" .Values.host }}"#)],
        upgrade_succeeds: false,
        ..PLAIN
    },
}
