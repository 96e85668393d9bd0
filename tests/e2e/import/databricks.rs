//! A bundle's clusters, against the stand-in for a workspace.

use serde_json::{Value, json};
use windlass_tests::{Cluster, RunnerSetup, Sandbox};

use super::{assert_prints_what_is_stored, edited, sample};
use crate::lifecycle::workspace::{TOKEN, Workspace};

fn start() -> (Cluster, Workspace) {
    let cluster = Cluster::with(&[], [RunnerSetup::named("a")]);
    cluster.apply(&format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: databricks}}, stringData: {{token: {TOKEN}}}}}"
    ));
    (cluster, Workspace::start())
}

fn bundle(name: &str, workspace: &Workspace, cluster: &Value) -> Value {
    json!({
        "bundle": {"name": name},
        "workspace": {"host": workspace.server.url()},
        "resources": {"clusters": {"etl": cluster}},
        "targets": {"prod": {"default": true}, "test": {}},
    })
}

#[test]
fn a_deployed_cluster_is_adopted_by_the_state_of_either_engine_and_never_made_twice() {
    let (cluster, workspace) = start();
    for (name, file) in [("direct", "resources.json"), ("older", "terraform/terraform.tfstate")] {
        let fields = json!({"cluster_name": name, "spark_version": "15.4.x", "num_workers": 2, "autotermination_minutes": 60});
        let id = workspace.state().clusters.deploy(fields.clone());
        cluster.sandbox.write(
            &format!("{name}/databricks.yml"),
            bundle(name, &workspace, &fields).to_string(),
        );
        let apply = || cluster.run(&format!("apply -f {name}/databricks.yml --wait"));
        apply().fails().says(id.as_str().unwrap());
        let state = json!({
            "serial": 3,
            "state": {"resources.clusters.etl": {"__id__": id, "state": fields}},
            "resources": [{"mode": "managed", "type": "databricks_cluster", "name": "etl", "instances": [{"attributes": {"id": id}}]}],
        });
        cluster.sandbox.write(&format!("{name}/.databricks/bundle/prod/{file}"), state.to_string());
        apply().succeeds();
        assert_eq!(workspace.writes(), [""; 0], "{name}");
    }
    assert_eq!(workspace.states(), ["RUNNING", "RUNNING"]);
    cluster.run("delete older-etl-prod --yes --wait").succeeds();
    assert_eq!(workspace.cluster()["cluster_name"], "direct");
}

#[test]
fn bundles_and_targets_that_share_a_key_stay_apart_and_keep_their_names() {
    let (cluster, workspace) = start();
    let fields =
        json!({"cluster_name": "${bundle.name} ${bundle.target}", "spark_version": "15.4.x"});
    let (first, second) =
        (bundle("first", &workspace, &fields), bundle("second", &workspace, &fields));
    let mut swapped = first.clone();
    swapped["targets"] = json!({"prod": {}, "test": {"default": true}});
    for text in [&first, &second, &swapped, &second, &first] {
        cluster.apply_and_wait(&text.to_string()).succeeds();
    }
    cluster.feed("apply -f - --target prod --wait", swapped.to_string()).succeeds();
    assert_eq!(workspace.writes(), ["create"; 3]);
    let names: Vec<_> =
        cluster.items("get").iter().map(|it| it["metadata"]["name"].clone()).collect();
    assert_eq!(names, ["etl", "first-etl-test", "second-etl-prod"]);
    let printed = cluster.feed("import -f -", second.to_string()).succeeds().stdout;
    cluster.feed("apply -f -", printed).is_refused().says("databricks/bundle=first");
}

#[test]
fn anchors_complex_variables_and_a_developers_prefix_are_read_as_the_cli_reads_them() {
    let text = "
bundle: {name: b}
shapes: [&small {spark_version: x, num_workers: 1}]
variables: {big: {type: complex, default: {cluster_name: big, spark_version: x, workload_type: {clients: {jobs: false}}}}}
resources: {clusters: {a: *small, b: '${var.big}'}}
targets: {dev: {mode: development}}";
    let import = |text: &str| {
        Sandbox::new().cli().feed("import -f - --param workspace.current_user.short_name=kim", text)
    };
    let imported = import(text).succeeds().never_says("warning");
    imported
        .says("num_workers: 1")
        .says("[dev kim] big")
        .says("dev: kim")
        .says("notebooks: true")
        .says("jobs: false");
    import(&edited(text, "shapes: [", "shapes: [plain, ")).is_refused().says("shapes: unknown key");
}

#[test]
fn a_bundles_cluster_is_made_for_its_target_with_its_variables_and_lifecycle() {
    let (cluster, workspace) = start();
    let text =
        sample("databricks.yml") + &format!("workspace:\n  host: {}\n", workspace.server.url());
    cluster.sandbox.write("databricks.yml", text);

    cluster.run("apply -f databricks.yml --wait").succeeds();
    let made = workspace.cluster();
    assert_eq!(made["state"], "TERMINATED");
    assert!(workspace.state().clusters.pinned.contains(made["cluster_id"].as_str().unwrap()));
    assert_eq!(made["cluster_name"], "etl analytics-dev");
    assert_eq!((&made["num_workers"], &made["autotermination_minutes"]), (&2.into(), &60.into()));
    assert_eq!(made["spark_env_vars"]["TOKEN"], "{{secrets/etl/token}}");
    assert_eq!(made["spark_env_vars"]["BIN"], "${HOME}/bin");

    cluster.run("apply -f databricks.yml --param workers=3 --wait").succeeds();
    assert_eq!(workspace.cluster()["num_workers"], 3);
    assert_prints_what_is_stored(&cluster, &cluster.sandbox, "-f databricks.yml --param workers=3");
    cluster.env("BUNDLE_VAR_workers", "3").run("diff -f databricks.yml").succeeds();
    cluster.run("delete etl --yes --wait").succeeds();

    cluster.run("apply -f databricks.yml --target prod --wait").succeeds();
    let made = workspace.cluster();
    assert_eq!((&made["state"], &made["num_workers"]), (&"RUNNING".into(), &8.into()));
    assert_eq!(made["spark_env_vars"].as_object().unwrap().len(), 3);
    cluster.run("delete etl-prod --yes").is_refused().says("preventDestroy");
}

#[test]
fn included_files_are_read_once_and_name_their_own_lines() {
    let sandbox = Sandbox::new();
    let root = edited(
        &sample("databricks.yml"),
        "variables:",
        "include: ['*.yml', more/*.yml]\nvariables:",
    );
    let cluster = |name: &str| {
        format!(
            "resources:\n  clusters:\n    {name}: {{Spark_Version: a, numWorkers: '${{var.workers}}'}}\n"
        )
    };
    sandbox.write("bundle/databricks.yml", root);
    sandbox.write("bundle/beside.yml", cluster("beside"));
    sandbox.write("bundle/more/below.yml", cluster("below") + "  jobs: {nightly: {name: a}}\n");
    for path in ["bundle", "bundle/databricks.yml"] {
        let output = sandbox.cli().run(&format!("validate -f {path}")).succeeds();
        output.says("3 documents").says("more/below.yml:4:3: resources.jobs: left out");
    }
}

#[test]
fn values_from_outside_the_bundles_files_count_and_a_misspelt_one_is_named() {
    let sandbox = Sandbox::new();
    let text = edited(&sample("databricks.yml"), "m5.large", "${workspace.current_user.userName}");
    let more = "experimental: {python_wheel_wrapper: true}\ndefinitions: {a: 1}\n";
    sandbox.write("databricks.yml", text + more);
    sandbox.write(".databricks/bundle/prod/variable-overrides.json", r#"{"workers": 5}"#);
    let import = |flags: &str| {
        let line = "import -f databricks.yml --param workspace.current_user.userName=someone";
        sandbox.cli().run(&format!("{line} {flags}")).succeeds().says("node_type_id: someone")
    };
    import("--target dev").says("workers: 2").never_says("not declared");
    import("--target prod").says("workers: 5");
    import("--target prod --param workers=6").says("workers: 6");
    import("--param worker=6").says("`worker`, which is not declared; did you mean `workers`?");
}
