//! A `ClusterCurator`, with the stand-in for AWX and a real API server. No Hive or OpenShift runs
//! there: the tests write what those would.

use serde_json::{Value, json};
use windlass_tests::{Cluster, Kubernetes, RunnerSetup, Trace};

use super::{assert_prints_what_is_stored, edited, sample};
use crate::awx::server::Awx;

const VERSION: &str = "clusterversion/version";
const DEPLOYMENT: &str = "clusterdeployment/edge";

pub fn definition(api_version: &str, kind: &str, scope: &str) -> String {
    let (group, version) = api_version.split_once('/').unwrap();
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{group}"),
        },
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version, "served": true, "storage": true,
                "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema},
            }],
        },
    });
    definition.to_string()
}

/// An AWX with the sample's templates, of which `flaky` fails the first time.
fn start_awx(cluster: &Cluster, flaky: &str) -> Option<Awx> {
    let names = ["Reserve addresses", "Register", "Drain", "Verify", "Close ticket", "Back up"];
    let template = |name| {
        let statuses = if name == flaky { vec!["failed"] } else { vec![] };
        json!({"name": name, "ask": ["inventory", "extra_vars", "job_tags"], "statuses": statuses})
    };
    let config = json!({"templates": names.map(template), "inventories": [{"name": "Edge"}]});
    Awx::start(&cluster.sandbox, &config)
}

/// The templates that were launched since the last call.
fn launched(trace: &Trace) -> Vec<String> {
    trace.take().iter().filter_map(|line| Some(line.strip_prefix("launch ")?.into())).collect()
}

fn history(version: &str, state: &str, failing: &str) -> Value {
    json!({
        "history": [{"version": version, "state": state}, {"version": "4.15.9", "state": "Completed"}],
        "conditions": [{"type": "Failing", "status": failing, "message": "an operator is degraded"}, {"type": "Available", "status": "True"}],
    })
}

#[test]
fn an_upgrade_goes_through_its_hooks_and_retry_posthook_repeats_only_the_one_that_failed() {
    let Some(kube) = Kubernetes::start("curated-upgrade") else { return };
    let cluster = Cluster::with(&[], [RunnerSetup::named("a")]);
    let Some(awx) = start_awx(&cluster, "Close ticket") else { return };
    let keys = json!({"kubeconfig": kube.kubeconfig()});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "edge-admin"}, "stringData": keys});
    cluster.apply(&format!("{secret}\n{}", awx.secret()));
    kube.apply(&definition("config.openshift.io/v1", "ClusterVersion", "Cluster"));
    kube.apply(
        "{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, \
         spec: {clusterID: abc, desiredUpdate: {version: 4.15.9, image: old, force: true}}}",
    );
    kube.set_status(VERSION, &history("4.15.9", "Completed", "False"));
    let text = sample("cluster-curator.yaml");
    let annotation = "  annotations: {windlass/cluster-kubeconfig-secret: edge-admin}\nspec:";
    let text = edited(&text, "spec:", annotation);

    let mut applying = cluster.spawn_fed("apply -f - --wait", &text);
    let asked = kube.until(VERSION, |it| it["spec"]["desiredUpdate"]["version"] == "4.16.1");
    let wanted = json!({"clusterID": "abc", "channel": "stable-4.16", "desiredUpdate": {"version": "4.16.1"}});
    assert_eq!(asked["spec"], wanted);
    cluster.until_task("edge", "upgrade-cluster", "Waiting");
    assert_eq!(launched(&cluster.trace), ["Drain"]);
    let drain = awx.job(100);
    assert_eq!(drain["extra_vars"]["message"], "{{ inventory_hostname }} goes down");
    assert_eq!(
        (&drain["extra_vars"]["batch"], &drain["job_tags"]),
        (&2.into(), &"network,storage".into())
    );
    kube.set_status(VERSION, &history("4.16.1", "Completed", "False"));
    applying.finish().fails();
    assert_eq!(cluster.describe("edge").ready(), ("False", "PosthookFailed"));
    assert_eq!(launched(&cluster.trace), ["Verify", "Close ticket"]);

    let cleared = edited(&text, "  desiredCuration: upgrade\n", "");
    cluster.apply_and_wait(&text).fails();
    assert_eq!(cluster.runs("edge").len(), 1);
    let retrying = format!("{text}operation:\n  retryPosthook: upgradePosthook\n");
    cluster.apply_and_wait(&retrying).succeeds();
    assert_eq!(launched(&cluster.trace), ["Close ticket"]);
    assert!(cluster.describe("edge")["operation"].is_null());
    for same in [&retrying, &text, &cleared] {
        cluster.apply_and_wait(same).succeeds();
    }
    assert_eq!(cluster.runs("edge").len(), 2);
    cluster.sandbox.write("edge.yaml", &cleared);
    assert_prints_what_is_stored(&cluster, &cluster.sandbox, "-f edge.yaml");

    let next = edited(&edited(&text, "4.16.1", "4.16.10"), "Curation: upgrade", "Curation: update");
    let mut applying = cluster.spawn_fed("apply -f - --wait", &next);
    kube.until(VERSION, |it| it["spec"]["desiredUpdate"]["version"] == "4.16.10");
    kube.set_status(VERSION, &history("4.16.10", "Partial", "True"));
    cluster
        .until("edge", |it| it.task("upgrade-cluster")["message"].to_string().contains("degraded"));
    assert_eq!(launched(&cluster.trace), ["Drain"]);
    kube.set_status(VERSION, &history("4.16.10", "Completed", "False"));
    applying.finish().succeeds();
    assert_eq!(launched(&cluster.trace), ["Verify", "Close ticket"]);
    cluster.apply_and_wait(&edited(&cleared, "4.16.1", "4.16.11")).succeeds();
    assert_eq!(cluster.runs("edge").len(), 3);

    cluster.run("delete edge --yes --wait").succeeds();
    assert_eq!(kube.get(VERSION).unwrap()["spec"]["desiredUpdate"]["version"], "4.16.10");
}

#[test]
fn nothing_is_curated_until_it_is_desired_and_then_hive_installs_and_destroys() {
    let Some(kube) = Kubernetes::start("edge") else { return };
    let cluster = Cluster::with(&[], [kube.runner("a")]);
    let Some(awx) = start_awx(&cluster, "Reserve addresses") else { return };
    cluster.apply(&edited(
        &awx.secret(),
        r#""name":"tower""#,
        r#""name":"tower","namespace":"edge""#,
    ));
    kube.apply(&definition("hive.openshift.io/v1", "ClusterDeployment", "Namespaced"));
    kube.apply(
        "{apiVersion: hive.openshift.io/v1, kind: ClusterDeployment, spec: {baseDomain: example.com}, \
         metadata: {name: edge, finalizers: [hive.openshift.io/deprovision], \
         annotations: {hive.openshift.io/reconcile-pause: 'true'}}}",
    );
    let text = edited(&sample("cluster-curator.yaml"), "namespace: default", "namespace: edge");
    let desiring =
        |curation: &str| edited(&text, "Curation: upgrade", &format!("Curation: '{curation}'"));
    let is_paused =
        |it: &Value| it["metadata"]["annotations"]["hive.openshift.io/reconcile-pause"] == "true";
    let edge = "edge -n edge";

    cluster.apply_and_wait(&desiring("")).succeeds();
    assert_eq!(awx.launches(), 0);
    cluster.apply_and_wait(&desiring("install")).fails();
    cluster.apply_and_wait(&desiring("")).fails();
    assert_eq!(cluster.describe(edge).ready(), ("False", "PrehookFailed"));
    assert_eq!(launched(&cluster.trace), ["Reserve addresses"]);
    assert!(is_paused(&kube.get(DEPLOYMENT).unwrap()));
    assert_eq!(
        awx.job(100)["extra_vars"]["cluster_deployment"],
        json!({"baseDomain": "example.com"})
    );

    cluster.apply(&desiring("install"));
    kube.until(DEPLOYMENT, |it| !is_paused(it));
    cluster.until_task(edge, "install-cluster", "Waiting");
    assert_eq!(launched(&cluster.trace), ["Reserve addresses"]);
    cluster.apply(&desiring(""));
    kube.set_status(DEPLOYMENT, &json!({"installedTimestamp": "2026-01-01T00:00:00Z"}));
    assert_eq!(cluster.settled(edge).ready(), ("True", "AppliedSucceed"));
    assert_eq!(launched(&cluster.trace), ["Register"]);

    cluster.apply(&desiring("destroy"));
    kube.until(DEPLOYMENT, |it| it["metadata"]["deletionTimestamp"].is_string());
    cluster.until_task(edge, "destroy-cluster", "Waiting");
    kube.patch(DEPLOYMENT, &json!({"metadata": {"finalizers": null}}));
    assert_eq!(cluster.settled(edge).ready(), ("True", "AppliedSucceed"));
    assert_eq!(launched(&cluster.trace), ["Back up"]);
    assert_eq!(kube.get(DEPLOYMENT), None);
}
