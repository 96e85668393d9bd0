//! KUDO's Instances, with what they have running, and packages that install others.

use serde_json::{Value, json};
use windlass_tests::{Cluster, Kubernetes, Sandbox};

const API: &str = "kudo.dev/v1beta1";
const SETTINGS: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: '{{ .Name }}'}
data: {size: '{{ .Params.SIZE }}', zones: '{{ range .Params.ZONES }}{{ . }};{{ end }}'}
";

fn plans(tasks: &[&str]) -> Value {
    let steps: Vec<_> = tasks.iter().map(|it| json!({"name": it, "tasks": [it]})).collect();
    json!({"deploy": {"strategy": "serial", "phases": [{"name": "main", "strategy": "serial", "steps": steps}]}})
}

fn own_task() -> Value {
    json!({"name": "own", "kind": "Apply", "spec": {"resources": ["settings.yaml"]}})
}

/// A package that applies one ConfigMap, after it has installed `child`.
fn write_package(sandbox: &Sandbox, name: &str, child: Option<&str>) {
    let installing = child.map(|it| json!({"name": "child", "kind": "KudoOperator", "spec": {"package": it, "parameterFile": "child.yaml"}}));
    let tasks: Vec<_> = installing.into_iter().chain([own_task()]).collect();
    let plans = plans(&tasks.iter().map(|it| it["name"].as_str().unwrap()).collect::<Vec<_>>());
    let operator = json!({"apiVersion": API, "name": name, "operatorVersion": "1.0.0", "appVersion": "3.4", "tasks": tasks, "plans": plans});
    sandbox.write(&format!("{name}/operator.yaml"), operator.to_string());
    sandbox.write(
        &format!("{name}/params.yaml"),
        "parameters: [{name: SIZE, default: 1}, {name: ZONES, type: array}]",
    );
    sandbox.write(&format!("{name}/templates/settings.yaml"), SETTINGS);
    if child.is_some() {
        sandbox.write(
            &format!("{name}/templates/child.yaml"),
            "SIZE: {{ mul .Params.SIZE 2 }}\nZONES: [{{ .Name }}]\n",
        );
    }
}

fn instance(name: &str, namespace: &str, package: &str) -> Value {
    let spec = json!({"operatorVersion": {"name": format!("{package}-3.4-1.0.0")}, "parameters": {"SIZE": "3", "ZONES": "- a\n- b\n"}, "planExecution": {}});
    json!({"apiVersion": API, "kind": "Instance", "metadata": {"name": name, "namespace": namespace}, "spec": spec, "status": {}})
}

#[test]
fn an_instance_and_its_child_take_over_their_objects_from_kudo() {
    let Some(kube) = Kubernetes::start("kudo-moving") else { return };
    let cluster = Cluster::with(&[], [kube.runner("a")]);
    write_package(&cluster.sandbox, "store", None);
    write_package(&cluster.sandbox, "broker", Some("store"));
    cluster.shell("tar -C store -czf store-3.4_1.0.0.tgz . && rm -r store").succeeds();
    let owner = |name: &str| json!([{"apiVersion": API, "kind": "Instance", "name": name, "uid": "4f", "controller": true}]);
    let names = ["events", "events-store"];
    let before = names.map(|name| {
        let metadata = json!({"name": name, "ownerReferences": owner(name)});
        kube.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"size": "3"}}).to_string());
        kube.get(&format!("configmap/{name}")).unwrap()["metadata"]["uid"].take()
    });
    let mut child = instance("events-store", "kudo-moving", "store");
    child["metadata"]["ownerReferences"] = owner("events");
    let exported = json!({"apiVersion": "v1", "kind": "List", "items": [instance("events", "kudo-moving", "broker"), child]});
    cluster.sandbox.write("instances.json", exported.to_string());

    cluster
        .run("apply -f instances.json")
        .is_refused()
        .says("`broker-3.4-1.0.0` is not in the input");
    cluster
        .sandbox
        .write("edited.json", exported.to_string().replace(r#""SIZE""#, r#""HEAP":"1","SIZE""#));
    cluster
        .run("validate -f edited.json -f broker -f store-3.4_1.0.0.tgz")
        .is_refused()
        .says("add `HEAP`");
    cluster.run("apply -f instances.json -f broker -f store-3.4_1.0.0.tgz --wait").succeeds();
    assert_eq!(cluster.items("get -A").len(), 2);
    let wanted = [json!({"size": "3", "zones": "a;b;"}), json!({"size": "6", "zones": "events;"})];
    for ((name, uid), data) in names.iter().zip(before).zip(wanted) {
        let live = kube.get(&format!("configmap/{name}")).unwrap();
        assert_eq!((&live["metadata"]["uid"], &live["data"]), (&uid, &data));
        assert_eq!(
            live["metadata"]["ownerReferences"],
            Value::Null,
            "KUDO's uninstall would delete {name}"
        );
    }
    cluster.run("delete events -n kudo-moving --yes --wait").succeeds();
    assert_eq!(names.map(|name| kube.get(&format!("configmap/{name}"))), [None, None]);
}

#[test]
fn an_operator_version_from_a_cluster_gives_the_blueprint_of_its_package() {
    let sandbox = Sandbox::new();
    write_package(&sandbox, "store", None);
    let parameters = json!([{"name": "SIZE", "default": "1", "required": true, "value-type": "string"}, {"name": "ZONES", "default": "null\n", "required": true, "value-type": "array"}]);
    let spec = json!({
        "operator": {"kind": "Operator", "name": "store"}, "version": "1.0.0", "appVersion": "3.4",
        "templates": {"settings.yaml": SETTINGS}, "tasks": [own_task()], "parameters": parameters, "plans": plans(&["own"]),
    });
    let version = json!({"apiVersion": API, "kind": "OperatorVersion", "metadata": {"name": "store-3.4-1.0.0"}, "spec": spec});
    sandbox.write("version.json", version.to_string());
    sandbox.write("instance.json", instance("a", "b", "store").to_string());
    let import = |package| {
        sandbox
            .cli()
            .run(&format!("import -f {package} -f instance.json"))
            .succeeds()
            .never_says("warning")
            .stdout
    };
    assert_eq!(import("version.json"), import("store"));
}

#[test]
fn a_child_is_found_by_its_path_and_a_cycle_is_refused() {
    let sandbox = Sandbox::new();
    write_package(&sandbox, "top", Some("../middle"));
    write_package(&sandbox, "middle", Some("../bottom"));
    write_package(&sandbox, "bottom", None);
    sandbox.cli().run("validate -f top").succeeds().says("4 documents");
    write_package(&sandbox, "bottom", Some("../top"));
    sandbox.cli().run("validate -f top").is_refused().says("installs itself");
    sandbox.write("broken.tgz", "no archive");
    sandbox
        .cli()
        .run("validate -f broken.tgz")
        .is_refused()
        .says("cannot be read as a KUDO package");
}

#[test]
fn a_pipe_keeps_the_keys_that_kudo_has_made_and_refuses_half_of_them() {
    let Some(kube) = Kubernetes::start("kudo-piped") else { return };
    let cluster = Cluster::with(&[], [kube.runner("a")]);
    let file = |key: &str| json!({"file": format!("/tmp/{key}"), "kind": "Secret", "key": key});
    let task = json!({"name": "keys", "kind": "Pipe", "spec": {"pod": "pod.yaml", "pipe": [file("key"), file("cert")]}});
    let operator = json!({"apiVersion": API, "name": "store", "operatorVersion": "1.0.0", "appVersion": "3.4", "tasks": [task], "plans": plans(&["keys"])});
    write_package(&cluster.sandbox, "store", None);
    cluster.sandbox.write("store/operator.yaml", operator.to_string());
    cluster.sandbox.write("store/templates/pod.yaml", "apiVersion: v1\nkind: Pod\n");
    cluster.sandbox.write("db.json", instance("db", "kudo-piped", "store").to_string());
    let make = |key: &str| {
        let owner = json!([{"apiVersion": API, "kind": "Instance", "name": "db", "uid": "4f"}]);
        let metadata =
            json!({"name": format!("db.deploy.main.keys.keys.{key}"), "ownerReferences": owner});
        kube.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {key: "b2xk"}}).to_string());
    };
    make("key");
    cluster.run("apply -f db.json -f store --wait").fails().says("only some");
    make("cert");
    cluster.run("retry db -n kudo-piped --wait").succeeds();
    let live = kube.get("secret/db.deploy.main.keys.keys.key").unwrap();
    assert_eq!(
        (&live["data"]["key"], &live["metadata"]["ownerReferences"]),
        (&json!("b2xk"), &Value::Null)
    );
}
