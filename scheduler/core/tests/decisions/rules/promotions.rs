//! Taking values from an earlier stage.

use windlass_core::*;

use crate::{requests::*, rig::*};

fn stage(version: u32) -> String {
    resource("stage", &versioned("test", version))
}

fn prod(rule: &str, more: &str) -> String {
    let task = "{name: app, kind: Exec, spec: {command: 'run {{ params.v }}'}}";
    resource(
        "r",
        &format!("promoteFrom: {{name: stage, params: [v], {rule}}}, tasks: [{task}], {more}"),
    )
}

fn promoted(rig: &Rig) -> String {
    rig.condition("r", ConditionType::Promoted)
}

fn ship_to_stage(rig: &mut Rig, version: u32) {
    rig.apply(&stage(version));
    rig.ship("test");
}

/// `r` runs version 1, and version 2 waits for approval.
fn asking() -> Rig {
    let mut rig = Rig::new();
    rig.apply(&prod("approval: manual", ""));
    ship_to_stage(&mut rig, 1);
    rig.ask(promote("r", Verdict::Approve)).unwrap();
    rig.ship("app");
    ship_to_stage(&mut rig, 2);
    assert_eq!(promoted(&rig), "False WaitingForApproval");
    rig
}

#[test]
fn values_are_taken_once_they_have_been_ready_for_long_enough_without_a_break() {
    let mut rig = Rig::new();
    rig.apply(&prod("readyFor: 2h", ""));
    assert_eq!(rig.ready(), "Unknown WaitingForPromotion");
    ship_to_stage(&mut rig, 1);
    rig.pass(7000);
    rig.ask(annotate("stage", "windlass/retry", "1")).unwrap();
    rig.end("test", failed(true));
    rig.ask(Action::Retry(name("stage"), Retry::default())).unwrap();
    rig.ship("test");
    rig.restart();
    rig.hello();
    rig.pass(7199);
    assert_eq!((rig.busy().as_str(), promoted(&rig).as_str()), ("", "False Soaking"));
    rig.pass(1);
    assert_eq!((rig.ship("app"), promoted(&rig).as_str()), (1, "True UpToDate"));
    ship_to_stage(&mut rig, 2);
    rig.ask(promote("r", Verdict::Force)).unwrap();
    assert_eq!(rig.ship("app"), 2);
}

#[test]
fn a_hotfix_goes_at_once_with_the_values_that_were_promoted() {
    let mut rig = asking();
    assert_eq!(rig.apply(&prod("approval: manual", "params: {size: 2, v: 9}")).plans, ["deploy"]);
    assert_eq!((rig.ship("app"), promoted(&rig).as_str()), (1, "False WaitingForApproval"));
}

#[test]
fn an_approval_is_of_one_candidate() {
    let mut rig = asking();
    let (_, digest, _) = rig.fleet.stage_of(rig.get("r")).unwrap().candidate.unwrap();
    ship_to_stage(&mut rig, 3);
    let stale = Answer { granted: true, digest: Some(digest.0), ..Answer::default() };
    assert!(rig.refusal(Action::Answer(name("r"), stale)).contains("v=3"));
    let unseen = Answer { granted: true, ..Answer::default() };
    assert!(rig.ask(Action::Answer(name("r"), unseen.clone())).is_err());
    let (_, digest, _) = rig.fleet.stage_of(rig.get("r")).unwrap().candidate.unwrap();
    rig.ask(Action::Answer(name("r"), Answer { digest: Some(digest.0), ..unseen })).unwrap();
    assert_eq!(rig.ship("app"), 3);
}

#[test]
fn a_rejection_or_a_failure_there_leaves_it_as_it_is_and_ready() {
    let mut rig = asking();
    rig.ask(promote("r", Verdict::Reject)).unwrap();
    assert_eq!(
        (promoted(&rig).as_str(), rig.ready().as_str()),
        ("False Rejected", "True AppliedSucceed")
    );
    ship_to_stage(&mut rig, 3);
    rig.apply(&stage(4));
    rig.end("test", failed(true));
    assert!(rig.refusal(promote("r", Verdict::Approve)).contains("has failed"));
    assert_eq!((rig.busy().as_str(), rig.ready().as_str()), ("", "True AppliedSucceed"));
}

#[test]
fn a_promotion_that_is_rolled_back_is_not_taken_again_and_the_next_one_is() {
    let mut rig = Rig::new();
    rig.apply(&prod("approval: auto", "onFailure: rollback"));
    ship_to_stage(&mut rig, 1);
    rig.ship("app");
    ship_to_stage(&mut rig, 2);
    rig.end("app", failed(true));
    assert_eq!((rig.ship("app"), rig.busy().as_str()), (1, ""));
    rig.apply(&prod("approval: auto", "onFailure: rollback"));
    assert_eq!(rig.ready(), "False RolledBack");
    ship_to_stage(&mut rig, 3);
    assert_eq!((rig.ship("app"), rig.ready().as_str()), (3, "True AppliedSucceed"));
}

#[test]
fn another_namespace_gives_nothing_away_until_it_lists_the_taker() {
    let mut rig = Rig::new();
    rig.apply(&prod("namespace: test", ""));
    let told = |rig: &Rig| rig.get("r").status().conditions.last().unwrap().message.clone();
    let absent = told(&rig);
    let there = |to: &str| {
        resource("stage, namespace: test", &format!("promoteTo: [{to}], {}", versioned("test", 1)))
    };
    rig.apply(&there("default/other"));
    rig.ship("test");
    assert_eq!((told(&rig), rig.busy().as_str()), (absent, ""));
    rig.apply(&there("default/r"));
    assert_eq!(rig.ship("app"), 1);
}

#[test]
fn a_promoted_commit_is_the_one_that_is_fetched() {
    let git = "source: {git: {url: 'file:///r', ref: main}}";
    let commit = "a".repeat(40);
    let mut rig = Rig::new();
    rig.apply(&resource("stage", &format!("{git}, {}", tasks("test"))));
    rig.fetch("stage", Ok(snapshot("files", &commit)));
    rig.finish("test");
    rig.apply(&resource(
        "r",
        &format!("{git}, promoteFrom: {{name: stage, commit: true}}, {}", tasks("app")),
    ));
    let Some(Effect::ResolveSource { order, .. }) = rig.told.last() else {
        panic!("nothing is fetched")
    };
    assert_eq!(order.git.reference.as_ref(), Some(&commit));
    rig.fetch("r", Ok(snapshot("files", &commit)));
    assert_eq!((rig.drain().as_str(), rig.run().header.commit()), ("app", Some(&*commit)));
}

#[test]
fn a_failure_there_withdraws_the_candidate_also_while_a_change_waits_there() {
    let checked = |it| {
        let check = "{name: up, type: tcp, address: 'a:1', continuous: true}";
        resource("stage", &format!("{}, healthChecks: [{check}]", versioned("test", it)))
    };
    let mut rig = Rig::new();
    rig.apply(&prod("approval: manual", ""));
    rig.apply(&checked(1));
    rig.ship("test");
    rig.judge(true);
    rig.ask(Action::Suspend(name("stage"))).unwrap();
    rig.apply(&checked(2));
    assert_eq!(promoted(&rig), "False WaitingForApproval");
    rig.judge(false);
    assert_eq!(promoted(&rig), "False WaitingForStage");
}

#[test]
fn a_hotfix_brings_back_no_values_that_were_rolled_back() {
    let mut rig = Rig::new();
    rig.apply(&prod("", ""));
    for it in [1, 2] {
        ship_to_stage(&mut rig, it);
        rig.ship("app");
    }
    rig.ask(rollback("r", None)).unwrap();
    rig.ship("app");
    rig.apply(&prod("", "params: {replicas: 5}"));
    assert_eq!((rig.ship("app"), rig.busy().as_str()), (1, ""));
    assert_eq!(
        (rig.ready().as_str(), promoted(&rig).as_str()),
        ("True AppliedSucceed", "False Rejected")
    );
    rig.ask(promote("r", Verdict::Approve)).unwrap();
    assert_eq!(rig.ship("app"), 2);
}

#[test]
fn an_override_for_a_hotfix_takes_no_promotion_through_a_freeze() {
    let mut rig = asking();
    rig.ask(freeze("", None)).unwrap();
    rig.ask(promote("r", Verdict::Approve)).unwrap();
    rig.apply(&prod("approval: manual", "params: {replicas: 5}"));
    rig.ask(Action::Override(name("r"), "urgent".into())).unwrap();
    assert_eq!(
        (rig.ship("app"), rig.busy().as_str(), promoted(&rig).as_str()),
        (1, "", "False Frozen")
    );
}

#[test]
fn nothing_is_promoted_while_it_may_yet_be_rolled_back_there() {
    let baking = "onFailure: rollback, bakeTime: 10m, healthChecks: [{name: up, address: 'a:1', continuous: true}]";
    let mut rig = Rig::new();
    rig.apply(&prod("readyFor: 1m", ""));
    rig.apply(&resource("stage", &format!("{}, {baking}", versioned("test", 1))));
    rig.ship("test");
    rig.judge(true);
    rig.pass(599);
    assert_eq!(promoted(&rig), "False Soaking");
    rig.pass(1);
    assert_eq!(rig.ship("app"), 1);
}

#[test]
fn a_generation_does_not_say_which_commit_is_approved() {
    let git = "source: {git: {url: 'file:///r', ref: main}}";
    let mut rig = Rig::new();
    rig.apply(&resource("stage", &format!("{git}, {}", tasks("test"))));
    rig.fetch("stage", Ok(snapshot("files", &"a".repeat(40))));
    rig.finish("test");
    let rule = "promoteFrom: {name: stage, commit: true, approval: manual}";
    rig.apply(&resource("r", &format!("{git}, {rule}, {}", tasks("app"))));
    let approve = |commit: Option<&str>| {
        let (generation, commit) = (Some(Generation(1)), commit.map(String::from));
        Action::Promote(name("r"), Promote { generation, commit, ..Promote::default() })
    };
    assert!(rig.refusal(approve(None)).contains("--commit"));
    assert!(rig.refusal(approve(Some("bbbb"))).contains("not the candidate"));
    rig.ask(approve(Some("aaaa"))).unwrap();
}
