//! Ctrl-C and time-outs.

use windlass_tests::{Cluster, Sandbox, Signal, resource};

const HELD: &str = "
  plans:
    deploy:
      tasks: [{name: held, kind: Exec, spec: {script: record started; pass-gate go}}]
      finally: [{name: unlock, kind: Exec, spec: {command: record finally}}]";

#[test]
fn an_interrupt_of_run_cancels_and_lets_finally_run() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.cli().spawn_fed("run -f -", resource("app", HELD));
    sandbox.trace().wait_for("started");
    run.signal(Signal::SIGINT);
    run.finish().fails();
    assert_eq!(sandbox.trace().lines(), ["started", "finally"]);
}

#[test]
fn a_wait_that_times_out_exits_with_1_and_leaves_the_run_alone() {
    let cluster = Cluster::start();
    cluster.feed("apply -f - --timeout 200ms", resource("app", HELD)).fails().says("timed out");
    cluster.sandbox.open("go");
    cluster.run("wait app").succeeds();
    assert_eq!(cluster.trace.lines(), ["started", "finally"]);
}

#[test]
fn an_interrupted_wait_says_that_the_run_goes_on_and_how_to_cancel_it() {
    let cluster = Cluster::start();
    cluster.sandbox.write("app.yaml", resource("app, namespace: eu", HELD));
    for line in ["apply -f app.yaml --wait", "retry app -n eu --wait"] {
        let waits = [line, "wait app -n eu"].map(|line| {
            let mut wait = cluster.spawn(line);
            wait.wait_for("held Running");
            wait.signal(Signal::SIGINT);
            wait.finish().fails().says("the run goes on").says("windlass logs app -f -n eu")
        });
        cluster.trace.wait_for("started");
        assert_eq!(cluster.describe("app -n eu").state_of("held"), "Running");
        let cancel = waits[0].stderr.split_once("Cancel it:").unwrap().1;
        cluster.shell(cancel).succeeds();
        assert_eq!(cluster.settled("app -n eu").run()["state"], "Cancelled");
        assert_eq!(cluster.trace.take(), ["started", "finally"]);
    }
}

#[test]
fn ctrl_c_on_a_terminal_ends_a_wait_by_that_signal_so_that_a_loop_stops_too() {
    let cluster = Cluster::start();
    cluster.apply(&resource("app", HELD));
    let script = r#"
        { until grep -qs held screen; do sleep 0.05; done; printf '\003'; } |
        WINDLASS="$0" script -qefc 'exec "$WINDLASS" wait app' screen"#;
    cluster.shell(script).exits(130).says("the run goes on");
}
