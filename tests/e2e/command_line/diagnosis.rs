//! How `describe` ends, for each way of not being Ready.

use windlass_tests::{Cli, ClosedPort, Cluster, RunnerSetup, resource};

const BROKEN: &str = "{name: t, kind: Exec, spec: {script: echo out of disk; is-open mended}}";
const FINE: &str = "{name: fine, kind: Dummy}";

/// A user whose commands need both `-n` and `--context`.
struct User(Cli);

impl User {
    fn of(cluster: &Cluster) -> Self {
        let cli = cluster.sandbox.cli();
        let add = format!("context add prod --server {} --token-stdin", cluster.scheduler.url());
        cli.feed(&add, cluster.scheduler.admin_token()).succeeds();
        Self(cli)
    }

    /// Asserts that the last section holds `told`, and ends with `next`.
    #[track_caller]
    fn is_told(&self, name: &str, told: &[&str], next: &[&str]) {
        let output = self.0.run(&format!("describe {name} -n eu --context prod")).succeeds();
        let ending = output.stdout.rsplit("\n\n").next().unwrap();
        let (account, commands) = ending.split_once("Next:\n").expect(ending);
        assert!(told.iter().all(|it| account.contains(it)), "{output}");
        let next: Vec<_> = next.iter().map(|it| format!("windlass {it} --context prod")).collect();
        assert_eq!(commands.lines().map(str::trim).collect::<Vec<_>>(), next, "{output}");
    }

    #[track_caller]
    fn gives(&self, command: &str) {
        self.0.shell(&format!("windlass {command} --context prod")).succeeds();
    }
}

fn apply(cluster: &Cluster, name: &str, spec: &str) {
    cluster.apply(&resource(&format!("{name}, namespace: eu"), &format!("{{{spec}}}")));
}

#[test]
fn a_failure_ends_with_its_cause_its_log_and_commands_that_work() {
    let cluster = Cluster::start();
    let user = User::of(&cluster);
    let beside = |plans: &str| format!("tasks: [{FINE}], plans: {{{plans}}}");
    let resources = [
        ("task", beside(&format!("deploy: {{tasks: [{BROKEN}]}}, other: {{tasks: [fine]}}"))),
        ("pre", beside(&format!("deploy: {{prehook: [{BROKEN}], tasks: [fine]}}"))),
        ("post", beside(&format!("deploy: {{posthook: [{BROKEN}], tasks: [fine]}}"))),
    ];
    let told = ["Cause:", "Exit code:  1", "| out of disk"];
    for (name, spec) in &resources {
        apply(&cluster, name, spec);
        cluster.run(&format!("wait {name} -n eu")).fails();
        let next = [format!("logs {name} t -n eu"), format!("retry {name} -n eu")];
        user.is_told(name, &told, &[&next[0], &next[1]]);
    }

    user.gives("trigger task other -n eu --wait");
    let of_task = ["logs task t --run 1 -n eu", "retry task -n eu"];
    user.is_told("task", &told, &of_task);
    user.gives(of_task[0]);

    apply(&cluster, "above", &format!("dependsOn: [task], tasks: [{FINE}]"));
    apply(&cluster, "top", &format!("dependsOn: [above], tasks: [{FINE}]"));
    cluster.run("wait top -n eu").fails().says("windlass describe top -n eu");
    user.is_told("top", &told, &of_task);

    apply(
        &cluster,
        "gone",
        &beside(&format!("deploy: {{tasks: [fine]}}, cleanup: {{tasks: [{BROKEN}]}}")),
    );
    user.gives("wait gone -n eu");
    cluster.run("delete gone -n eu --wait").fails().says("DeleteFailed");
    let next = ["logs gone t -n eu", "retry gone -n eu", "delete gone --orphan -n eu"];
    user.is_told("gone", &told, &next);

    cluster.sandbox.open("mended");
    user.gives(of_task[1]);
    user.gives("wait top -n eu");
    cluster.run("describe top -n eu").succeeds().never_says("Next:");
}

#[test]
fn what_waits_says_for_what_and_how_to_move_it() {
    let cluster = Cluster::start();
    let user = User::of(&cluster);

    let port = ClosedPort::reserve();
    let check = format!("{{name: db, type: tcp, address: '{}', timeout: 100ms}}", port.address());
    apply(&cluster, "sick", &format!("tasks: [{FINE}], healthChecks: [{check}]"));
    cluster.run("wait sick -n eu").fails();
    user.is_told(
        "sick",
        &["db", "refused"],
        &["get sick -w -n eu", "retry sick --from phases -n eu"],
    );
    user.gives("retry sick --from phases -n eu");

    apply(&cluster, "far", &format!("runnerSelector: {{zone: moon}}, tasks: [{FINE}]"));
    cluster.until("far -n eu", |it| it.run()["state"] == "Waiting");
    user.is_told("far", &["no runner matches", "zone=moon"], &["runners", "cancel far -n eu"]);

    apply(
        &cluster,
        "again",
        "tasks: [{name: t, kind: Exec, retry: {attempts: 2, backoff: 1h, maxBackoff: 1h}, spec: {script: echo busy; false}}]",
    );
    cluster.until_task("again -n eu", "t", "Retrying");
    user.is_told("again", &["| busy"], &["logs again t -n eu", "cancel again -n eu"]);

    apply(&cluster, "ask", "tasks: [{name: t, kind: Approval, spec: {message: 'Go on?'}}]");
    let status = cluster.until_task("ask -n eu", "t", "Waiting");
    let digest = status.task("t")["approvalDigest"].as_str().unwrap();
    let next = ["approve", "reject"].map(|it| format!("{it} ask --task t --digest {digest} -n eu"));
    user.is_told("ask", &["Go on?"], &[&next[0], &next[1]]);
    user.gives(&next[0]);

    let gate = format!("{{type: tcp, address: '{}', interval: 1h}}", port.address());
    apply(&cluster, "gate", &format!("tasks: [{{name: t, kind: Probe, spec: {gate}}}]"));
    cluster.until_task("gate -n eu", "t", "Waiting");
    user.is_told("gate", &["refused"], &["logs gate t -n eu", "cancel gate -n eu"]);

    let url = format!("file://{}", cluster.sandbox.path("absent.git").display());
    apply(&cluster, "git", &format!("source: {{git: {{url: '{url}'}}}}, tasks: [{FINE}]"));
    cluster.run("wait git -n eu").fails();
    user.is_told("git", &["absent.git"], &["retry git -n eu"]);
    user.gives("retry git -n eu");

    apply(&cluster, "orphan", &format!("dependsOn: [absent], tasks: [{FINE}]"));
    user.is_told("orphan", &["`absent` does not exist"], &["get -n eu"]);

    let group = "concurrency: {group: web, limit: 1, haltAfterFailures: 1}";
    apply(&cluster, "first", &format!("{group}, tasks: [{BROKEN}]"));
    cluster.run("wait first -n eu").fails();
    apply(&cluster, "second", &format!("{group}, tasks: [{FINE}]"));
    user.is_told(
        "second",
        &["halted"],
        &["describe first -n eu", "get -n eu --condition Ready=False", "resume --group web"],
    );
    user.gives("resume --group web");
    user.gives("wait second -n eu");

    user.gives("suspend second -n eu");
    apply(&cluster, "second", "tasks: [{name: new, kind: Dummy}]");
    user.is_told("second", &["suspended"], &["resume second -n eu"]);
}

#[test]
fn a_lost_task_ends_with_its_log_and_the_two_ways_to_give_it_up() {
    let mut cluster = Cluster::with(&[], [RunnerSetup::named("a")]);
    let user = User::of(&cluster);
    apply(
        &cluster,
        "db",
        "tasks: [{name: t, kind: Exec, spec: {script: echo half way; pass-gate go}}]",
    );
    cluster.spawn("logs db -n eu -f").wait_for("half way");
    cluster.runner("a").kill();
    cluster.runner("a").restart();
    cluster.until_task("db -n eu", "t", "Lost");
    let next = ["retry db --abandon -n eu", "cancel db --abandon -n eu"];
    user.is_told("db", &["outcome unknown", "| half way"], &next);
    user.gives(next[1]);
}
