//! Previews of Kubernetes objects, against a real API server.

use serde_json::{Value, json};
use windlass_tests::{Cluster, Kubernetes, resource};

use super::outline;

fn object(kind: &str, name: &str, data: Value) -> String {
    let field = if kind == "Secret" { "stringData" } else { "data" };
    format!(
        "---\n{}\n",
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, field: data})
    )
}

fn applying(name: &str, objects: &str) -> String {
    let tasks = json!([{"name": "t", "kind": "Apply", "spec": {"resources": ["o.yaml"]}}]);
    resource(name, &json!({"source": {"files": {"o.yaml": objects}}, "tasks": tasks}).to_string())
}

#[test]
fn objects_show_their_fields_and_one_that_moves_is_not_pruned() {
    let Some(kube) = Kubernetes::start("previewed") else { return };
    let cluster = Cluster::with(&[], [kube.runner("a")]);
    let map = |name| object("ConfigMap", name, json!({"k": "v"}));
    let edited = object("ConfigMap", "edited", json!({"a": "1", "b": "2"}));
    let first = [
        map("same"),
        map("gone"),
        map("moved"),
        edited,
        object("Secret", "s", json!({"k": "old"})),
    ];
    cluster.apply_and_wait(&applying("a", &first.concat())).succeeds();
    let version = || kube.get("configmap/edited").unwrap()["metadata"]["resourceVersion"].clone();
    let before = version();

    let second = [
        map("same"),
        map("new"),
        object("ConfigMap", "edited", json!({"a": "3"})),
        object("Secret", "s", json!({"k": "new"})),
    ];
    let change = applying("a", &second.concat()) + &applying("b", &map("moved"));
    let shown = cluster
        .feed("preview -f - -o json", &change)
        .fails()
        .never_says("b2xk")
        .never_says("bmV3")
        .json();
    let expected = [
        "default/a t: Create ConfigMap previewed/new",
        "default/a t: Update ConfigMap previewed/edited",
        "default/a t: Update Secret previewed/s",
        "default/a t: Prune ConfigMap previewed/gone",
        "default/b t: Known",
    ];
    assert_eq!(outline(&shown), expected);
    let fields =
        json!([{"path": "data.a", "before": "1", "after": "3"}, {"path": "data.b", "before": "2"}]);
    assert_eq!(shown["items"][0]["tasks"][0]["changes"][1]["fields"], fields);
    assert_eq!((version(), kube.get("configmap/new")), (before, None));

    let invalid = applying("a", &object("ConfigMap", "Not_A_Name", json!({})));
    cluster.feed("preview -f -", invalid).is_refused().says("its preview failed");
    cluster.apply_and_wait(&change).succeeds();
    assert!(kube.get("configmap/gone").is_none() && kube.get("configmap/moved").is_some());
}
