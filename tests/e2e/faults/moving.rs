//! Work that moves to another runner: `onLost: retry` tasks, gates and health checks.

use serde_json::json;
use windlass_tests::{RunnerSetup, resource};

use super::{
    READY, SHORT_LEASE, exec, one_runner, one_runner_behind_a_proxy, outcomes, proxy::Flow,
    repeatable, serial,
};

#[test]
fn a_repeatable_task_is_stopped_and_then_moves_at_no_cost() {
    let (mut cluster, link) = one_runner_behind_a_proxy(&SHORT_LEASE);
    let script = "trap 'record stop $RUNNER; exit 1' TERM
                  echo $WINDLASS_IDEMPOTENCY_KEY > $SANDBOX/key-$RUNNER
                  record start $RUNNER attempt $WINDLASS_ATTEMPT; pass-gate $RUNNER";
    let mut task = repeatable("work", script);
    task["gracePeriod"] = json!("3s");
    cluster.sandbox.open("b");
    cluster.apply(&serial("app", &[task]));
    cluster.trace.wait_for("start a attempt 1");
    link.set(Flow::Stalled);
    cluster.add_runner(RunnerSetup::named("b"));

    let status = cluster.settled("app");
    assert_eq!(status.ready(), READY);
    assert_eq!(outcomes(&status, "work"), ["Interrupted", "Succeeded"]);
    let expected = ["start a attempt 1", "stop a", "start b attempt 1"];
    assert_eq!(cluster.trace.lines(), expected);
    assert_eq!(cluster.sandbox.read("key-a"), cluster.sandbox.read("key-b"));
}

#[test]
fn a_gate_keeps_its_count_when_its_runner_and_the_scheduler_die() {
    let mut cluster = one_runner(&SHORT_LEASE);
    let hang_at_the_third_try = r#"#!/bin/sh
record try $RUNNER
[ "$(wc -l < "$TRACE")" -ne 3 ] || pass-gate never
"#;
    cluster.sandbox.write_program("bin/probe", hang_at_the_third_try);
    let probe = json!({
        "exec": "probe", "successThreshold": 3, "interval": "50ms", "probeTimeout": "5m",
    });
    let gate = json!({"name": "gate", "kind": "Probe", "gracePeriod": "1s", "spec": probe});
    cluster.apply(&serial("app", &[gate]));
    cluster.trace.wait_for_count("try a", 3);
    cluster.runner("a").kill();
    cluster.scheduler.restart();
    cluster.add_runner(RunnerSetup::named("b"));

    assert_eq!(cluster.settled("app").ready(), READY);
    assert_eq!(cluster.trace.lines(), ["try a", "try a", "try a", "try b"]);
}

#[test]
fn a_check_is_unknown_while_no_runner_tries_it_and_then_moves() {
    let (mut cluster, link) = one_runner_behind_a_proxy(&SHORT_LEASE);
    let check = json!({
        "name": "up", "exec": "is-open up", "continuous": true,
        "interval": "100ms", "failureThreshold": 1,
    });
    let spec = json!({"tasks": [exec("work", "record work")], "healthChecks": [check]});
    cluster.sandbox.open("up");
    cluster.apply_and_wait(&resource("app", &spec.to_string())).succeeds();

    link.set(Flow::Stalled);
    let orphaned = cluster.until("app", |it| it.check("up")["status"] == "Unknown");
    assert_eq!(orphaned.ready().0, "Unknown");
    cluster.add_runner(RunnerSetup::named("b"));
    cluster.until("app", |it| it.ready() == ("True", "HealthCheckSucceed"));
    cluster.sandbox.close("up");
    cluster.until("app", |it| it.ready() == ("False", "HealthCheckFailed"));
    assert_eq!(cluster.trace.lines(), ["work"]);
}
