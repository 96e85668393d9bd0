//! Schedules, windows and freezes. A rig begins at one second past midnight.

use windlass_core::*;

use crate::{requests::*, rig::*};

const HOUR: u64 = 3600;
const NOON: &str = "windows: [{cron: '0 12 * * *', duration: 1h}]";

fn spec(version: u32, more: &str) -> String {
    resource("r", &format!("{}, {more}", versioned("app", version)))
}

#[test]
fn a_schedule_never_overlaps_catches_up_once_and_tells_of_a_failure() {
    let plan =
        "{schedule: {cron: '0 * * * *'}, tasks: [{name: dump, kind: Exec, spec: {command: d}}]}";
    let mut rig = Rig::new();
    rig.apply(&spec(1, &format!("plans: {{backup: {plan}}}")));
    rig.ship("app");
    rig.pass(HOUR - 2);
    assert_eq!(rig.busy(), "");
    rig.pass(1);
    rig.pass(3 * HOUR);
    assert_eq!((rig.busy().as_str(), rig.run().header.cause), ("dump", Cause::Schedule));
    assert_eq!(rig.drain(), "dump dump");
    rig.now = Time(rig.now.0 + 50 * HOUR * 1_000_000);
    rig.restart();
    rig.hello();
    rig.end("dump", failed(true));
    assert_eq!((rig.busy().as_str(), rig.ready().as_str()), ("", "True AppliedSucceed"));
    assert_eq!(rig.condition("r", ConditionType::TriggerFailed), "True TaskFailed");
}

#[test]
fn a_change_starts_only_in_a_window_and_then_finishes() {
    let mut rig = Rig::with(&format!("{NOON}, {}", tasks("a b")));
    assert_eq!(rig.ready(), "Unknown WaitingForWindow");
    assert!(rig.message().contains("1970-01-01T12:00:00Z"));
    rig.pass(12 * HOUR);
    rig.pass(2 * HOUR);
    assert_eq!(rig.drain(), "a b");
}

#[test]
fn a_run_that_has_waited_for_approval_checks_again_and_an_override_passes_once() {
    let gated = |it| {
        spec(
            it,
            &format!("{NOON}, plans: {{deploy: {{prehook: [{{name: ask, kind: Approval}}]}}}}"),
        )
    };
    let approve = Action::Answer(name("r"), Answer { granted: true, ..Answer::default() });
    let mut rig = Rig::new();
    rig.pass(12 * HOUR);
    rig.apply(&gated(1));
    rig.pass(2 * HOUR);
    rig.ask(approve).unwrap();
    assert_eq!((rig.busy().as_str(), rig.ready().as_str()), ("", "Unknown WaitingForWindow"));
    rig.ask(Action::Override(name("r"), "urgent".into())).unwrap();
    assert_eq!(rig.ship("app"), 1);
    rig.ask(Action::Override(name("r"), "for nothing".into())).unwrap();
    rig.apply(&gated(2));
    assert_eq!(rig.ready(), "Unknown WaitingForWindow");
}

#[test]
fn a_freeze_holds_later_resources_that_match_and_their_deletion_until_it_ends() {
    let mut rig = Rig::new();
    rig.ask(freeze("tier=web", Some(Time(2 * HOUR * 1_000_000)))).unwrap();
    rig.apply(&resource("free", &tasks("free")));
    rig.apply(&resource("r, labels: {tier: web}", &tasks("app")));
    rig.restart();
    rig.hello();
    assert_eq!((rig.drain().as_str(), rig.ready().as_str()), ("free", "Unknown Frozen"));
    assert_eq!(rig.get("r").status().activity, Activity::Blocked);
    rig.pass(2 * HOUR);
    assert_eq!(rig.drain(), "app");
    let Ok(Reply::Frozen(id)) = rig.ask(freeze("", None)) else { panic!("no freeze") };
    let deleted = rig.ask(Action::Delete { name: name("r"), etag: None, orphan: true });
    assert_eq!(deleted, Ok(Reply::Deleted { gone: false }));
    assert!(rig.message().contains("holidays"));
    rig.ask(Action::Unfreeze { id, of_anyone: false }).unwrap();
    assert!(rig.fleet.resource(&name("r")).is_err());
}

#[test]
fn a_freeze_holds_a_trigger_that_deploys() {
    let mut rig = Rig::with(&format!(
        "{}, plans: {{deploy: {{tasks: [app]}}, again: {{tasks: [app]}}}}",
        tasks("app")
    ));
    rig.drain();
    rig.ask(freeze("", None)).unwrap();
    rig.ask(trigger("r", "again", "")).unwrap();
    assert_eq!((rig.busy().as_str(), rig.get("r").status().activity), ("", Activity::Blocked));
    rig.ask(Action::Override(name("r"), "urgent".into())).unwrap();
    assert_eq!(rig.drain(), "app");
}

#[test]
fn a_plan_that_is_always_due_starves_no_other() {
    let plan = |it| {
        let task = format!("{{name: {it}, kind: Exec, spec: {{command: d}}}}");
        format!("{it}: {{schedule: {{cron: '0 * * * *'}}, tasks: [{task}]}}")
    };
    let mut rig = Rig::new();
    rig.apply(&spec(1, &format!("plans: {{{}, {}}}", plan("a"), plan("b"))));
    rig.ship("app");
    for task in ["a", "b", "a"] {
        rig.pass(2 * HOUR);
        rig.finish(task);
    }
    assert_eq!(rig.busy(), "b");
}

#[test]
fn an_apply_cannot_take_a_resource_out_of_a_freeze() {
    let mut rig = Rig::new();
    rig.apply(&resource("r, labels: {tier: web}", &tasks("app")));
    rig.drain();
    rig.ask(freeze("tier=web", None)).unwrap();
    assert!(rig.refusal(apply(&spec(2, ""), false)).contains("holidays"));
}

#[test]
fn an_override_that_is_not_used_lapses() {
    let mut rig = Rig::new();
    rig.ask(freeze("", None)).unwrap();
    rig.apply(&spec(1, ""));
    rig.ask(Action::Suspend(name("r"))).unwrap();
    rig.ask(Action::Override(name("r"), "urgent".into())).unwrap();
    rig.pass(HOUR);
    rig.ask(Action::Resume(name("r"))).unwrap();
    assert_eq!(rig.ready(), "Unknown Frozen");
}

#[test]
fn a_freeze_holds_a_run_that_still_waits_for_a_slot() {
    let mut rig = Rig::new();
    let names = Vec::from_iter((0..100).map(|it| format!("t{it}")));
    let plan = format!("plans: {{deploy: {{strategy: parallel, tasks: [{}]}}}}", names.join(", "));
    rig.apply(&resource("busy", &format!("{}, {plan}", tasks(&names.join(" ")))));
    rig.apply(&spec(1, ""));
    assert!(!rig.busy().contains("app"));
    rig.ask(freeze("", None)).unwrap();
    assert!(!rig.drain().contains("app"));
    assert_eq!(rig.ready(), "Unknown Frozen");
}

#[test]
fn a_schedule_runs_what_is_deployed_while_a_change_is_held() {
    let task = "{name: dump, kind: Exec, spec: {command: 'dump {{ params.v }}'}}";
    let plans = format!("plans: {{backup: {{schedule: {{cron: '0 * * * *'}}, tasks: [{task}]}}}}");
    let mut rig = Rig::new();
    rig.apply(&spec(1, &plans));
    rig.ship("app");
    rig.ask(freeze("", None)).unwrap();
    rig.apply(&spec(2, &plans));
    rig.pass(HOUR);
    rig.restart();
    rig.hello();
    assert_eq!((rig.ship("dump"), rig.ready().as_str()), (1, "Unknown Frozen"));
    rig.ask(Action::Override(name("r"), "urgent".into())).unwrap();
    assert_eq!((rig.ship("app"), rig.ready().as_str()), (2, "True AppliedSucceed"));
    rig.pass(HOUR);
    assert_eq!(rig.ship("dump"), 2);
}
