//! KUDO packages.

use serde_json::{Value, json};
use windlass_tests::{Cluster, Kubernetes, Sandbox};

const OPERATOR: &str = r#"apiVersion: kudo.dev/v1beta1
name: ledger
operatorVersion: 1.0.0
appVersion: 2.10
desription: A store of records
tasks:
  - {name: config, kind: Apply, spec: {resources: [config.yaml]}}
  - {name: nodes, kind: Apply, spec: {resources: [nodes.yaml]}}
  - {name: metrics, kind: Toggle, spec: {parameter: METRICS, resources: [extra/metrics.yaml]}}
  - {name: note, kind: Apply, spec: {resources: [note.yaml]}}
  - {name: tidy, kind: Delete, spec: {resources: [note.yaml]}}
plans:
  deploy:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - {name: start, tasks: [nodes, config, metrics]}
          - {name: mark, tasks: [note]}
          - {name: tidy, tasks: [tidy]}
  export:
    phases: [{name: out, steps: [{name: write, tasks: [note]}]}]
"#;

const PARAMS: &str = r#"apiVersion: kudo.dev/v1beta1
parameters:
  - {name: NODES, type: integer, default: "2", displayName: Nodes}
  - {name: METRICS, default: True, displayName: Metrics}
  - {name: LEVEL, default: info, enum: [info, debug]}
  - {name: OWNER, immutable: true}
  - {name: TARGET, required: false, trigger: export}
  - {name: QUOTA, type: integer, required: false}
  - {name: ZONES, type: array}
  - {name: PORTS, type: array, default: "[80, 443]"}
  - {name: LIMITS, type: map, default: {cpu: 1, burst: no}}
  - {name: FLUSH, type: integer, default: "9223372036854775807"}
  - {name: DISK, default: 1Gi, trigger: resize}
"#;

const CONFIG: &str = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Name }}-config
data:
  about: {{ .OperatorName }} {{ .OperatorVersion }} {{ .AppVersion }} in {{ .Namespace }}
  settings: |
    level={{ .Params.LEVEL }} owner={{ .Params.OWNER }} quota=[{{ .Params.QUOTA }}]
    {{- range .Params.ZONES }} zone={{ . }}{{ end }}
    {{- range $i := until (int .Params.NODES) }}
    node.{{ add $i 1 }}={{ $.Name }}-{{ $i }}:{{ index $.Params.PORTS 1 }}
    {{- end }}
  limits: |
{{ toYaml .Params.LIMITS | indent 4 }}
"#;

const NODES: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata: {name: "{{ .Name }}"}
spec:
  replicas: {{ .Params.NODES }}
  selector: {matchLabels: {kudo.dev/instance: "{{ .Name }}"}}
  template:
    spec:
      containers: [{name: node, image: "ledger:{{ .AppVersion }}"}]
      volumes: [{name: config, configMap: {name: "{{ .Name }}-config", defaultMode: 0644}}]
"#;

const NOTE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .PlanName }}-note"}
data: {at: "{{ .PhaseName }}/{{ .StepName }} to [{{ .Params.TARGET }}]"}
"#;

fn write_package(sandbox: &Sandbox, operator: &str) {
    sandbox.write("ledger/operator.yaml", operator);
    sandbox.write("ledger/params.yaml", PARAMS);
    sandbox.write("ledger/templates/config.yaml", CONFIG);
    sandbox.write("ledger/templates/nodes.yaml", NODES);
    sandbox.write("ledger/templates/note.yaml", NOTE);
    sandbox.write("ledger/templates/extra/metrics.yaml", empty_map("{{ .Name }}-metrics"));
}

fn empty_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

/// Does a controller's part for the Deployment's given generation, and gives the Deployment.
fn roll_out(kube: &Kubernetes, generation: u64) -> Value {
    let found = kube.until("deployment/ledger", |it| it["metadata"]["generation"] == generation);
    let status = json!({
        "observedGeneration": generation,
        "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2,
    });
    kube.set_status("deployment/ledger", &status);
    found
}

#[test]
fn a_package_installs_updates_runs_triggered_plans_and_uninstalls() {
    let Some(kube) = Kubernetes::start("kudo-ledger") else { return };
    let cluster = Cluster::with(&[], [kube.runner("a")]);
    write_package(&cluster.sandbox, OPERATOR);
    let imported = cluster.run("import -f ledger").succeeds().stdout;
    let (blueprint, resource) = imported.rsplit_once("metadata:\n").unwrap();
    cluster
        .sandbox
        .write("own.yaml", format!("{blueprint}metadata:\n  namespace: kudo-ledger\n{resource}"));
    let apply = |params: &str| cluster.spawn(&format!("apply -f own.yaml --wait {params}"));

    // The step's first task is not ready yet, and its others have started all the same.
    let mut install = apply("--param OWNER=ops");
    let config = kube.until("configmap/ledger-config", |_| true);
    kube.until("configmap/ledger-metrics", |_| true);
    let first = roll_out(&kube, 1);
    install.finish().succeeds();
    assert_eq!(
        config["data"],
        json!({
            "about": "ledger 1.0.0 2.10 in kudo-ledger",
            "settings": "level=info owner=ops quota=[]\nnode.1=ledger-0:443\nnode.2=ledger-1:443\n",
            "limits": "burst: false\ncpu: 1\n",
        })
    );
    let pod = &first["spec"]["template"];
    assert_eq!(pod["metadata"]["labels"]["kudo.dev/operator"], "ledger");
    assert_eq!(pod["spec"]["volumes"][0]["configMap"]["defaultMode"], 0o644);
    assert_eq!(kube.get("configmap/deploy-note"), None);

    // Only the ConfigMap reads LEVEL, and yet the pods that mount it are replaced.
    let changed = "--param OWNER=ops --param LEVEL=debug --param METRICS=false";
    let mut update = apply(changed);
    roll_out(&kube, 2);
    update.finish().succeeds();
    assert_eq!(kube.get("configmap/ledger-metrics"), None);

    apply(&format!("{changed} --param TARGET=tape")).finish().succeeds();
    assert_eq!(kube.get("configmap/export-note").unwrap()["data"]["at"], "out/write to [tape]");

    apply("--param OWNER=dev").finish().is_refused().says("OWNER").says("immutable");
    apply("--param OWNER=ops --param LEVEL=loud").finish().is_refused().says("not allowed");

    cluster.run("delete ledger -n kudo-ledger --yes --wait").succeeds();
    for object in ["deployment/ledger", "configmap/ledger-config", "configmap/export-note"] {
        assert_eq!(kube.get(object), None, "{object}");
    }
}

#[test]
fn a_package_in_the_older_form_runs_unchanged() {
    let Some(kube) = Kubernetes::start("kudo-older") else { return };
    let sandbox = Sandbox::new();
    sandbox.write(
        "old/operator.yaml",
        "name: older
version: 0.1.0
tasks:
  keep: {resources: [keep.yaml]}
  probe: {resources: [probe.yaml]}
  nothing: {resources: }
plans:
  deploy:
    strategy: serial
    phases:
      - name: main
        strategy: serial
        steps:
          - {name: make, tasks: [keep, probe, nothing]}
          - {name: clear, tasks: [probe], delete: true}
",
    );
    sandbox.write("old/params.yaml", "SUFFIX:\n  description: Ends the name\n  default: a\n");
    sandbox.write("old/templates/keep.yaml", empty_map("{{ .Name }}-{{ .Params.SUFFIX }}"));
    sandbox.write("old/templates/probe.yaml", empty_map("{{ .Name }}-probe"));

    let cli = sandbox.cli().env("KUBECONFIG", kube.kubeconfig_path());
    cli.run("run -f old --param SUFFIX=kept").succeeds().says("delete-probe").never_says("warning");
    let selected =
        ["get", "configmaps", "-n", "default", "-l", "kudo.dev/instance=older", "-o", "name"];
    assert_eq!(kube.kubectl(&selected).succeeds().lines(), ["configmap/older-kept"]);
}

#[test]
fn what_is_left_out_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    write_package(&sandbox, OPERATOR);
    sandbox.write("ledger/templates/spare.yaml", "{{ broken");
    let cli = sandbox.cli();
    let imported = (cli.run("import -f ledger/operator.yaml").succeeds())
        .says("ledger/operator.yaml:5:1: desription: unknown key, left out; did you mean `description`?")
        .says("ledger/params.yaml:3:48: parameters[0].displayName: left out, here and in 1 more")
        .says("beyond 2^53")
        .says("the package has no plan `resize`, so the parameter is immutable")
        .says("`OWNER` is required and has no default")
        .says("spare.yaml: left out: no task names it");

    cli.feed("validate -f - --param OWNER=ops", &imported.stdout).succeeds();
    cli.run("validate -f ledger --param OWNER=ops").succeeds();
    cli.run("validate -f ledger").is_refused().says("the parameter `OWNER` is required");
    cli.run("validate -f ledger --param OWNER=ops --param NODES=x").is_refused().says("an integer");
}

#[test]
fn pipes_and_dummies_keep_kudos_meaning() {
    let sandbox = Sandbox::new();
    sandbox.write("p/templates/pod.yaml", "apiVersion: v1\nkind: Pod\n");
    sandbox.write(
        "p/operator.yaml",
        "Name: p
OperatorVersion: 1.10
Tasks:
  - {Name: stuck, Kind: dummy, Spec: {resources: }}
  - {name: keys, kind: Pipe, spec: {pod: pod.yaml, pipe: [{envFile: /out/env, kind: Secret, key: env}]}}
Plans:
  deploy: {phases: [{name: main, steps: [{name: a, tasks: [keys]}, {name: b, tasks: [stuck]}]}]}
",
    );
    (sandbox.cli().run("import -f p").succeeds())
        .says("done: false")
        .says("pod: templates/pod.yaml")
        .says("envFile: /out/env")
        .says("strategy: parallel")
        .says("so it is parallel, as in KUDO")
        .says("version: \"1.10\"");
}

#[test]
fn a_package_that_would_run_differently_is_refused_with_every_reason() {
    let sandbox = Sandbox::new();
    let faulty = OPERATOR
        .replace(
            "kind: Delete, spec: {resources: [note.yaml]}",
            "kind: KudoOperator, spec: {package: zk}",
        )
        .replace("parameter: METRICS", "parameter: METERS")
        .replace("[config.yaml]", "[../params.yaml, gone.yaml]")
        .replace("[nodes, config, metrics]", "[node]")
        .replace("  export:", "  install:");
    write_package(&sandbox, &faulty);
    sandbox.write("ledger/templates/note.yaml", "a: 1\nb: {{ randAlpha 8 }}\n");
    let refused = (sandbox.cli().run("import -f ledger").is_refused())
        .says("tasks[4].spec.package: the package `zk` is not in the input")
        .says("declares no parameter `METERS`")
        .says("expected a path below templates/")
        .says("cannot read templates/gone.yaml")
        .says("unknown task `node`; did you mean `nodes`?")
        .says("would run in place of `deploy`")
        .says("templates/note.yaml:2:1: the function `randAlpha` is not available");
    assert_eq!(refused.stdout, "");
}

#[test]
fn a_manifest_named_operator_yaml_is_no_package() {
    let sandbox = Sandbox::new();
    let manifest = windlass_tests::resource("plain", "{tasks: [{name: a, kind: Dummy}]}");
    sandbox.write("site/operator.yaml", manifest);
    sandbox.write("site/params.yaml", "");
    sandbox.cli().run("import -f site").succeeds().says("name: plain").never_says("Blueprint");
}
