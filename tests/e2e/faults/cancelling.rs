//! A cancel that meets a fault.

use windlass_tests::is_alive;

use super::{exec, one_runner_behind_a_proxy, proxy::Flow, recorded_pid, serial};

#[test]
fn a_late_success_does_not_undo_a_cancel() {
    let (cluster, link) = one_runner_behind_a_proxy(&[]);
    let work = || exec("work", "record start; pass-gate go; record end");
    cluster.apply(&serial("last", &[work()]));
    cluster.apply(&serial("first", &[work(), exec("next", "record next")]));
    cluster.trace.wait_for_count("start", 2);
    link.set(Flow::Stalled);
    cluster.sandbox.open("go");
    cluster.trace.wait_for_count("end", 2);
    for name in ["last", "first"] {
        cluster.run(&format!("cancel {name}")).succeeds();
    }
    link.set(Flow::Open);

    for name in ["last", "first"] {
        let status = cluster.settled(name);
        assert_eq!(status.run()["state"], "Cancelled", "{status}");
        assert_eq!(status.ready().0, "False");
    }
    assert_eq!(cluster.trace.count("next"), 0);
}

#[test]
fn a_cancel_reaches_a_runner_that_was_away_even_after_a_restart() {
    let (mut cluster, link) = one_runner_behind_a_proxy(&[]);
    cluster.apply(&serial("app", &[exec("work", "record shell $$; sleep 600")]));
    let shell = recorded_pid(&cluster.trace, "shell");
    link.set(Flow::Cut);
    cluster.run("cancel app").succeeds();
    cluster.scheduler.restart();
    assert!(is_alive(shell));
    link.set(Flow::Open);

    assert_eq!(cluster.settled("app").state_of("work"), "Cancelled");
    assert!(!is_alive(shell));
}
