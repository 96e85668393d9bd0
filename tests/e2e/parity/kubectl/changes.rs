//! The changes in which a server-side apply, left to itself, differs from `kubectl apply`.

use super::{FOLDER, Files, Layout, compare};

/// The file of a Deployment, with the rest of its spec and of its pods' spec.
macro_rules! web {
    ($spec:literal, $pod:literal) => {
        (
            "web.yaml",
            concat!(
                "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  ",
                $spec,
                "\n  selector: {matchLabels: {app: web}}\n  template:\n",
                "    metadata: {labels: {app: web}}\n    spec: {",
                $pod,
                "}\n"
            ),
        )
    };
}

const FULL: Files = &[
    web!(
        "minReadySeconds: 5",
        "containers: [
          {name: web, image: web, env: [{name: DEBUG, value: '1'}, {name: MODE, value: a}],
           livenessProbe: {httpGet: {port: 80}}, readinessProbe: {httpGet: {port: 80}}},
          {name: sidecar, image: sidecar}],
        volumes: [{name: data, emptyDir: {}}]"
    ),
    (
        "service.yaml",
        "apiVersion: v1\nkind: Service\nmetadata: {name: web, labels: {old: a}}\nspec: {ports: [{name: a, port: 80}, {name: b, port: 81}]}\n",
    ),
];
const TRIMMED: Files = &[
    web!(
        "strategy: {type: Recreate}",
        "containers: [
          {name: web, image: web, env: [{name: MODE, value: a}], readinessProbe: {exec: {command: [ready]}}}],
        volumes: [{name: data, secret: {secretName: data}}]"
    ),
    ("service.yaml", "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{name: a, port: 80}]}\n"),
];
const TRIMMING: Layout = Layout { first: FULL, second: TRIMMED, ..FOLDER };

const REPEATED: Files = &[web!(
    "",
    "containers: [{name: web, image: web,
          env: [{name: PATH, value: /bin}, {name: PATH, value: '$(PATH):/opt'}, {name: B, value: b}],
          ports: [{name: http, containerPort: 80}, {name: metrics, containerPort: 80}]}],
        hostAliases: [{ip: 127.0.0.1, hostnames: [a]}, {ip: 127.0.0.1, hostnames: [b]}]"
)];
const UNIQUE: Files = &[web!(
    "replicas: 2",
    "containers: [{name: web, image: web, env: [{name: B, value: c}], ports: [{containerPort: 80}]}]"
)];

layouts! { compare:
    fields_leave => TRIMMING,
    other_peoples_fields_stay => Layout {
        meanwhile: Some("set env deployment/web -c web THEIRS=1"),
        ..TRIMMING
    },
    a_source_was_changed_by_hand => Layout {
        meanwhile: Some(r#"patch deployment/web --type=json -p [{"op":"replace","path":"/spec/template/spec/volumes/0","value":{"name":"data","hostPath":{"path":"/a"}}}]"#),
        ..TRIMMING
    },
    adopted_from_apply => Layout { made_by: Some("apply"), ..TRIMMING },
    adopted_from_create => Layout { made_by: Some("create"), ..TRIMMING },
    // The other way round, kubectl's patch drops the repeats.
    repeats_go => Layout { first: REPEATED, second: UNIQUE, ..FOLDER },
}
