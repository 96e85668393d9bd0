//! Approval tasks.

use windlass_tests::{Cluster, resource};

fn manifest(version: &str) -> String {
    let spec = "
  params: {version: VALUE}
  tasks:
    - {name: sign-off, kind: Approval, spec: {message: 'Release {{ params.version }}?'}}
    - {name: release, kind: Exec, spec: {command: 'record {{ params.version }}'}}";
    resource("app, labels: {tier: web}", &spec.replace("VALUE", version))
}

/// Waits for the approval, and gives its digest.
fn digest(cluster: &Cluster) -> String {
    let status = cluster.until_task("app", "sign-off", "Waiting");
    status.task("sign-off")["approvalDigest"].as_str().unwrap().to_owned()
}

#[test]
fn an_approval_needs_no_runner_and_outlasts_a_restart() {
    let mut cluster = Cluster::with(&[], []);
    cluster.apply(&resource(
        "app",
        "{tasks: [{name: sign-off, kind: Approval, spec: {message: Go on?}}]}",
    ));
    let digest = digest(&cluster);
    cluster.scheduler.restart();
    cluster.run("describe app").says("Go on?").says(&digest);
    cluster.run(&format!("approve app --digest {digest} --wait")).succeeds();
}

#[test]
fn a_stale_approval_is_refused_and_a_granted_one_is_used_once() {
    let cluster = Cluster::start();
    cluster.apply(&manifest("v1"));
    let reviewed = digest(&cluster);
    cluster.apply(&manifest("v2"));
    cluster.run(&format!("approve app --digest {reviewed}")).is_refused().says("stale");

    let current = digest(&cluster);
    cluster.run("approve -l tier=web --wait").succeeds().says("Release v2?");
    cluster.run("annotate app windlass/retry=1").succeeds();
    digest(&cluster);
    cluster.run(&format!("approve app --digest {current}")).is_refused().says("stale");
    assert_eq!(cluster.trace.lines(), ["v2"]);
}

#[test]
fn a_rejection_fails_the_run_and_no_retry_gets_around_it() {
    let cluster = Cluster::start();
    cluster.apply(&manifest("v1"));
    digest(&cluster);
    cluster.run("reject app --reason freeze --wait").fails().says("freeze");
    cluster.run("retry app --skip sign-off").is_refused().says("approval");
    cluster.run("retry app --from release").succeeds();
    digest(&cluster);
    assert!(cluster.trace.lines().is_empty());
    cluster.run("approve app --wait").succeeds();
    assert_eq!(cluster.trace.lines(), ["v1"]);
}
