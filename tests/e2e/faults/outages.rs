//! A scheduler that dies, freezes or cannot be reached.

use serde_json::json;
use tonic::Code;
use windlass_proto::v1::{ApplyRequest, TriggerRequest};
use windlass_tests::{Cluster, Signal, block_on, resource};

use super::{
    READY, SHORT_LEASE, exec, numbered::Account, one_runner, one_runner_behind_a_proxy, outcomes,
    proxy::Flow, repeatable, serial,
};

/// Three tasks meet an outage that outlasts the lease: one runs through it, one ends during it, and
/// one is stopped by its runner, which is how the test knows that the lease is over.
fn sit_out(mut cluster: Cluster, begin: impl Fn(&mut Cluster), end: impl Fn(&mut Cluster)) {
    let long = "record long; seq 1 1000; pass-gate away; seq 1001 2000; record printed
                pass-gate back; seq 2001 3000";
    let short =
        r#"record short; pass-gate away; echo answer=42 > "$WINDLASS_OUTPUT"; record ended"#;
    let lookout = "trap 'record stopped; exit 1' TERM; record lookout; pass-gate back";
    cluster.apply(&serial("long", &[exec("work", long)]));
    cluster.apply(&serial("short", &[exec("work", short), exec("next", "record next")]));
    cluster.apply(&serial("lookout", &[repeatable("work", lookout)]));
    let mut follower = cluster.spawn("logs long work -f");
    follower.wait_for("1000");
    cluster.trace.wait_for("short");
    cluster.trace.wait_for("lookout");

    begin(&mut cluster);
    cluster.sandbox.open("away");
    for line in ["printed", "ended", "stopped"] {
        cluster.trace.wait_for(line);
    }
    end(&mut cluster);
    cluster.trace.wait_for("next");
    cluster.sandbox.open("back");

    for name in ["long", "short"] {
        let status = cluster.settled(name);
        assert_eq!(status.ready(), READY, "{status}");
        assert_eq!(outcomes(&status, "work"), ["Succeeded"]);
        assert_eq!(cluster.trace.count(name), 1);
    }
    assert_eq!(cluster.describe("short").outputs()["answer"], "42");
    assert_eq!(cluster.settled("lookout").ready(), READY);
    for log in [follower.finish().succeeds(), cluster.run("logs long work")] {
        assert_eq!(Account::of(log.lines(), Some(3000)), Account::whole(3000));
    }
}

#[test]
fn a_scheduler_that_is_down_for_longer_than_the_lease_costs_nothing() {
    sit_out(
        one_runner(&SHORT_LEASE),
        |cluster| cluster.scheduler.kill(),
        |cluster| cluster.scheduler.restart(),
    );
}

#[test]
fn a_scheduler_that_is_frozen_for_longer_than_the_lease_costs_nothing() {
    sit_out(
        one_runner(&SHORT_LEASE),
        |cluster| cluster.scheduler.signal(Signal::SIGSTOP),
        |cluster| cluster.scheduler.signal(Signal::SIGCONT),
    );
}

#[test]
fn what_is_sent_again_for_want_of_an_answer_counts_once() {
    let (cluster, link) = one_runner_behind_a_proxy(&SHORT_LEASE);
    let reconnect = |_: &mut Cluster| {
        link.set(Flow::Cut);
        link.set(Flow::Open);
    };
    sit_out(cluster, |_| link.set(Flow::OneWay), reconnect);
}

#[test]
fn an_assignment_that_never_arrived_is_sent_again_under_its_id() {
    let (mut cluster, link) = one_runner_behind_a_proxy(&[]);
    link.set(Flow::Stalled);
    cluster.apply(&serial("app", &[exec("work", "record $WINDLASS_ATTEMPT_ID")]));
    let given = cluster.until_task("app", "work", "Running");
    cluster.scheduler.restart();
    link.set(Flow::Cut);
    link.set(Flow::Open);

    assert_eq!(cluster.settled("app").ready(), READY);
    let id = given.task("work")["attempts"][0]["id"].as_str().unwrap();
    assert_eq!(cluster.trace.lines(), [id]);
}

#[test]
fn a_result_outlives_both_the_scheduler_and_its_runner() {
    let mut cluster = one_runner(&[]);
    let script = "record start; pass-gate go; seq 1 500";
    cluster.apply(&serial("app", &[exec("work", script)]));
    cluster.trace.wait_for("start");
    cluster.scheduler.kill();
    cluster.sandbox.open("go");
    cluster.runner("a").terminate().succeeds();

    cluster.scheduler.restart();
    cluster.runner("a").restart();
    assert_eq!(cluster.settled("app").ready(), READY);
    assert_eq!(cluster.trace.lines(), ["start"]);
    let log = cluster.run("logs app work -f");
    assert_eq!(Account::of(log.lines(), Some(500)), Account::whole(500));
}

#[test]
fn a_request_id_takes_effect_once_across_a_restart() {
    let mut cluster = one_runner(&[]);
    let version = |version: u32| {
        let spec = json!({
            "params": {"version": version},
            "tasks": [exec("work", "true"), exec("dump", "record dump")],
            "plans": {"deploy": {"tasks": ["work"]}, "backup": {"tasks": ["dump"]}},
        });
        resource("app", &spec.to_string())
    };
    let apply = |cluster: &Cluster, manifest| {
        let request =
            ApplyRequest { manifest, request_id: "apply-1".into(), ..ApplyRequest::default() };
        let answer = block_on(cluster.scheduler.api().resources().apply(request));
        answer.map(|it| it.into_inner()).map_err(|it| it.code())
    };
    let trigger = |cluster: &Cluster| {
        let request = TriggerRequest {
            name: "app".into(),
            plan: "backup".into(),
            request_id: "trigger-1".into(),
            ..TriggerRequest::default()
        };
        let answer = block_on(cluster.scheduler.api().runs().trigger(request));
        answer.unwrap().into_inner()
    };
    let applied = apply(&cluster, version(1)).unwrap();
    cluster.apply_and_wait(&version(2)).succeeds();
    let triggered = trigger(&cluster);
    cluster.scheduler.restart();

    assert_eq!(trigger(&cluster), triggered);
    assert_eq!(apply(&cluster, version(1)), Ok(applied));
    assert_eq!(apply(&cluster, version(3)), Err(Code::InvalidArgument));
    assert_eq!(cluster.settled("app")["spec"]["params"]["version"], 2);
    assert_eq!(cluster.trace.lines(), ["dump"]);
}
