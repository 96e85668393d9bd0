//! How manifests are read, and how bad ones are refused.

mod large;
mod saved;

use std::fs::File;

use windlass_tests::{Cluster, Sandbox, resource};

const MIB: usize = 1 << 20;
const FINE: &str = "{tasks: [{name: t, kind: Dummy}]}";

/// Applies `bad` after a good document. Both `validate` and `apply` must refuse it.
#[track_caller]
fn assert_refused(cluster: &Cluster, bad: &str, causes: &[&str]) {
    cluster.sandbox.write("app.yaml", resource("fine", FINE) + bad);
    for command in ["validate -f app.yaml", "apply -f app.yaml"] {
        let refusal = cluster.run(command).is_refused();
        causes.iter().fold(refusal, |refusal, cause| refusal.says(cause));
    }
    assert!(cluster.items("get -A").is_empty(), "something was stored");
}

#[test]
fn a_typo_gets_file_line_column_and_the_nearest_key() {
    let spec = "
  tasks:
    - name: t
      kind: Exec
      timout: 5m
      spec: {comand: make}";
    let causes =
        ["app.yaml:14:7", "did you mean `timeout`", "app.yaml:15:14", "did you mean `command`"];
    assert_refused(&Cluster::with(&[], []), &resource("app", spec), &causes);
}

#[test]
fn mistakes_are_refused_by_cause_and_nothing_is_stored() {
    let cluster = Cluster::with(&[], []);
    let cases = [
        (
            "{tasks: [{name: build, kind: Dummy}], plans: {deploy: {tasks: [biuld]}}}",
            ["biuld", "did you mean `build`"],
        ),
        (
            "{params: {size: 1}, tasks: [{name: t, kind: Exec, spec: {command: 'a {{ params.sise }}'}}]}",
            ["sise", "did you mean `size`"],
        ),
        (
            "{tasks: [{name: twin, kind: Dummy}, {name: twin, kind: Exec, spec: {command: a}}]}",
            ["twin", "app.yaml:10:"],
        ),
        ("{tasks: [{name: t, kind: Exce}]}", ["Exce", "Exec"]),
        ("{tasks: [{name: t, kind: Exec, spec: {command: a | b}}]}", ["|", "script"]),
        (
            "{params: {x: 1}, tasks: [{name: t, kind: Exec, spec: {script: 'a {{ params.x }}'}}]}",
            ["script", "env"],
        ),
        (
            "{healthChecks: [{name: c, type: httpPost, url: 'http://localhost'}]}",
            ["healthChecks[0].type", "checks use GET"],
        ),
        ("{tasks: [", ["app.yaml:", "YAML"]),
    ];
    for (spec, causes) in cases {
        assert_refused(&cluster, &resource("app", spec), &causes);
    }
    assert_refused(&cluster, &resource("fine", FINE), &["duplicate", "fine"]);
    cluster.feed("apply -f -", "# nothing\n").is_refused().says("no documents");
    cluster.run("apply -f absent.yaml").is_refused().says("absent.yaml");
}

#[test]
fn an_alias_bomb_is_refused() {
    let level = |n: usize| format!("\n    l{n}: &l{n} [{}]", format!("*l{}, ", n - 1).repeat(10));
    let levels: String = (1..15).map(level).collect();
    let bomb = resource("app", &format!("\n  params:\n    l0: &l0 boom{levels}"));
    assert_refused(&Cluster::with(&[], []), &bomb, &["alias", "4 MiB"]);
}

#[test]
fn a_manifest_over_a_limit_is_refused_by_name() {
    let cluster = Cluster::with(&[], []);
    let padded =
        |name: &str, bytes| resource(name, &format!("{{params: {{pad: {}}}}}", "x".repeat(bytes)));
    assert_refused(&cluster, &padded("app", 4 * MIB), &["4 MiB"]);

    let deep = format!("{{params: {{deep: {}{}}}}}", "[".repeat(30), "]".repeat(30));
    assert_refused(&cluster, &resource("app", &deep), &["30 levels"]);

    let tasks: String =
        (0..=10_000).map(|n| format!("\n    - {{name: t{n}, kind: Dummy}}")).collect();
    assert_refused(
        &cluster,
        &resource("app", &format!("\n  tasks:{tasks}")),
        &["limit of 10000", "tasks"],
    );

    let documents: String = (0..10_000).map(|n| resource(&format!("r{n}"), "{}")).collect();
    assert_refused(&cluster, &documents, &["limit of 10000", "documents"]);

    let heavy: String = (0..22).map(|n| padded(&format!("r{n}"), 3 * MIB)).collect();
    assert_refused(&cluster, &heavy, &["64 MiB"]);
}

#[test]
fn a_source_an_artifact_or_outputs_over_their_limit_are_refused_by_name() {
    let cluster = Cluster::start();
    let big = File::create(cluster.sandbox.write("source/big", "")).unwrap();
    big.set_len(257 * MIB as u64).unwrap();
    let source = resource("app", "{source: {path: source}, tasks: [{name: t, kind: Dummy}]}");
    cluster.feed("apply -f -", source).is_refused().says("256 MiB");
    assert!(cluster.items("get").is_empty());

    let artifact = "{tasks: [{name: t, kind: Exec, artifacts: [big], spec: {command: dd of=big bs=1048576 seek=257 count=0}}]}";
    cluster.apply_and_wait(&resource("artifact", artifact)).fails().says("256 MiB");
    let outputs = r#"{tasks: [{name: t, kind: Exec, spec: {script: 'yes key=value | head -n 120000 > "$WINDLASS_OUTPUT"'}}]}"#;
    cluster.apply_and_wait(&resource("outputs", outputs)).fails().says("1 MiB");
}

#[test]
fn a_folder_is_applied_whole_and_namespaces_keep_names_apart() {
    let cluster = Cluster::start();
    cluster.sandbox.write("all/a.yaml", resource("app", FINE));
    cluster.sandbox.write("all/b.YML", resource("app, namespace: staging", FINE));
    cluster.sandbox.write("all/notes.txt", "not: [a manifest");
    cluster.run("apply -f all --wait").succeeds();
    assert_eq!(cluster.items("get -A").len(), 2);
    cluster.run("delete app -n staging --yes --wait").succeeds();
    assert_eq!(cluster.items("get -A")[0]["metadata"]["namespace"], "default");
}

#[test]
fn the_schema_and_validation_need_no_scheduler() {
    let cli = Sandbox::new().cli();
    let schema = cli.run("schema").succeeds().says("healthChecks").json();
    assert!(schema["$schema"].is_string());
    cli.feed("validate -f -", resource("app", FINE)).succeeds();
}
