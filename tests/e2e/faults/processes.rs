//! Tasks that do not go quietly.

use serde_json::json;
use windlass_tests::is_alive;

use super::{READY, exec, one_runner, recorded_pid, serial};

/// Ignores TERM, as do all that it starts: a child, one in a session of its own, and an orphan in
/// a session of its own.
const STUBBORN: &str = "trap '' TERM
sleep 600 & record child $!
setsid sleep 600 & record leader $!
(setsid sleep 600 & record orphan $!)
record shell $$
wait";
const FAMILY: [&str; 4] = ["child", "leader", "orphan", "shell"];

#[test]
fn a_cancel_kills_a_task_that_ignores_term_and_all_that_it_forked() {
    let cluster = one_runner(&[]);
    cluster.apply(&serial("app", &[exec("work", STUBBORN)]));
    let family = FAMILY.map(|it| recorded_pid(&cluster.trace, it));
    assert_eq!(family.map(is_alive), [true; 4]);

    cluster.run("cancel app --wait").succeeds();
    assert_eq!(family.map(is_alive), [false; 4]);
    assert_eq!(cluster.describe("app").state_of("work"), "Cancelled");
}

#[test]
fn a_time_out_does_the_same() {
    let cluster = one_runner(&[]);
    let mut task = exec("work", STUBBORN);
    task["timeout"] = json!("3s");
    cluster.apply_and_wait(&serial("app", &[task])).fails().says("3s");

    let family = FAMILY.map(|it| recorded_pid(&cluster.trace, it));
    assert_eq!(family.map(is_alive), [false; 4]);
}

#[test]
fn a_task_that_heeds_term_has_its_grace_period_to_clean_up() {
    let cluster = one_runner(&[]);
    let script = "trap 'record term; pass-gate tidy; echo tidied; exit 1' TERM
                  record start; pass-gate never";
    let mut task = exec("work", script);
    task["gracePeriod"] = json!("10m");
    cluster.apply(&serial("app", &[task]));
    cluster.trace.wait_for("start");
    cluster.run("cancel app").succeeds();
    cluster.trace.wait_for("term");
    assert_eq!(cluster.describe("app").state_of("work"), "Running");
    cluster.sandbox.open("tidy");

    assert_eq!(cluster.settled("app").state_of("work"), "Cancelled");
    cluster.run("logs app work -f").says("tidied");
}

#[test]
fn a_daemon_that_holds_the_pipes_lives_on_and_does_not_hold_the_task() {
    let cluster = one_runner(&[]);
    // It writes more than a pipe holds, after the task has ended.
    let script = "(pass-gate talk; seq 1 100000; record talked; sleep 600) &
                  record daemon $!; printf 'last words'";
    cluster.apply(&serial("app", &[exec("work", script)]));
    assert_eq!(cluster.settled("app").ready(), READY);

    cluster.sandbox.open("talk");
    cluster.trace.wait_for("talked");
    assert!(is_alive(recorded_pid(&cluster.trace, "daemon")));
    assert_eq!(cluster.run("logs app work -f").lines(), ["last words"]);
}
