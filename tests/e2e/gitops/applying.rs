//! Applying one folder again and again, as a cron job does.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;
use windlass_tests::{Cluster, Kubernetes, Sandbox, files_under, repository, resource, tool};

const SUITE: &str = "stack";

#[test]
fn the_stack_example_repeats_nothing_and_shows_each_change_drift_and_failure() {
    let needed = ["tofu", "helm", "python3", "terraform-provider-random"];
    let [Some(tofu), Some(helm), Some(_), Some(_)] = needed.map(|name| tool(name, SUITE)) else {
        return;
    };
    let Some(kube) = Kubernetes::start("windlass-stack") else { return };
    let sandbox = Sandbox::new();
    symlink(tofu, sandbox.path("bin/tofu")).unwrap();
    symlink(helm, sandbox.path("bin/helm")).unwrap();
    let mirror = repository().join(".tools/plugins");
    let settings =
        format!("provider_installation {{\n filesystem_mirror {{ path = {mirror:?} }}\n}}\n");
    sandbox.write("home/.terraformrc", settings);
    let example = repository().join("examples/stack");
    for file in files_under(&example) {
        let name = file.strip_prefix(&example).unwrap().display();
        for copy in ["work", "clone"] {
            sandbox.write(&format!("{copy}/{name}"), fs::read(&file).unwrap());
        }
    }
    let cli = sandbox.cli().env("KUBECONFIG", kube.kubeconfig_path());
    let folder = format!("folder={}", sandbox.path("output").display());
    let run = |flags: &str| cli.run_with(&format!("run {flags} --param"), &[&folder]);
    let version = || kube.get("configmap/shop").map(|it| it["data"]["version"].clone());

    run("-f work").succeeds().says("Starting afresh in .windlass").says("applying 001-tables.sql");
    assert_eq!(version(), Some(json!("1.4")));

    for left in ["README.md", "infra/tfplan", "infra/.terraform/x", "chart/charts/a-1.tgz"] {
        sandbox.write(&format!("work/{left}"), "by hand");
    }
    run("-f work").succeeds().says("shop unchanged").never_says("started").never_says("afresh");

    kube.kubectl(&["delete", "configmap/shop"]).succeeds();
    run("-f clone").succeeds().says("shop unchanged").says("shop no longer exists").says("--sync");
    assert_eq!(version(), None);
    let bare = cli.env("PATH", "/nowhere");
    let refused = bare.run_with("run -f clone --sync --param", &[&folder]).is_refused();
    refused.says("cannot be checked for drift").says("without `helm` on the PATH");
    run("-f clone --sync").succeeds().says("shop is in sync").never_says("migrate");
    assert_eq!(version(), Some(json!("1.4")));

    sandbox.write("clone/db/002-stock.sql", "CREAT TABLE stock (item TEXT);");
    run("-f clone").fails().says("+ file db/002-stock.sql").says("syntax error");
    run("-f clone").fails().says("syntax error").never_says("started");
    sandbox.write("clone/db/002-stock.sql", "CREATE TABLE stock (item TEXT);");
    run("-f clone").succeeds().says("~ file db/002-stock.sql").says("needed no upgrade");
    run("-f clone --param version=1.5").succeeds().never_says("applying 00");
    assert_eq!(version(), Some(json!("1.5")));

    let mut dev = cli.spawn("dev --listen 127.0.0.1:0 --no-ui");
    dev.wait_for("Listening on ");
    run("-f clone").is_refused().says("windlass apply");
    cli.run("delete shop --yes --wait").succeeds();
    let databases = files_under(&sandbox.path("output"));
    assert!(databases.iter().all(|it| it.extension().is_none_or(|it| it != "db")), "{databases:?}");
    assert_eq!(version(), None);
}

#[test]
fn run_deals_with_drift_as_the_manifest_says() {
    let sandbox = Sandbox::new();
    let thing = sandbox.path("thing");
    let task = json!({"name": "thing", "kind": "Managed", "spec": {
        "create": "touch $SANDBOX/thing",
        "observe": "record look; test ! -e $SANDBOX/down || exit 7; test -e $SANDBOX/thing && echo running || echo absent",
    }});
    let run = |drift: &str| {
        sandbox.write("a.yaml", resource("a", &format!("{{drift: {drift}, tasks: [{task}]}}")));
        sandbox.trace().take();
        sandbox.cli().run("run -f a.yaml").succeeds()
    };
    run("ignore");
    fs::remove_file(&thing).unwrap();
    run("ignore");
    assert_eq!(sandbox.trace().count("look"), 0);
    run("report").says("--sync");
    assert!(!thing.exists());
    run("correct").never_says("--sync");
    assert!(thing.exists());
    sandbox.write("down", "");
    run("report").says("exited with code 7");
}

#[test]
fn run_retries_a_failure_only_when_asked_and_only_what_failed() {
    let sandbox = Sandbox::new();
    let tasks = "[{name: a, kind: Exec, spec: {command: record a} },
        {name: b, kind: Exec, spec: {script: 'record b; test -e $SANDBOX/mended'} }]";
    sandbox.write("a.yaml", resource("a", &format!("{{tasks: {tasks}}}")));
    let run = |flags: &str| sandbox.cli().run(&format!("run {flags} -f a.yaml"));
    run("--retry").fails();
    sandbox.write("mended", "");
    run("").fails().says("add --retry");
    assert_eq!(sandbox.trace().take(), ["a", "b"]);
    run("--retry").succeeds();
    run("--retry").succeeds();
    assert_eq!(sandbox.trace().take(), ["b"]);
}

#[test]
fn a_difference_in_the_source_names_its_files_and_an_empty_folder_is_none() {
    let cluster = Cluster::start();
    let manifest = |version| {
        let spec = "source: {path: source}, tasks: [{name: a, kind: Dummy}]";
        cluster
            .sandbox
            .write("a.yaml", resource("a", &format!("{{{spec}, params: {{v: {version}}} }}")))
    };
    manifest(1);
    cluster.sandbox.write("source/old", "");
    cluster.run("apply -f a.yaml --wait").succeeds();
    fs::create_dir(cluster.sandbox.path("source/empty")).unwrap();
    cluster.run("diff -f a.yaml").succeeds();

    manifest(2);
    fs::rename(cluster.sandbox.path("source/old"), cluster.sandbox.path("source/new")).unwrap();
    let files = json!([{"path": "new", "change": "Added"}, {"path": "old", "change": "Removed"}]);
    assert_eq!(cluster.run("diff -f a.yaml -o json").fails().json()["items"][0]["files"], files);
    for command in ["diff", "apply --dry-run", "apply"] {
        let said = cluster.run(&format!("{command} -f a.yaml"));
        said.says("parameter `v` and the source changed").says("+ file new").says("- file old");
    }
}

#[test]
fn a_misspelt_output_is_told_what_there_is() {
    let cluster = Cluster::start();
    let check =
        "{tasks: [{name: a, kind: Dummy}], healthChecks: [{name: c, exec: 'x {{ outputs.a }}'}]}";
    cluster.apply_and_wait(&resource("check", check)).fails().says("no task has given an output");
    for (name, field, advice) in [
        ("near", "spec: {command: 'echo {{ outputs.dbhost }}'}", "did you mean `db_host`?"),
        ("far", "when: outputs.url, spec: {command: echo}", "the outputs so far are db_host"),
    ] {
        let first = "{name: a, kind: Exec, spec: {script: echo db_host=x >> $WINDLASS_OUTPUT} }";
        let spec = format!("{{tasks: [{first}, {{name: b, kind: Exec, {field} }}]}}");
        cluster.apply_and_wait(&resource(name, &spec)).fails().says(advice);
    }
}
