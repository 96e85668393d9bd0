//! The inventory, `lifecycle.started`, drift and deletion.

use serde_json::json;
use windlass_core::{ThingState::*, *};

use crate::{requests::*, rig::*};

fn managed(name: &str) -> String {
    format!(
        "{{name: {name}, kind: Managed, spec: {{create: c, observe: o, update: u, start: s, stop: s, destroy: d}}}}"
    )
}

fn see(rig: &mut Rig, task: &str, state: ThingState, differences: &[&str]) -> Assignment {
    let differences = differences.iter().map(ToString::to_string).collect();
    let mut ending = done(json!({"id": 7}));
    if let Ending::Done { observation, .. } = &mut ending {
        *observation = Some(Observation {
            state: Some(state),
            detail: "so it says".into(),
            differences,
        });
    }
    rig.end(task, ending)
}

fn made(rest: &str) -> (Rig, String) {
    let text = resource("r", &format!("tasks: [{}], {rest}", managed("m")));
    let mut rig = Rig::new();
    rig.apply(&text);
    see(&mut rig, "m", Running, &[]);
    (rig, text)
}

fn delete(orphan: bool) -> Action {
    Action::Delete {
        name: name("r"),
        etag: None,
        orphan,
    }
}

#[test]
fn started_false_stops_after_the_run_and_again_at_an_apply_that_finds_it_running() {
    let (mut rig, text) =
        made("lifecycle: {started: false}, healthChecks: [{name: c, address: 'h:1', type: tcp}]");
    see(&mut rig, "m:stop", Stopped, &[]);
    assert!(
        rig.ready() == "True Stopped"
            && !rig
                .told
                .iter()
                .any(|told| matches!(told, Effect::StartCheck(_)))
    );

    rig.apply(&text);
    assert_eq!(rig.get("r").status().activity, Activity::Working);
    see(&mut rig, "m:observe", Stopped, &[]);
    assert_eq!(
        (rig.run().header.number, rig.get("r").status().activity),
        (RunNumber(1), Activity::Settled)
    );

    rig.apply(&text);
    see(&mut rig, "m:observe", Running, &[]);
    assert_eq!(see(&mut rig, "m:stop", Stopped, &[]).known_outputs["id"], 7);
    assert_eq!(
        (rig.ready().as_str(), rig.run().header.cause),
        ("True Stopped", Cause::Lifecycle)
    );
}

#[test]
fn it_is_stopped_after_a_failed_run_too() {
    let mut rig = Rig::with(&format!(
        "lifecycle: {{started: false}}, tasks: [{}, {{name: a, kind: Dummy}}, {}]",
        managed("m"),
        managed("n")
    ));
    see(&mut rig, "m", Running, &[]);
    rig.end("a", failed(true));
    assert_eq!(
        (rig.drain().as_str(), rig.ready().as_str()),
        ("m:stop", "False TaskFailed")
    );
}

#[test]
fn in_error_it_is_neither_started_nor_stopped_until_that_has_passed() {
    let (mut rig, text) = made("lifecycle: {started: true}");
    see(&mut rig, "m:start", Running, &[]);
    rig.apply(&text);
    see(&mut rig, "m:observe", Error, &[]);
    assert!(
        rig.busy().is_empty()
            && rig.ready() == "False LifecycleFailed"
            && rig.message().contains("so it says")
    );
    rig.pass(600);
    see(&mut rig, "m:observe", Running, &[]);
    assert_eq!(rig.ready(), "True AppliedSucceed");
}

#[test]
fn a_plan_that_needs_things_running_starts_them_first() {
    let (mut rig, _) = made(
        "lifecycle: {started: false}, plans: {backup: {needsRunning: true, prehook: [{name: b, kind: Dummy}]}}",
    );
    see(&mut rig, "m:stop", Stopped, &[]);
    rig.ask(trigger("r", "backup", "")).unwrap();
    assert_eq!(rig.drain(), "m:start b m:stop");
}

#[test]
fn drift_is_reported_and_sync_corrects_only_what_differs() {
    let (mut rig, _) = made("plans: {deploy: {tasks: [m], posthook: [{name: p, kind: Dummy}]}}");
    rig.drain();
    rig.pass(600);
    see(&mut rig, "m:observe", Running, &["size: 2, not 1"]);
    assert_eq!(
        (
            rig.busy().as_str(),
            rig.condition("r", ConditionType::Drifted).as_str()
        ),
        ("", "True DriftDetected")
    );
    rig.ask(Action::Sync(name("r"))).unwrap();
    see(&mut rig, "m:observe", Running, &["size: 2, not 1"]);
    see(&mut rig, "m", Running, &[]);
    assert_eq!(
        (
            rig.busy().as_str(),
            rig.condition("r", ConditionType::Drifted).as_str()
        ),
        ("", "False InSync")
    );
}

#[test]
fn corrections_that_do_not_last_back_off() {
    let (mut rig, _) = made("drift: correct, interval: 1s");
    let mut corrected = Vec::new();
    for second in 1..=20 {
        rig.pass(1);
        see(&mut rig, "m:observe", Running, &["size"]);
        if rig.busy() == "m" {
            see(&mut rig, "m", Running, &[]);
            corrected.push(second);
        }
    }
    assert_eq!(corrected, [1, 6, 16]);
}

#[test]
fn a_run_waits_for_a_look_to_end() {
    let (mut rig, text) = made("params: {v: 1}");
    rig.pass(600);
    rig.apply(&text.replace("v: 1", "v: 2"));
    assert_eq!(rig.busy(), "m:observe");
    rig.end("m:observe", Ending::Cancelled);
    assert_eq!(rig.busy(), "m");
}

#[test]
fn an_owned_task_is_renamed_or_removed_only_on_purpose() {
    let (mut rig, text) = made("");
    assert!(
        rig.refusal(apply(&text.replace("name: m,", "name: n,"), false))
            .contains("previousName: m")
    );
    rig.apply(&text.replace("name: m,", "name: n, previousName: m,"));
    assert_eq!(see(&mut rig, "n", Running, &[]).known_outputs["id"], 7);
    rig.apply(&resource("r", "removed: {n: destroy}"));
    assert_eq!(rig.drain(), "n:destroy");
    assert!(rig.get("r").inventory().is_empty() && rig.get("r").outputs().is_empty());
}

#[test]
fn a_thing_with_no_update_script_cannot_be_edited() {
    let text = resource(
        "r",
        "tasks: [{name: m, kind: Managed, spec: {create: c, observe: o}}]",
    );
    let mut rig = Rig::new();
    rig.apply(&text);
    see(&mut rig, "m", Running, &[]);
    assert!(
        rig.refusal(apply(&text.replace("create: c", "create: c2"), false))
            .contains("no `update` script")
    );
}

#[test]
fn deletion_destroys_newest_first_inside_cleanup_and_a_retry_resumes_it() {
    let hooks =
        "cleanup: {prehook: [{name: pre, kind: Dummy}], posthook: [{name: post, kind: Dummy}]}";
    let mut rig = Rig::with(&format!(
        "lifecycle: {{started: true}}, tasks: [{}, {}], plans: {{{hooks}}}",
        managed("m"),
        managed("n")
    ));
    see(&mut rig, "m", Running, &[]);
    rig.ask(delete(false)).unwrap();
    rig.end("n", Ending::Cancelled);
    rig.finish("pre n:destroy");
    rig.end("m:destroy", failed(true));
    assert_eq!(
        (rig.ready().as_str(), rig.get("r").status().activity),
        ("False DeleteFailed", Activity::Settled)
    );
    rig.retry(Retry::default());
    assert_eq!(rig.drain(), "m:destroy post");
    assert!(rig.fleet.resource(&name("r")).is_err());
}

#[test]
fn orphaning_needs_no_runner_and_prevent_destroy_refuses() {
    let (mut rig, text) = made("lifecycle: {preventDestroy: true}");
    assert!(rig.refusal(delete(false)).contains("preventDestroy"));
    rig.apply(&text.replace("true", "false"));
    rig.report(Report::Disconnected);
    assert_eq!(rig.ask(delete(true)), Ok(Reply::Deleted { gone: true }));
}

#[test]
fn a_resource_that_never_ran_goes_at_once() {
    let mut rig = Rig::with(&format!(
        "runnerSelector: {{zone: eu}}, tasks: [{}], plans: {{cleanup: {{prehook: [{{name: c, kind: Dummy}}]}}}}",
        managed("m")
    ));
    assert_eq!(rig.ask(delete(false)), Ok(Reply::Deleted { gone: true }));
}

#[test]
fn a_secret_that_the_inventory_needs_cannot_be_deleted() {
    let mut rig = Rig::new();
    rig.apply("{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: v}}");
    rig.apply(&resource("r", "tasks: [{name: m, kind: Managed, spec: {create: c, observe: o, destroy: d, env: {K: '{{ secrets.s.k }}'}}}]"));
    assert!(
        rig.refusal(Action::DeleteSecret(name("s")))
            .contains("default/r")
    );
}
