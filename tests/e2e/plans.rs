//! The order in which a plan's tasks run, and where.

use serde_json::json;
use windlass_tests::{Cluster, RunnerSetup, resource};

#[test]
fn sections_phases_steps_and_tasks_run_in_order() {
    let cluster = Cluster::start();
    let spec = "
  tasks:
    - {name: c, kind: Exec, spec: {command: record c}}
    - {name: b, kind: Exec, spec: {command: record b}}
    - {name: a, kind: Exec, spec: {command: record a}}
    - {name: d, kind: Exec, spec: {command: record d}}
  plans:
    deploy:
      finally: [{name: last, kind: Exec, spec: {command: 'record finally {{ run.failed }}'}}]
      posthook: [{name: post, kind: Exec, spec: {command: record posthook}}]
      phases:
        - {name: one, steps: [{name: x, tasks: [a, b]}, {name: y, tasks: [c]}]}
        - {name: two, steps: [{name: z, tasks: [d]}]}
      prehook: [{name: pre, kind: Exec, spec: {command: record prehook}}]
      setup: [{name: first, kind: Exec, spec: {command: record setup}}]";
    cluster.apply_and_wait(&resource("app", spec)).succeeds();
    assert_eq!(
        cluster.trace.lines(),
        ["setup", "prehook", "a", "b", "c", "d", "posthook", "finally false"]
    );
    assert_eq!(cluster.describe("app").ready(), ("True", "AppliedSucceed"));
}

#[test]
fn every_level_can_be_parallel() {
    let cluster = Cluster::start();
    let spec = "
  tasks:
    - {name: a, kind: Exec, spec: &held {script: record started; pass-gate go}}
    - {name: b, kind: Exec, spec: *held}
    - {name: c, kind: Exec, spec: *held}
    - {name: d, kind: Exec, spec: *held}
  plans:
    deploy:
      strategy: parallel
      phases:
        - name: one
          strategy: parallel
          steps: [{name: x, strategy: parallel, tasks: [a, b]}, {name: y, tasks: [c]}]
        - {name: two, steps: [{name: z, tasks: [d]}]}
      posthook: [{name: post, kind: Exec, spec: {command: record posthook}}]";
    cluster.apply(&resource("app", spec));
    cluster.trace.wait_for_count("started", 4);
    assert_eq!(cluster.describe("app").state_of("post"), "Pending");
    let busy: Vec<_> = cluster.items("runners").iter().map(|it| it["busy"].clone()).collect();
    assert_eq!(busy, [2, 2], "work goes to the least loaded runner");

    cluster.sandbox.open("go");
    cluster.run("wait app").succeeds();
    assert_eq!(cluster.trace.count("posthook"), 1);
}

const THREE_AT_ONCE: &str = "
  tasks:
    - {name: a, kind: Exec, spec: &held {script: record $WINDLASS_TASK; pass-gate $WINDLASS_TASK}}
    - {name: b, kind: Exec, spec: *held}
    - {name: c, kind: Exec, spec: *held}
  plans:
    deploy:
      strategy: parallel
      tasks: [a, b, c]";

#[track_caller]
fn assert_the_third_task_waits_for_a_place(cluster: &Cluster) {
    cluster.trace.wait_for("a");
    cluster.trace.wait_for("b");
    assert_eq!(cluster.describe("app").state_of("c"), "Pending");
    cluster.sandbox.open("b");
    cluster.trace.wait_for("c");
    assert_eq!(cluster.describe("app").state_of("a"), "Running");
}

#[test]
fn max_parallel_caps_a_level() {
    let cluster = Cluster::start();
    cluster.apply(&resource("app", &format!("{THREE_AT_ONCE}\n      maxParallel: 2")));
    assert_the_third_task_waits_for_a_place(&cluster);
}

#[test]
fn slots_cap_a_runner() {
    let cluster = Cluster::with(&[], ["a", "b"].map(|name| RunnerSetup::named(name).slots(1)));
    cluster.apply(&resource("app", THREE_AT_ONCE));
    assert_the_third_task_waits_for_a_place(&cluster);
}

#[test]
fn outputs_feed_later_tasks_and_their_conditions() {
    let cluster = Cluster::start();
    let spec = r#"
  params: {migrate: false}
  tasks:
    - name: make-db
      kind: Exec
      spec: {script: 'echo host=db.internal > "$WINDLASS_OUTPUT"'}
    - name: count
      kind: Exec
      spec:
        script: |
          echo '{"replicas": 3, "zones": ["eu", "us"]}' > "$WINDLASS_OUTPUT"
    - {name: migrate, kind: Exec, when: params.migrate, spec: {command: record migrate}}
    - name: scale
      kind: Exec
      when: outputs.replicas > 2
      spec: {command: "record {{ tasks.make_db.outputs.host }} {{ outputs.replicas + 1 }} {{ outputs.zones[1] }}"}"#;
    cluster.apply_and_wait(&resource("app", spec)).succeeds();
    assert_eq!(cluster.trace.lines(), ["db.internal 4 us"]);
    assert_eq!(cluster.describe("app").state_of("migrate"), "Skipped");
    assert_eq!(
        cluster.json("outputs app"),
        json!({"host": "db.internal", "replicas": 3, "zones": ["eu", "us"]})
    );
    assert_eq!(cluster.run("outputs app host").succeeds().stdout, "db.internal\n");
}

#[test]
fn a_changed_spec_runs_again_and_an_unchanged_one_does_not() {
    let cluster = Cluster::start();
    let spec = "{params: {v: 1.10}, tasks: [{name: t, kind: Exec, spec: {command: 'record {{ params.v }}'}}]}";
    let manifest = resource("app", spec);
    cluster.apply_and_wait(&manifest).succeeds().says("created");
    cluster.apply_and_wait(&manifest).succeeds().says("unchanged");
    for format in ["json", "yaml"] {
        let printed = cluster.run(&format!("get app -o {format}")).succeeds().stdout;
        cluster.apply_and_wait(&printed).succeeds().says("unchanged");
    }
    cluster.feed("apply -f - --wait --param v=2", &manifest).succeeds().says("updated");
    assert_eq!(cluster.trace.lines(), ["1.10", "2"]);
    let status = cluster.describe("app");
    assert_eq!(status["metadata"]["generation"], 2);
    assert_eq!(status["status"]["observedGeneration"], 2);
}

#[test]
fn a_triggered_plan_runs_by_hand_and_leaves_ready_alone() {
    let cluster = Cluster::start();
    let spec = "
  plans:
    deploy: {tasks: [{name: install, kind: Exec, spec: {command: record install}}]}
    backup: {tasks: [{name: dump, kind: Exec, spec: {script: record dump; is-open disk}}]}";
    cluster.apply_and_wait(&resource("app", spec)).succeeds();
    cluster.run("trigger app backup --wait").fails().says("dump");
    assert_eq!(cluster.describe("app").ready(), ("True", "AppliedSucceed"));

    cluster.sandbox.open("disk");
    cluster.run("trigger app backup --wait --reason nightly").succeeds();
    cluster.run("trigger app bakup").is_refused().says("backup");
    assert_eq!(cluster.trace.lines(), ["install", "dump", "dump"]);
    let run = &cluster.runs("app")[2];
    assert_eq!([&run["cause"], &run["reason"]], ["Trigger", "nightly"]);
}

#[test]
fn a_wait_ends_with_its_own_run_whatever_comes_before_and_after() {
    let cluster = Cluster::start();
    let spec = "
  plans:
    deploy: {}
    hold: {tasks: [{name: hold, kind: Exec, spec: {command: pass-gate go}}]}
    flaky: {tasks: [{name: once, kind: Exec, spec: {script: test -e $SANDBOX/f || ! touch $SANDBOX/f}}]}
    gated: {tasks: [{name: ask, kind: Approval}]}";
    cluster.apply_and_wait(&resource("app", spec)).succeeds();
    cluster.run("trigger app hold").succeeds();
    let [mut first, mut second] = [(); 2].map(|()| {
        let mut waiting = cluster.spawn("trigger app flaky --wait");
        waiting.wait_for("waits for run 2");
        waiting
    });
    cluster.run("trigger app gated").succeeds();
    cluster.sandbox.open("go");
    first.finish().fails().says("run 3 Failed").never_says("run 5");
    second.finish().succeeds().never_says("run 5");
    cluster.until_task("app", "ask", "Waiting");
    let runs = cluster.runs("app");
    assert_ne!(runs[2]["requestId"], runs[3]["requestId"]);

    cluster.run("trigger app gated").succeeds();
    cluster.run("cancel app --wait").succeeds().says("run 5 is over").never_says("run 6");
}

#[test]
fn selectors_choose_the_runner_and_a_task_that_none_matches_says_so() {
    let eu = |name| RunnerSetup::named(name).label("zone=eu");
    let mut cluster =
        Cluster::with(&[], [eu("a"), eu("b"), RunnerSetup::named("us").label("disk=ssd")]);
    let spec = "
  runnerSelector: {zone: eu}
  tasks:
    - {name: one, kind: Exec, runnerSelector: {name: b}, spec: &where {script: record $RUNNER}}
    - {name: two, kind: Exec, runnerSelector: {name: a}, spec: *where}
    - {name: three, kind: Exec, runnerSelector: {disk: ssd}, spec: *where}";
    cluster.apply(&resource("app", spec));
    let status = cluster.until("app", |it| it.run()["state"] == "Waiting");
    assert!(status.message().contains("disk=ssd"), "{status}");

    cluster.add_runner(eu("c").label("disk=ssd"));
    cluster.run("wait app").succeeds();
    assert_eq!(cluster.trace.lines(), ["b", "a", "c"]);
}
