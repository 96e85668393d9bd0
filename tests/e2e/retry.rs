//! `windlass retry`, marks, and applies that must not retry.

use windlass_tests::{Cluster, resource};

/// `release` fails unless the gate `up` is open, and needs what `build` left.
const PIPELINE: &str = r#"
  plans:
    deploy:
      setup: [{name: init, kind: Exec, spec: {command: record init}}]
      tasks:
        - name: build
          kind: Exec
          artifacts: [built]
          spec: {script: 'record build; touch built; echo image=shop > "$WINDLASS_OUTPUT"'}
        - name: release
          kind: Exec
          spec: {env: {IMAGE: "{{ outputs.image }}"}, script: record release $IMAGE $(ls); is-open up}
      posthook: [{name: announce, kind: Exec, spec: {command: record announce}}]"#;
const RELEASE: &str = "release shop built";

fn after_a_failed_release() -> Cluster {
    let cluster = Cluster::start();
    cluster.apply_and_wait(&resource("app", PIPELINE)).fails();
    assert_eq!(cluster.trace.take(), ["init", "build", RELEASE]);
    cluster
}

fn marked(value: &str) -> String {
    resource(&format!("app, annotations: {{windlass/retry: {value}}}"), PIPELINE)
}

#[test]
fn a_retry_keeps_the_outputs_and_artifacts_of_what_succeeded_and_says_who_asked() {
    let cluster = after_a_failed_release();
    cluster.sandbox.open("up");
    cluster.run_with("retry app --wait --reason", &["the registry is back"]).succeeds();
    assert_eq!(cluster.trace.take(), [RELEASE, "announce"]);

    let status = cluster.describe("app");
    assert_eq!(status.task("build")["keptFrom"], 1);
    let run = status.run();
    assert_eq!(
        [&run["cause"], &run["reason"], &run["requester"]],
        ["Retry", "the registry is back", "admin"]
    );
    cluster.run("runs app").says("Retry").says("the registry is back").says("admin");
    cluster.run("retry app").is_refused().says("--from");
}

#[test]
fn from_and_skip_choose_what_runs() {
    let cluster = after_a_failed_release();
    cluster.run("retry app --from biuld").is_refused().says("biuld").says("`build`");
    cluster.run("retry app --skip relaese").is_refused().says("`release`");
    cluster.run("retry app --from build --wait").fails();
    assert_eq!(cluster.trace.take(), ["build", RELEASE]);
    cluster.run("retry app --skip release --wait").succeeds();
    assert_eq!(cluster.trace.take(), ["announce"]);
    cluster.run("retry app --from posthook --wait").succeeds();
    assert_eq!(cluster.trace.take(), ["announce"]);
}

#[test]
fn a_retry_with_an_id_fires_once_ever() {
    let mut cluster = after_a_failed_release();
    cluster.run("retry app --id ticket-7 --wait").fails();
    cluster.scheduler.restart();
    cluster.run("retry app --id ticket-7 --wait").fails().says("fired before");
    assert_eq!(cluster.trace.take(), [RELEASE]);
}

#[test]
fn every_mark_reruns_the_plan_and_a_setup_mark_its_setup_too() {
    let cluster = Cluster::start();
    cluster.sandbox.open("up");
    cluster.apply_and_wait(&resource("app", PIPELINE)).succeeds();
    let whole = cluster.trace.take();
    for command in ["annotate", "label"] {
        for key in ["windlass/retry", "kubernetes.io/change-cause", "tf.galleybyte.com/retry"] {
            for _ in 0..2 {
                cluster.run(&format!("{command} app {key}={command} --wait")).succeeds();
            }
            assert_eq!(cluster.trace.take(), whole[1..], "{command} {key}");
        }
    }
    for value in ["again/setup", "again.setup"] {
        cluster.run(&format!("label app windlass/retry={value} --wait")).succeeds();
        assert_eq!(cluster.trace.take(), whole);
    }
    cluster.run("label app windlass/retry- team=shop --wait").succeeds();
    assert!(cluster.trace.lines().is_empty());
    assert_eq!(cluster.describe("app").run()["cause"], "Mark");
}

#[test]
fn an_apply_loop_neither_fires_a_mark_again_nor_undoes_one_set_by_hand() {
    let cluster = Cluster::start();
    cluster.sandbox.open("up");
    let runs_after = |manifest: &str| {
        cluster.apply_and_wait(manifest).succeeds();
        cluster.runs("app").len()
    };
    assert_eq!(runs_after(&marked("one")), 1);
    assert_eq!(runs_after(&marked("two")), 2);
    cluster.run("annotate app windlass/retry=by-hand --wait").succeeds();
    assert_eq!(runs_after(&marked("two")), 3);
    assert_eq!(cluster.describe("app")["metadata"]["annotations"]["windlass/retry"], "by-hand");
}

#[test]
fn a_mark_during_a_run_waits_for_its_end() {
    let cluster = Cluster::start();
    let spec =
        "{tasks: [{name: t, kind: Exec, spec: {script: record start; pass-gate go; record end}}]}";
    cluster.apply(&resource("app", spec));
    cluster.trace.wait_for("start");
    cluster.run("annotate app windlass/retry=1").succeeds();
    cluster.sandbox.open("go");
    cluster.run("wait app").succeeds();
    assert_eq!(cluster.trace.lines(), ["start", "end", "start", "end"]);
}

#[test]
fn a_hundred_applies_run_nothing_more_whether_ready_failed_or_cancelled() {
    let cluster = Cluster::start();
    let document = |name: &str, script: &str| {
        let hook = format!(
            "{{name: hook, kind: Exec, spec: {{script: record $WINDLASS_RESOURCE; {script}}}}}"
        );
        let metadata = format!("{name}, labels: {{windlass/retry: first}}");
        resource(
            &metadata,
            &format!(
                "{{plans: {{deploy: {{tasks: [{{name: t, kind: Dummy}}], posthook: [{hook}]}}}}}}"
            ),
        )
    };
    let first =
        [("ready", "true"), ("failed", "false"), ("cancelled", "sleep 600"), ("retried", "false")]
            .map(|(name, script)| document(name, script))
            .concat();
    cluster.apply(&first);
    cluster.trace.wait_for("cancelled");
    cluster.run("cancel cancelled").succeeds();
    cluster.run("wait -l windlass/retry").fails();
    let file = first + "operation: {retryPosthook: deployPosthook, id: ticket-7}\n";
    cluster.apply_and_wait(&file).fails();
    assert_eq!((cluster.trace.count("retried"), cluster.trace.take().len()), (2, 5));

    for _ in 0..100 {
        cluster.apply(&file);
    }
    let ends = [
        ("ready", "Succeeded", 1),
        ("failed", "Failed", 1),
        ("cancelled", "Cancelled", 1),
        ("retried", "Failed", 2),
    ];
    for (name, state, runs) in ends {
        let status = cluster.settled(name);
        assert_eq!(status.run()["state"], state, "{name}");
        assert_eq!(status.run()["number"], runs, "{name}");
    }
    assert!(cluster.trace.lines().is_empty());
}
