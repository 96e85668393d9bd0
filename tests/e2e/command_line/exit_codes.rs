//! `run`, `dev`, and what each way of ending exits with.

use windlass_tests::{ClosedPort, Cluster, Sandbox, resource};

#[test]
fn the_client_finds_a_local_dev_whose_state_outlasts_it() {
    let sandbox = Sandbox::new();
    let cli = sandbox.cli();
    let mut dev =
        cli.env("REGION", "eu").env("WINDLASS_TOKEN", "private").spawn("dev --listen 127.0.0.1:0");
    dev.wait_for("Listening on ");
    let spec =
        "{tasks: [{name: t, kind: Exec, spec: {script: 'record $REGION ${WINDLASS_TOKEN-none}'}}]}";
    cli.apply_and_wait(&resource("app", spec)).succeeds();
    assert_eq!(cli.items("runners").len(), 1);

    dev.terminate().succeeds();
    cli.run("get").fails().says("windlass dev");
    cli.feed("run -f -", resource("app", spec)).succeeds();
    assert_eq!(sandbox.trace().lines(), ["eu none"]);
}

#[test]
fn run_exits_with_the_outcome() {
    let sandbox = Sandbox::new();
    let cli = sandbox.cli();
    let manifest = |script: &str| {
        resource(
            "app",
            &format!("{{tasks: [{{name: t, kind: Exec, spec: {{script: {script}}}}}]}}"),
        )
    };
    cli.feed("run -f -", resource("app", "{taks: []}")).is_refused();
    for _ in 0..2 {
        cli.feed("run -f -", manifest("record bad; echo out of disk; exit 3"))
            .fails()
            .says("out of disk");
    }
    cli.feed("run -f -", manifest("record good; echo all is well")).succeeds().says("all is well");
    assert_eq!(sandbox.trace().lines(), ["bad", "good"]);
}

#[test]
fn what_does_not_exist_is_refused_by_name() {
    let cluster = Cluster::start();
    cluster.apply_and_wait(&resource("app", "{tasks: [{name: t, kind: Dummy}]}")).succeeds();
    let commands = [
        "get",
        "describe",
        "runs",
        "outputs",
        "logs",
        "wait",
        "cancel",
        "retry",
        "suspend",
        "delete --yes",
        "logs app",
        "outputs app",
    ];
    for command in commands {
        cluster.run(&format!("{command} absent")).is_refused().says("absent");
    }
    cluster.run("get --no-such-flag").is_refused();
    for flag in ["-l a=b", "-A"] {
        cluster.run(&format!("apply -f - {flag}")).is_refused().says("--prune");
    }
}

#[test]
fn an_unreachable_scheduler_exits_with_1_and_the_next_address_is_tried() {
    let cluster = Cluster::with(&[], []);
    let closed = ClosedPort::reserve();
    let both = format!("{},{}", closed.address(), cluster.scheduler.url());
    cluster.env("WINDLASS_SERVER", both).run("get").succeeds();
    cluster.env("WINDLASS_SERVER", closed.address()).run("get").fails().says(&closed.address());
}

#[test]
fn diff_exits_with_1_for_nothing_but_differences() {
    let diff = Sandbox::new().cli().feed("diff -f -", resource("app", "{}"));
    diff.is_refused().says("found no scheduler");
}
