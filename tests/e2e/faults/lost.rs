//! `onLost: wait`: an attempt of unknown outcome, and the three ways out.

use windlass_tests::{Cluster, RunnerSetup, Signal, is_alive, until};

use super::{
    READY, SHORT_LEASE, exec, one_runner, one_runner_behind_a_proxy, outcomes,
    proxy::{Flow, Proxy},
    recorded_pid, serial,
};

fn migration(next: &str) -> String {
    let migrate = "record start $RUNNER; pass-gate $RUNNER; record end $RUNNER";
    let tasks = [exec("prepare", "record prepare"), exec("migrate", migrate), exec("next", next)];
    serial("db", &tasks)
}

/// `migrate` is Lost on `a`, where it still runs. Runner `b` is idle, and could repeat it.
fn lose_a_task() -> (Cluster, Proxy) {
    let (mut cluster, link) = one_runner_behind_a_proxy(&SHORT_LEASE);
    cluster.sandbox.open("b");
    cluster.apply(&migration("record next"));
    cluster.trace.wait_for("start a");
    link.set(Flow::Cut);
    cluster.add_runner(RunnerSetup::named("b"));
    cluster.until_task("db", "migrate", "Lost");
    (cluster, link)
}

#[test]
fn a_lost_task_is_settled_by_its_runners_return() {
    let (cluster, link) = lose_a_task();
    cluster.run("describe db").says("outcome unknown").says("--abandon");
    cluster.sandbox.open("a");
    cluster.trace.wait_for("end a");
    link.set(Flow::Open);

    let status = cluster.settled("db");
    assert_eq!(status.ready(), READY);
    assert_eq!(outcomes(&status, "migrate"), ["Succeeded"]);
    assert_eq!(cluster.trace.lines(), ["prepare", "start a", "end a", "next"]);
}

#[test]
fn retry_with_abandon_runs_a_lost_task_again() {
    let (cluster, link) = lose_a_task();
    cluster.run("retry db").is_refused().says("--abandon");
    cluster.run("retry db --abandon --wait").succeeds();
    let expected = ["prepare", "start a", "start b", "end b", "next"];
    assert_eq!(cluster.trace.lines(), expected);

    // A drain ends only once the abandoned attempt has been stopped.
    let mut cluster = cluster;
    link.set(Flow::Open);
    cluster.runner("a").terminate().succeeds();
    assert_eq!(cluster.trace.lines(), expected);
    assert_eq!(cluster.describe("db").ready(), READY);
}

#[test]
fn cancel_with_abandon_ends_the_run_and_a_late_result_changes_nothing() {
    let (mut cluster, link) = lose_a_task();
    cluster.run("cancel db --abandon --wait").succeeds();
    cluster.sandbox.open("a");
    cluster.trace.wait_for("end a");
    link.set(Flow::Open);
    cluster.wait_for_runner("a");
    cluster.runner("a").terminate().succeeds();

    let status = cluster.settled("db");
    assert_eq!(status.run()["state"], "Cancelled");
    assert_eq!(outcomes(&status, "migrate"), ["Abandoned"]);
    assert_eq!(cluster.trace.lines(), ["prepare", "start a", "end a"]);
}

#[test]
fn nothing_else_settles_a_lost_task() {
    let (mut cluster, _link) = lose_a_task();
    cluster.apply(&migration("record changed"));
    cluster.run("annotate db windlass/retry=1").succeeds();
    cluster.scheduler.restart();
    cluster.run("cancel db").succeeds().says("--abandon");
    // Work that was asked for after all this has come and gone.
    let other = serial("other", &[exec("work", "true")]);
    cluster.apply_and_wait(&other).succeeds();

    let status = cluster.describe("db");
    assert_eq!(status.state_of("migrate"), "Lost");
    assert_eq!(status.run()["number"], 1);
    assert_eq!(cluster.trace.lines(), ["prepare", "start a"]);
}

#[test]
fn a_frozen_runners_task_goes_on_when_it_wakes() {
    let mut cluster = one_runner(&SHORT_LEASE);
    cluster.apply(&migration("record next"));
    cluster.trace.wait_for("start a");
    cluster.runner("a").signal(Signal::SIGSTOP);
    cluster.until_task("db", "migrate", "Lost");
    cluster.runner("a").signal(Signal::SIGCONT);
    cluster.until_task("db", "migrate", "Running");
    cluster.sandbox.open("a");

    assert_eq!(cluster.settled("db").ready(), READY);
    assert_eq!(cluster.trace.lines(), ["prepare", "start a", "end a", "next"]);
}

#[test]
fn after_a_crash_a_runner_ends_what_it_left_running_and_reports_it_lost() {
    let mut cluster = one_runner(&[]);
    let daemon = "sleep 600 > /dev/null 2>&1 & record daemon $!";
    let work = "setsid sleep 600 & record child $!; record shell $$; wait";
    cluster.apply(&serial("app", &[exec("serve", daemon), exec("work", work)]));
    let left = ["child", "shell"].map(|it| recorded_pid(&cluster.trace, it));
    cluster.runner("a").kill();
    assert_eq!(left.map(is_alive), [true, true]);
    cluster.runner("a").restart();

    let status = cluster.until_task("app", "work", "Lost");
    assert_eq!(left.map(is_alive), [false, false]);
    assert_eq!(outcomes(&status, "work"), ["Interrupted"]);
    cluster.run("describe app").says("runner `a` crashed");
    assert!(is_alive(recorded_pid(&cluster.trace, "daemon")));
    assert_eq!(cluster.trace.lines().len(), 3);
    until("the old workspace to go", || {
        let scratch = cluster.runners[0].data_dir().join("scratch");
        windlass_tests::files_under(&scratch).is_empty()
    });
}

#[test]
fn a_plain_retry_after_a_restart_repeats_only_what_failed() {
    let mut cluster = one_runner(&[]);
    let build = r#"record build; echo id=7 > "$WINDLASS_OUTPUT""#;
    let mut ship = exec("ship", "record ship $ID; is-open mended");
    ship["spec"]["env"] = serde_json::json!({"ID": "{{ outputs.id }}"});
    cluster.apply_and_wait(&serial("app", &[exec("build", build), ship])).fails();
    cluster.scheduler.restart();
    cluster.sandbox.open("mended");

    cluster.run("retry app --wait").succeeds();
    assert_eq!(cluster.trace.lines(), ["build", "ship 7", "ship 7"]);
}
