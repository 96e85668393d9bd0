//! Logs and states reach the user while a task runs.

use serde_json::Value;
use windlass_tests::{Cluster, resource, until};

const TALKER: &str = "
  tasks:
    - {name: talk, kind: Exec, spec: {script: echo early; pass-gate go; echo late >&2}}
    - {name: next, kind: Exec, spec: {command: echo afterwards}}";

#[test]
fn a_followed_log_shows_lines_before_the_task_ends() {
    let cluster = Cluster::start();
    cluster.apply(&resource("app", TALKER));
    let mut task = cluster.spawn("logs app talk -f");
    let mut run = cluster.spawn("logs app -f");
    task.wait_for("early");
    run.wait_for("early");
    assert_eq!(cluster.run("logs app talk").succeeds().lines(), ["early"]);

    cluster.sandbox.open("go");
    assert_eq!(task.finish().succeeds().lines(), ["early", "late"]);
    run.finish().succeeds().says("late").says("afterwards");
    assert_eq!(cluster.run("logs app talk --tail 1").lines(), ["late"]);
}

#[test]
fn a_long_log_arrives_whole_and_in_order() {
    let cluster = Cluster::start();
    let spec = "{tasks: [{name: count, kind: Exec, spec: {command: seq 100000}}]}";
    cluster.apply(&resource("app", spec));
    let log = cluster.run("logs app count -f").succeeds().stdout;
    assert!(log.lines().eq((1..=100_000).map(|it| it.to_string()).collect::<Vec<_>>()));
}

#[test]
fn a_wait_in_a_pipe_prints_plain_lines_as_tasks_change() {
    let cluster = Cluster::start();
    let mut apply = cluster.spawn_fed("apply -f - --wait", resource("app", TALKER));
    until("the running task to be shown", || {
        apply.stdout().lines().any(|line| line.contains("talk") && line.contains("Running"))
    });
    let status = cluster.describe("app");
    assert_eq!(status.ready(), ("Unknown", "Progressing"));
    assert_eq!([status.state_of("talk"), status.state_of("next")], ["Running", "Pending"]);

    cluster.sandbox.open("go");
    apply.finish().succeeds().says("Ready").never_says("\x1b");
}

#[test]
fn a_watch_shows_progress_readiness_and_removal() {
    let cluster = Cluster::start();
    cluster.apply(&resource("app", TALKER));
    let mut watch = cluster.spawn("get -w -o json");
    watch.wait_for("Progressing");
    cluster.sandbox.open("go");
    watch.wait_for("AppliedSucceed");
    cluster.run("delete app --yes").succeeds();
    watch.wait_for("removed");
    for line in watch.stdout().lines() {
        assert_eq!(serde_json::from_str::<Value>(line).unwrap()["metadata"]["name"], "app");
    }
}
