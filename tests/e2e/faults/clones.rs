//! Runners on copies of one data directory, as from a machine image.

use windlass_tests::{Cluster, Runner, RunnerSetup, until};

use super::{READY, exec, one_runner, one_runner_behind_a_proxy, proxy::Flow, serial};

const MIGRATE: &str = "record start $RUNNER; pass-gate go; record end $RUNNER";

/// Gives the runner `b` a copy of what the live runner `a` has.
fn copy_data(cluster: &Cluster) {
    cluster.shell("cp -a runners/a runners/b").succeeds();
}

fn start_copy(cluster: &Cluster) -> Runner {
    Runner::start(&cluster.sandbox, &cluster.scheduler.url(), RunnerSetup::named("b"))
}

#[test]
fn a_copy_of_a_live_runner_is_refused_and_disturbs_no_task() {
    let cluster = one_runner(&[]);
    copy_data(&cluster);
    cluster.apply(&serial("db", &[exec("migrate", MIGRATE)]));
    cluster.trace.wait_for("start a");
    start_copy(&cluster).finish().fails().says("`a` has the same identity").says("--data-dir");

    cluster.sandbox.open("go");
    assert_eq!(cluster.settled("db").ready(), READY);
    assert_eq!(cluster.trace.lines(), ["start a", "end a"]);
}

#[test]
fn a_copy_that_takes_over_from_a_runner_that_is_cut_off_repeats_nothing() {
    let (cluster, link) = one_runner_behind_a_proxy(&["--lease", "1h"]);
    copy_data(&cluster);
    cluster.apply(&serial("db", &[exec("migrate", MIGRATE)]));
    cluster.trace.wait_for("start a");
    link.set(Flow::Stalled);
    let mut copy = start_copy(&cluster);
    cluster.until_task("db", "migrate", "Lost");
    cluster.apply_and_wait(&serial("other", &[exec("work", "record other $RUNNER")])).succeeds();

    copy.terminate().succeeds();
    link.set(Flow::Open);
    cluster.until_task("db", "migrate", "Running");
    cluster.sandbox.open("go");
    assert_eq!(cluster.settled("db").ready(), READY);
    assert_eq!(cluster.trace.lines(), ["start a", "other b", "end a"]);
}

#[test]
fn a_runner_that_restarts_behind_a_dead_connection_is_given_what_it_missed() {
    let (mut cluster, link) = one_runner_behind_a_proxy(&["--lease", "1h"]);
    link.set(Flow::Stalled);
    cluster.apply(&serial("db", &[exec("migrate", "record migrate")]));
    cluster.until_task("db", "migrate", "Running");
    let direct = RunnerSetup::named("a").scheduler(&cluster.scheduler.url());
    cluster.runner("a").setup = direct;
    cluster.runner("a").restart();

    until("the task to run", || cluster.trace.count("migrate") == 1);
    assert_eq!(cluster.settled("db").ready(), READY);
}
