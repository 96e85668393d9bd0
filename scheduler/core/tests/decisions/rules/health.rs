//! Checks and conditions.

use serde_json::json;
use windlass_core::*;

use crate::{requests::*, rig::*};

fn spec(check: &str) -> String {
    format!(
        "{}, healthChecks: [{{name: c, type: tcp, address: 'h:{{{{ outputs.port }}}}', {check}}}]",
        tasks("a")
    )
}

fn checking(check: &str) -> (Rig, JobId) {
    let mut rig = Rig::with(&spec(check));
    rig.output("a", json!({"port": 80}));
    let job = started(&mut rig);
    (rig, job)
}

fn started(rig: &mut Rig) -> JobId {
    let order = rig.told.drain(..).find_map(|effect| match effect {
        Effect::StartCheck(order) => Some(order),
        _ => None,
    });
    assert_eq!(order.as_ref().unwrap().spec["address"], "h:80");
    order.unwrap().job
}

fn find(rig: &mut Rig, job: JobId, passing: bool) -> String {
    rig.report(Report::Check { job, passing: Some(passing), message: String::new() });
    rig.ready()
}

#[test]
fn a_check_fails_at_its_time_out_and_recovers_by_itself() {
    let (mut rig, job) = checking("timeout: 20s");
    assert_eq!(find(&mut rig, job, false), "Unknown AppliedSucceed");
    assert_eq!(rig.condition("r", ConditionType::HealthCheck), "Unknown HealthChecking");
    rig.pass(20);
    assert_eq!(rig.ready(), "False HealthCheckFailed");
    assert_eq!(find(&mut rig, job, true), "True HealthCheckSucceed");
    assert_eq!(find(&mut rig, job, false), "True HealthCheckSucceed");
    assert_eq!(rig.busy(), "");
}

#[test]
fn a_continuous_check_can_fall_and_is_unknown_without_a_runner() {
    let (mut rig, job) = checking("continuous: true");
    find(&mut rig, job, true);
    assert_eq!(find(&mut rig, job, false), "False HealthCheckFailed");
    find(&mut rig, job, true);
    rig.report(Report::Disconnected);
    assert_eq!(rig.ready(), "Unknown AppliedSucceed");
    rig.hello();
    let job = started(&mut rig);
    assert_eq!(find(&mut rig, job, true), "True HealthCheckSucceed");
}

#[test]
fn a_restart_does_not_shake_a_verdict() {
    let (mut rig, job) = checking("continuous: true");
    find(&mut rig, job, true);
    let before = rig.get("r").status().clone();
    rig.restart();
    rig.hello();
    started(&mut rig);
    assert_eq!(rig.get("r").status(), &before);
}

#[test]
fn a_result_counts_only_for_the_run_and_the_definition_that_it_followed() {
    let (mut rig, old) = checking("timeout: 20s");
    rig.apply(&resource("r", &spec("timeout: 30s")));
    let edited = started(&mut rig);
    assert_eq!(
        (find(&mut rig, old, true).as_str(), rig.busy().as_str()),
        ("Unknown AppliedSucceed", "")
    );
    rig.ask(annotate("r", "windlass/retry", "1")).unwrap();
    rig.output("a", json!({"port": 80}));
    assert_eq!(find(&mut rig, edited, true), "Unknown AppliedSucceed");
}

#[test]
fn a_check_that_cannot_be_rendered_fails_at_once_and_says_why() {
    let mut rig = Rig::with(&spec(""));
    rig.drain();
    assert!(
        rig.ready() == "False HealthCheckFailed" && rig.message().contains("port"),
        "{}",
        rig.message()
    );
}
