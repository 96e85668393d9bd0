//! What is not deleted or made again on missing evidence.

use serde_json::{Value, json};
use windlass_tests::{Kubernetes, resource};

use super::{config_maps, manifest, names, start};

fn applying(fields: &str) -> String {
    format!("tasks: [{{name: t, kind: Apply, retry: {{attempts: 1}}, spec: {{{fields}}} }}]")
}

#[test]
fn nothing_is_pruned_while_a_file_is_unread_or_empty() {
    let Some((cluster, kube)) = start("evidence") else { return };
    let (a, b) = (config_maps(&["a"]), config_maps(&["b"]));
    let deploy = |second: (&str, &str), fields: &str| {
        let spec = applying(&format!("resources: [k8s], {fields}"));
        cluster.apply_and_wait(&manifest("app", &[("k8s/a.yaml", &a), second], &spec))
    };
    deploy(("k8s/b.yaml", &b), "").succeeds();
    deploy(("k8s/b.yaml", "# generated\n"), "").fails().says("`k8s/b.yaml` is empty");
    deploy(("k8s/more/b.yaml", &b), "").fails().says("k8s/more/b.yaml").says("recursive");
    deploy(("k8s/more/b.yaml", &b), "recursive: true").succeeds();
    assert_eq!(names(&kube, "configmaps"), "a b");
    deploy(("k8s/b.yaml", "{apiVersion: v1, kind: List, items: []}"), "").succeeds();
    assert_eq!(names(&kube, "configmaps"), "a");
}

#[test]
fn a_marked_object_stays_and_a_claim_waits_for_approval() {
    let Some((cluster, kube)) = start("retention") else { return };
    let kept = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kept",
        "annotations": {"argocd.argoproj.io/sync-options": "Prune=false"}}});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let with = |text: &str| manifest("app", &[("o", text)], &applying("resources: [o]"));
    let all = format!("{}---\n{kept}\n---\n{claim}", config_maps(&["a", "b"]));
    cluster.apply_and_wait(&with(&all)).succeeds();
    cluster.apply(&with(&config_maps(&["a"])));
    windlass_tests::until("the question", || {
        cluster.run("describe app").stdout.contains("Pruning would delete")
    });
    assert_eq!(names(&kube, "configmaps,pvc"), "a b kept data");
    cluster.run("approve app --wait").succeeds();
    assert_eq!(names(&kube, "configmaps,pvc"), "a kept");
}

#[test]
fn a_task_stays_with_its_cluster_until_the_spec_says_that_it_moves() {
    let Some((cluster, first)) = start("first-cluster") else { return };
    let Some(second) = Kubernetes::start_apart("first-cluster") else { return };
    let deploy = |kubeconfig: String, more: &str| {
        let spec =
            applying(&format!("resources: [o], kubeconfig: {}, {more}", Value::from(kubeconfig)));
        cluster.apply_and_wait(&manifest("app", &[("o", &config_maps(&["a"]))], &spec))
    };
    deploy(first.kubeconfig(), "").succeeds();
    let mut other_way: Value = serde_json::from_str(&first.kubeconfig()).unwrap();
    other_way["clusters"][0]["cluster"] = json!({
        "server": format!("https://{}", first.socket_address()), "insecure-skip-tls-verify": true});
    deploy(other_way.to_string(), "").succeeds();

    let refusal = deploy(second.kubeconfig(), "").fails().says("it has reached another").stderr;
    assert_eq!(names(&second, "configmaps"), "");
    let field = &refusal[refusal.find("previousCluster").unwrap()..];
    deploy(second.kubeconfig(), field.split('`').next().unwrap()).succeeds();
    assert_eq!([&first, &second].map(|it| names(it, "configmaps")), ["a", "a"]);

    deploy(first.kubeconfig(), "").fails();
    cluster.run("delete app --yes --wait").fails().says("it has reached another");
    assert_eq!(names(&first, "configmaps"), "a");
}

#[test]
fn a_manifest_that_is_unread_or_empty_is_not_pruned() {
    let cluster = windlass_tests::Cluster::start();
    let labelled = |name| resource(name, "{}").replace("name: ", "labels: {a: b}, name: ");
    let write = |path: &str, text: &str| cluster.sandbox.write(&format!("m/{path}"), text);
    let prune = |flags: &str| cluster.run(&format!("apply -f m --prune -l a=b --wait {flags}"));
    write("a.yaml", &labelled("a"));
    write("below/b.yaml", &labelled("b"));
    write("chart/values.yaml", "a: b");
    prune("-R").succeeds();
    prune("").is_refused().says("m/below/b.yaml");
    write("empty.yaml", "");
    std::fs::remove_dir_all(cluster.sandbox.path("m/below")).unwrap();
    prune("-R").is_refused().says("m/empty.yaml");
    assert_eq!(cluster.items("get").len(), 2);
    std::fs::remove_file(cluster.sandbox.path("m/empty.yaml")).unwrap();
    prune("").succeeds();
    assert_eq!(cluster.items("get").len(), 1);
}
