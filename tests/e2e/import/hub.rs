//! Curators on a hub: hosted clusters, and an upgrade that the hub relays. The API server is real, and
//! the tests write what HyperShift and a cluster's agent would.

use serde_json::{Value, json};
use windlass_tests::{Cluster, Kubernetes, eventually};

use super::curator::definition;

const HYPERSHIFT: &str = "hypershift.openshift.io/v1beta1";

fn curator(namespace: &str, spec: Value) -> String {
    let metadata = json!({"name": "edge", "namespace": namespace});
    json!({"apiVersion": "cluster.open-cluster-management.io/v1beta1", "kind": "ClusterCurator", "metadata": metadata, "spec": spec}).to_string()
}

fn hosted_status(version: &str, state: &str) -> Value {
    let conditions = [
        ("Available", "True", ""),
        ("Degraded", "False", ""),
        ("Progressing", "False", ""),
        ("ClusterVersionProgressing", "False", "Cluster version is set"),
        ("ClusterVersionAvailable", "True", "Done applying"),
    ];
    let conditions = conditions
        .map(|(kind, status, message)| json!({"type": kind, "status": status, "message": message}));
    json!({"conditions": conditions, "version": {"history": [{"version": version, "state": state}]}})
}

#[test]
fn a_hosted_cluster_is_installed_upgraded_with_its_own_pools_and_destroyed() {
    let Some(kube) = Kubernetes::start("clusters") else { return };
    let cluster = Cluster::with(&[], [kube.runner("a")]);
    let desiring = |curation: &str| {
        curator(
            "clusters",
            json!({"desiredCuration": curation, "upgrade": {"desiredUpdate": "4.16.1"}}),
        )
    };
    let (edge, hosted) = ("edge -n clusters", "hostedcluster/edge");
    cluster.apply_and_wait(&desiring("destroy")).fails().says("hosted");

    for kind in ["HostedCluster", "NodePool"] {
        kube.apply(&definition(HYPERSHIFT, kind, "Namespaced"));
    }
    for (kind, name, of) in [
        ("HostedCluster", "edge", "edge"),
        ("NodePool", "own", "edge"),
        ("NodePool", "other", "core"),
    ] {
        let spec = json!({"clusterName": of, "pausedUntil": "true", "platform": {"type": "KubeVirt"}, "release": {"image": "old"}});
        kube.apply(&json!({"apiVersion": HYPERSHIFT, "kind": kind, "metadata": {"name": name}, "spec": spec}).to_string());
    }
    cluster.apply(&desiring("install"));
    for object in [hosted, "nodepool/own"] {
        kube.until(object, |it| it["spec"]["pausedUntil"].is_null());
    }
    kube.set_status(hosted, &hosted_status("4.15.9", "Completed"));
    assert_eq!(cluster.settled(edge).ready(), ("True", "AppliedSucceed"));

    cluster.apply(&desiring("upgrade"));
    for object in [hosted, "nodepool/own"] {
        kube.until(object, |it| {
            it["spec"]["release"]["image"].to_string().contains(":4.16.1-multi")
        });
    }
    kube.set_status(hosted, &hosted_status("4.16.1", "Completed"));
    cluster.until(edge, |it| it.task("upgrade-cluster")["message"].to_string().contains("own"));
    kube.set_status(
        "nodepool/own",
        &json!({"version": "4.16.1", "conditions": [{"type": "Ready", "status": "True"}]}),
    );
    assert_eq!(cluster.settled(edge).ready(), ("True", "AppliedSucceed"));
    let other = kube.get("nodepool/other").unwrap();
    assert_eq!(
        (&other["spec"]["pausedUntil"], &other["spec"]["release"]["image"]),
        (&"true".into(), &"old".into())
    );

    cluster.apply_and_wait(&desiring("destroy")).succeeds();
    assert_eq!(kube.get(hosted), None);
}

#[test]
fn an_upgrade_through_an_intermediate_version_is_relayed_to_the_cluster_hop_by_hop() {
    let Some(kube) = Kubernetes::start_apart("edge") else { return };
    let cluster = Cluster::with(&[], [kube.runner("a")]);
    for (group, kind) in [
        ("view", "ManagedClusterView"),
        ("action", "ManagedClusterAction"),
        ("internal", "ManagedClusterInfo"),
    ] {
        kube.apply(&definition(
            &format!("{group}.open-cluster-management.io/v1beta1"),
            kind,
            "Namespaced",
        ));
    }
    kube.apply("{apiVersion: internal.open-cluster-management.io/v1beta1, kind: ManagedClusterInfo, metadata: {name: edge}}");
    let upgrade = json!({"intermediateUpdate": "4.15.3", "desiredUpdate": "4.16.1"});
    let mut applying = cluster.spawn_fed(
        "apply -f - --wait",
        curator("edge", json!({"desiredCuration": "upgrade", "upgrade": upgrade})),
    );

    let at = |version: &Value| json!({"history": [{"version": version, "state": "Completed"}]});
    let mut objects = json!({"version": {"spec": {"channel": "eus-4.16"}, "status": at(&"4.14.9".into())}, "admin-acks": {"data": {}}});
    let mut asked = Vec::new();
    eventually("the upgrade to end", || {
        let mut relays = kube
            .kubectl(&["get", "managedclusterviews,managedclusteractions", "-o", "json"])
            .succeeds()
            .json();
        for relay in
            relays["items"].as_array_mut().unwrap().iter_mut().filter(|it| it["status"].is_null())
        {
            let name = format!(
                "{}/{}",
                relay["kind"].as_str().unwrap(),
                relay["metadata"]["name"].as_str().unwrap()
            );
            if let Some(shown) = relay["spec"]["scope"]["name"].as_str() {
                kube.set_status(&name, &json!({"result": objects[shown]}));
                continue;
            }
            let mut object = relay["spec"]["kube"]["template"].take();
            if let Some(version) = object.pointer("/spec/desiredUpdate/version").cloned() {
                asked.push((
                    version.clone(),
                    objects["admin-acks"]["data"].as_object().unwrap().len(),
                ));
                object["status"] = at(&version);
            }
            objects[relay["spec"]["kube"]["name"].as_str().unwrap()] = object;
            kube.set_status(
                &name,
                &json!({"conditions": [{"type": "Completed", "status": "True"}]}),
            );
        }
        (!applying.is_running()).then_some(())
    });
    applying.finish().succeeds();
    assert_eq!(asked, [("4.15.3".into(), 1), ("4.16.1".into(), 2)]);
    assert_eq!(objects["version"]["spec"]["channel"], "stable-4.16");
    assert_eq!(
        kube.kubectl(&["get", "managedclusterviews,managedclusteractions", "-o", "name"])
            .succeeds()
            .stdout,
        ""
    );
}
