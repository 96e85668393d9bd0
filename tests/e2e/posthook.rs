//! `operation.retryPosthook`.

use std::{thread, time::Duration};

use windlass_proto::v1::{Operation, PatchResourceRequest};
use windlass_tests::{Cluster, block_on, is_alive, resource, until};

const RETRY: &str = "operation: {retryPosthook: installPosthook}\n";
const POSTHOOK_FAILED: (&str, &str) = ("False", "PosthookFailed");

/// Its second posthook waits while the gate `go` is closed, and fails unless `up` is open.
fn manifest() -> String {
    let spec = "
  plans:
    install:
      prehook: [{name: drain, kind: Exec, spec: {command: record prehook}}]
      tasks: [{name: install, kind: Exec, spec: {command: record install}}]
      posthook:
        - {name: announce, kind: Exec, spec: {command: record announce}}
        - {name: ticket, kind: Exec, spec: {script: 'echo $$ > $SANDBOX/pid; record ticket; pass-gate go; is-open up'}}";
    resource("app", spec)
}

fn after_a_failed_posthook() -> Cluster {
    let cluster = Cluster::start();
    cluster.sandbox.open("go");
    cluster.apply_and_wait(&manifest()).fails();
    assert_eq!(cluster.describe("app").ready(), POSTHOOK_FAILED);
    assert_eq!(cluster.trace.take(), ["prehook", "install", "announce", "ticket"]);
    cluster
}

/// All is over, the field is cleared, and each of `retries` runs ran that hook alone.
#[track_caller]
fn assert_retried(cluster: &Cluster, retries: usize) {
    let status = cluster.settled("app");
    assert!(status["operation"].is_null(), "{}", status.0);
    assert_eq!(status.run()["number"], retries + 1);
    assert_eq!(cluster.trace.lines(), vec!["ticket"; retries]);
}

#[test]
fn each_setting_runs_the_failed_hook_once_and_removing_it_runs_nothing() {
    let cluster = after_a_failed_posthook();
    for retries in [1, 2] {
        cluster.apply_and_wait(&(manifest() + RETRY)).fails();
        assert_retried(&cluster, retries);
        assert_eq!(cluster.describe("app").ready(), POSTHOOK_FAILED);
    }
    for _ in 0..2 {
        cluster.apply_and_wait(&manifest()).fails();
        assert_retried(&cluster, 2);
    }
    cluster.sandbox.open("up");
    cluster.apply_and_wait(&(manifest() + RETRY)).succeeds();
    assert_retried(&cluster, 3);
    assert_eq!(cluster.describe("app").run()["cause"], "Operation");

    cluster.apply_and_wait(&(manifest() + RETRY)).succeeds().says("posthook");
    assert_retried(&cluster, 3);
}

#[test]
fn setting_or_removing_it_during_its_run_starts_nothing() {
    let cluster = after_a_failed_posthook();
    cluster.sandbox.close("go");
    cluster.apply(&(manifest() + RETRY));
    cluster.trace.wait_for("ticket");
    for operation in ["", "", RETRY, "", RETRY] {
        cluster.apply(&(manifest() + operation));
        assert_eq!(cluster.describe("app")["operation"]["retryPosthook"], "installPosthook");
    }
    cluster.sandbox.open("go");
    assert_retried(&cluster, 1);
}

#[test]
fn mending_the_hook_in_the_same_apply_does_not_repeat_the_install() {
    for operation in [RETRY, ""] {
        let cluster = after_a_failed_posthook();
        cluster.apply_and_wait(&(manifest().replace("; is-open up", "") + operation)).succeeds();
        assert_retried(&cluster, 1);
    }
}

#[test]
fn a_patch_sets_it_too() {
    let cluster = after_a_failed_posthook();
    let request = PatchResourceRequest {
        name: "app".into(),
        operation: Some(Operation {
            retry_posthook: "installPosthook".into(),
            ..Default::default()
        }),
        ..Default::default()
    };
    block_on(cluster.scheduler.api().resources().patch(request)).unwrap();
    assert_retried(&cluster, 1);
}

#[test]
fn a_scheduler_killed_at_any_stage_gives_exactly_one_retry() {
    let mut cluster = after_a_failed_posthook();
    let retry = manifest() + RETRY;

    // Before the apply gets through.
    cluster.scheduler.kill();
    let mut apply = cluster.spawn_fed("apply -f -", &retry);
    cluster.scheduler.restart();
    apply.finish().succeeds();
    assert_retried(&cluster, 1);

    // As soon as it is acknowledged.
    cluster.apply(&retry);
    cluster.scheduler.restart();
    assert_retried(&cluster, 2);

    // While the hook runs.
    cluster.sandbox.close("go");
    cluster.apply(&retry);
    cluster.trace.wait_for_count("ticket", 3);
    cluster.scheduler.restart();
    cluster.sandbox.open("go");
    assert_retried(&cluster, 3);

    // While the hook ends.
    cluster.sandbox.close("go");
    cluster.apply(&retry);
    cluster.trace.wait_for_count("ticket", 4);
    cluster.scheduler.kill();
    cluster.sandbox.open("go");
    let hook = cluster.sandbox.read("pid").trim().parse().unwrap();
    until("the hook to end", || !is_alive(hook));
    cluster.scheduler.restart();
    assert_retried(&cluster, 4);

    // After it is all over.
    cluster.scheduler.restart();
    assert_retried(&cluster, 4);
}

#[test]
fn a_scheduler_killed_between_the_stages_gives_exactly_one_retry() {
    let mut cluster = after_a_failed_posthook();
    for (round, delay) in [0, 5, 10, 15, 20, 30, 40, 60, 90, 140].into_iter().enumerate() {
        let mut apply = cluster.spawn_fed("apply -f - --wait", manifest() + RETRY);
        // This only places the fault: the outcome must be the same wherever it falls.
        thread::sleep(Duration::from_millis(delay));
        cluster.scheduler.restart();
        apply.finish().fails().says("ticket");
        assert_retried(&cluster, round + 1);
    }
}
