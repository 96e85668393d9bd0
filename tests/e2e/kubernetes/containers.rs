//! Namespaces and CRDs, which take other objects with them.

use serde_json::json;
use windlass_tests::{Cluster, Kubernetes, Signal, signal};

use super::{manifest, start, widgets};

/// Applies a resource with one `Apply` for each entry, of the objects in it.
fn apply(cluster: &Cluster, name: &str, tasks: &[(&str, &str)]) {
    let task = |(task, _): &(&str, _)| json!({"name": task, "kind": "Apply", "spec": {"resources": [task], "waitFor": "true"}});
    let spec = format!("tasks: {}", tasks.iter().map(task).collect::<serde_json::Value>());
    cluster.apply_and_wait(&manifest(name, tasks, &spec)).succeeds();
}

fn object(api_version: &str, kind: &str, metadata: &str) -> String {
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{ {metadata} }} }}\n")
}

fn is_going(kube: &Kubernetes, object: &str) -> bool {
    kube.get(object).is_none_or(|it| it["metadata"]["deletionTimestamp"].is_string())
}

#[test]
fn a_namespace_stays_until_nothing_would_be_lost_with_it() {
    let Some((cluster, kube)) = start("namespaces") else { return };
    let namespace = object("v1", "Namespace", "name: shared");
    let within = |kind: &str, rest: &str| object("v1", kind, &format!("namespace: shared, {rest}"));
    let (data, outside) = (within("ConfigMap", "name: data"), object("v1", "Secret", "name: s"));
    apply(&cluster, "app", &[("base", &namespace), ("data", &data)]);
    apply(&cluster, "app", &[("base", &outside), ("data", &data)]);
    cluster.run("logs app base").says("Namespace shared is left: ConfigMap shared/data would go");

    kube.apply(&within("Secret", "name: theirs"));
    apply(&cluster, "guest", &[("t", &within("ConfigMap", "name: guest"))]);
    // Held back until it is watched, since a deletion's run goes with its resource.
    let runners: Vec<u32> = cluster.runners.iter().map(|runner| runner.pid()).collect();
    runners.iter().for_each(|&pid| signal(pid, Signal::SIGSTOP));
    let mut deleting = cluster.spawn("delete --yes --wait app");
    deleting.wait_for("(delete) started");
    runners.iter().for_each(|&pid| signal(pid, Signal::SIGCONT));
    let deleted = deleting.finish().succeeds();
    assert!(deleted.lines().last().unwrap().contains("Namespace shared is left"), "{deleted}");
    assert!(!is_going(&kube, "namespace/shared"));
    kube.kubectl(&["delete", "-n", "shared", "secret/theirs"]).succeeds();

    // What the cluster's controllers would make, and what its collector has yet to remove.
    let owned = |name: &str, owner: &str, uid: &str| {
        let owner = format!("{{apiVersion: v1, kind: ConfigMap, name: {owner}, uid: {uid} }}");
        kube.apply(&within("ConfigMap", &format!("name: {name}, ownerReferences: [{owner}]")));
    };
    let uid = |name| {
        let line = ["get", "-n", "shared", "configmap", name, "-o", "jsonpath={.metadata.uid}"];
        kube.kubectl(&line).succeeds().stdout
    };
    owned("child", "guest", &uid("guest"));
    owned("grandchild", "child", &uid("child"));
    kube.apply(
        &(within("ServiceAccount", "name: default")
            + &within("ConfigMap", "name: kube-root-ca.crt")),
    );
    cluster.run("delete --yes guest").succeeds();
    cluster.until("guest", |it| it.to_string().contains("Namespace shared to be deleted"));
    assert!(is_going(&kube, "namespace/shared"));
}

#[test]
fn a_crd_stays_while_it_has_instances_unless_a_delete_names_it() {
    let Some((cluster, kube)) = start("instances") else { return };
    let (group, crd) = ("instances.example.com", "crd/widgets.instances.example.com");
    let widget = |name| object("instances.example.com/v1", "Widget", &format!("name: {name}"));
    let exists = |name| kube.get(&format!("widgets.{group}/{name}")).is_some();
    apply(&cluster, "operator", &[("t", &widgets(group))]);
    kube.apply(&widget("before"));
    apply(&cluster, "operator", &[("t", &(widgets(group) + &widget("before") + &widget("own")))]);
    apply(&cluster, "user", &[("t", &widget("users"))]);
    cluster.run("delete --yes --wait operator").succeeds();
    assert_eq!(["before", "own", "users"].map(exists), [true, false, true]);

    kube.kubectl(&["delete", &format!("widgets.{group}/before")]).succeeds();
    cluster.run("delete --yes --wait user").succeeds();
    assert_eq!(kube.get(crd), None);

    kube.apply(&widgets(group));
    kube.apply(&widget("theirs"));
    // A version that is no longer served does not say whether the kind is namespaced.
    let outdated = widgets(group).replace("k8s.io/v1", "k8s.io/v1beta1");
    let tasks = "tasks: [{name: t, kind: Delete, spec: {resources: [o]} }]";
    cluster.apply_and_wait(&manifest("sweep", &[("o", &outdated)], tasks)).succeeds();
    assert_eq!(kube.get(crd), None);
}
