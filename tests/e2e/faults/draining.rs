//! SIGTERM to either service.

use windlass_tests::{RunnerSetup, Signal, is_alive};

use super::{
    READY, exec, numbered::Account, one_runner, recorded_pid, repeatable, serial, until_paused,
};

#[test]
fn a_draining_runner_finishes_its_work_and_takes_no_more() {
    let mut cluster = one_runner(&[]);
    let first = exec("first", "record first $RUNNER; pass-gate go; seq 1 5000");
    cluster.apply(&serial("app", &[first, exec("second", "record second $RUNNER")]));
    cluster.trace.wait_for("first a");
    cluster.runner("a").signal(Signal::SIGTERM);
    until_paused(&cluster, "draining");
    cluster.sandbox.open("go");
    cluster.runner("a").finish().succeeds();

    assert_eq!(cluster.describe("app").state_of("first"), "Succeeded");
    let log = cluster.run("logs app first");
    assert_eq!(Account::of(log.lines(), Some(5000)), Account::whole(5000));
    cluster.add_runner(RunnerSetup::named("b"));
    assert_eq!(cluster.settled("app").ready(), READY);
    assert_eq!(cluster.trace.lines(), ["first a", "second b"]);
}

#[test]
fn a_second_signal_stops_the_tasks_and_only_a_repeatable_one_runs_again() {
    let mut cluster = one_runner(&[]);
    let script = "record $WINDLASS_RESOURCE-$RUNNER $$; pass-gate $RUNNER";
    cluster.sandbox.open("b");
    cluster.apply(&serial("once", &[exec("work", script)]));
    cluster.apply(&serial("again", &[repeatable("work", script)]));
    let shells = ["once-a", "again-a"].map(|it| recorded_pid(&cluster.trace, it));
    cluster.runner("a").signal(Signal::SIGTERM);
    until_paused(&cluster, "draining");
    cluster.runner("a").terminate();
    assert_eq!(shells.map(is_alive), [false, false]);

    cluster.add_runner(RunnerSetup::named("b"));
    assert_eq!(cluster.settled("again").ready(), READY);
    cluster.until_task("once", "work", "Lost");
    assert_eq!(cluster.trace.lines().len(), 3);
}

#[test]
fn a_scheduler_stops_on_sigterm_and_leaves_tasks_running() {
    let mut cluster = one_runner(&[]);
    cluster.apply(&serial("app", &[exec("work", "record start; pass-gate go")]));
    cluster.trace.wait_for("start");
    cluster.scheduler.terminate().succeeds();
    cluster.scheduler.restart();
    cluster.sandbox.open("go");

    assert_eq!(cluster.settled("app").ready(), READY);
    assert_eq!(cluster.trace.lines(), ["start"]);
}
