//! Tasks that fail, time out or are cancelled.

use serde_json::json;
use windlass_tests::{Cluster, is_alive, resource, until};

#[test]
fn a_failure_stops_the_plan_runs_finally_and_is_explained() {
    let cluster = Cluster::start();
    let spec = "
  plans:
    deploy:
      tasks:
        - {name: migrate, kind: Exec, spec: {script: echo connecting; echo no such table >&2; exit 7}}
        - {name: release, kind: Exec, spec: {command: record release}}
      posthook: [{name: post, kind: Exec, spec: {command: record posthook}}]
      finally: [{name: unlock, kind: Exec, spec: {command: 'record finally {{ run.failed }}'}}]";
    cluster.apply_and_wait(&resource("app", spec)).fails().says("migrate").says("no such table");
    assert_eq!(cluster.trace.lines(), ["finally true"]);

    let status = cluster.describe("app");
    assert_eq!(status.ready(), ("False", "TaskFailed"));
    assert_eq!(status.condition("Stalled").0, "True");
    let failure = &status.run()["failure"];
    assert_eq!(failure["task"], "migrate");
    assert_eq!(failure["exitCode"], 7);
    assert_eq!(failure["logTail"], json!(["connecting", "no such table"]));
    cluster.run("describe app").succeeds().says("no such table");
    assert_eq!(cluster.run("logs app").lines(), ["connecting", "no such table"]);
}

#[test]
fn a_failed_prehook_keeps_the_phases_from_running() {
    let cluster = Cluster::start();
    let spec = "
  tasks: [{name: main, kind: Exec, spec: {command: record main}}]
  plans: {deploy: {prehook: [{name: drain, kind: Dummy, spec: {wantErr: true, fatal: true}}]}}";
    cluster.apply_and_wait(&resource("app", spec)).fails();
    assert_eq!(cluster.describe("app").ready(), ("False", "PrehookFailed"));
    assert!(cluster.trace.lines().is_empty());
}

#[test]
fn running_siblings_finish_after_a_failure_and_nothing_new_starts() {
    let cluster = Cluster::start();
    let spec = "
  plans:
    deploy:
      strategy: parallel
      maxParallel: 2
      tasks:
        - {name: slow, kind: Exec, spec: {script: pass-gate go; record slow}}
        - {name: bad, kind: Exec, spec: {script: exit 1}}
        - {name: late, kind: Exec, spec: {command: record late}}";
    cluster.apply(&resource("app", spec));
    cluster.until_task("app", "bad", "Failed");
    cluster.sandbox.open("go");
    cluster.run("wait app").fails();
    assert_eq!(cluster.trace.lines(), ["slow"]);
}

#[test]
fn continue_on_error_lets_the_run_succeed() {
    let cluster = Cluster::start();
    let spec = "
  tasks:
    - {name: optional, kind: Exec, continueOnError: true, spec: {script: exit 1}}
    - {name: main, kind: Exec, spec: {command: record main}}";
    cluster.apply_and_wait(&resource("app", spec)).succeeds();
    assert_eq!(cluster.describe("app").state_of("optional"), "Failed");
    assert_eq!(cluster.trace.lines(), ["main"]);
}

#[test]
fn a_transient_failure_is_retried_under_one_idempotency_key_with_a_log_each() {
    let cluster = Cluster::start();
    let spec = "
  tasks:
    - name: flaky
      kind: Exec
      retry: {attempts: 5, backoff: 20ms}
      spec:
        script: |
          record $WINDLASS_IDEMPOTENCY_KEY
          echo try $WINDLASS_ATTEMPT
          test $WINDLASS_ATTEMPT = 3";
    cluster.apply_and_wait(&resource("app", spec)).succeeds();
    let keys = cluster.trace.lines();
    assert!(!keys[0].is_empty());
    assert_eq!(keys, [keys[0].as_str(); 3]);
    assert_eq!(cluster.run("logs app flaky --attempt 2").lines(), ["try 2"]);
    assert_eq!(cluster.run("logs app flaky").lines(), ["try 3"]);
}

#[test]
fn attempts_end_at_their_limit_or_at_a_fatal_error() {
    let cluster = Cluster::start();
    let cases = [
        ("exec", "kind: Exec, spec: {script: exit 1}", 1),
        ("dummy", "kind: Dummy, retry: {backoff: 5ms}, spec: {wantErr: true}", 5),
        ("limit", "kind: Exec, retry: {attempts: 3, backoff: 5ms}, spec: {script: exit 1}", 3),
        (
            "code",
            "kind: Exec, retry: {attempts: 3}, spec: {script: exit 9, fatalExitCodes: [9]}",
            1,
        ),
        ("program", "kind: Exec, retry: {attempts: 3}, spec: {command: ./no-such-program}", 1),
    ];
    for (name, task, attempts) in cases {
        let manifest = resource(name, &format!("{{tasks: [{{name: t, {task}}}]}}"));
        cluster.apply_and_wait(&manifest).fails();
        let status = cluster.describe(name);
        assert_eq!(status.task("t")["attempts"].as_array().unwrap().len(), attempts, "{status}");
    }
}

#[test]
fn siblings_go_on_during_a_back_off() {
    let cluster = Cluster::start();
    let spec = "
  plans:
    deploy:
      strategy: parallel
      tasks:
        - {name: flaky, kind: Dummy, retry: {backoff: 10m}, spec: {wantErr: true}}
        - {name: sibling, kind: Exec, spec: {command: pass-gate go}}";
    cluster.apply(&resource("app", spec));
    cluster.until_task("app", "flaky", "Retrying");
    cluster.sandbox.open("go");
    let status = cluster.until_task("app", "sibling", "Succeeded");
    assert_eq!(status.run()["state"], "Waiting");
    assert!(status.task("flaky")["nextAttemptTime"].is_string(), "{status}");
}

#[test]
fn an_undefined_output_fails_the_task_that_reads_it_by_name() {
    let cluster = Cluster::start();
    let spec = "
  tasks:
    - {name: first, kind: Exec, spec: {command: record first}}
    - {name: second, kind: Exec, spec: {command: 'record {{ outputs.db_host }}'}}";
    cluster.apply_and_wait(&resource("app", spec)).fails().says("db_host");
    assert_eq!(cluster.trace.lines(), ["first"]);
}

#[test]
fn a_time_out_ends_the_attempt() {
    let cluster = Cluster::start();
    let spec = "{tasks: [{name: slow, kind: Exec, timeout: 300ms, spec: {command: sleep 600}}]}";
    cluster.apply_and_wait(&resource("app", spec)).fails().says("timed out");
    assert_eq!(cluster.describe("app").ready(), ("False", "TaskFailed"));
}

#[test]
fn cancel_sends_term_ends_the_children_and_runs_finally() {
    let cluster = Cluster::start();
    let spec = r#"
  plans:
    deploy:
      tasks:
        - name: long
          kind: Exec
          spec:
            script: |
              trap 'record term; exit 1' TERM
              sleep 600 &
              echo $! > "$SANDBOX/child"
              record started
              wait
        - {name: next, kind: Exec, spec: {command: record next}}
      finally: [{name: unlock, kind: Exec, spec: {command: record finally}}]"#;
    cluster.apply(&resource("app", spec));
    cluster.trace.wait_for("started");
    cluster.run("cancel app --wait --reason wrong-window").succeeds();

    assert_eq!(cluster.trace.lines(), ["started", "term", "finally"]);
    let child = cluster.sandbox.read("child").trim().parse().unwrap();
    until("the task's child to end", || !is_alive(child));
    let status = cluster.describe("app");
    assert_eq!(status.run()["state"], "Cancelled");
    assert_eq!(status.ready().0, "False");
    cluster.run("describe app").says("wrong-window");
}

#[test]
fn delete_ends_the_active_run_and_frees_the_name() {
    let cluster = Cluster::start();
    let spec = r#"{tasks: [{name: t, kind: Exec, spec: {script: 'echo $$ > "$SANDBOX/pid"; record started; pass-gate go'}}]}"#;
    cluster.apply(&resource("app", spec));
    cluster.trace.wait_for("started");
    cluster.run("delete app --yes --wait").succeeds();
    assert!(!is_alive(cluster.sandbox.read("pid").trim().parse().unwrap()));
    cluster.run("get app").is_refused().says("app");

    cluster.sandbox.open("go");
    cluster.apply_and_wait(&resource("app", spec)).succeeds().says("created");
    assert_eq!(cluster.runs("app").len(), 1);
}
