//! An object that two tasks have, such as one Terraform state.

use serde_json::json;
use windlass_core::*;

use crate::{requests::*, rig::*};

fn modules(names: &str) -> String {
    let task = |name| format!("{{name: {name}, kind: Terraform, spec: {{path: {name}}} }}");
    format!(
        "source: {{files: {{f: f}} }}, tasks: [{}]",
        Vec::from_iter(names.split(' ').map(task)).join(", ")
    )
}

/// The oldest attempt tells which state it has.
fn identify(rig: &mut Rig, state: &str) {
    let (attempt, identity) = (rig.running[0].id, Some(state.into()));
    rig.report(Report::Checkpoint { attempt, sequence: 1, data: vec![1], outputs: None, identity });
}

fn deploy(rig: &mut Rig, name: &str, task: &str, state: &str) {
    rig.apply(&resource(name, &modules(task)));
    identify(rig, state);
    rig.finish(task);
}

/// `r` and `other` have one state.
fn sharing() -> Rig {
    let mut rig = Rig::new();
    deploy(&mut rig, "r", "old", "state");
    deploy(&mut rig, "other", "new", "state");
    rig
}

fn delete(rig: &mut Rig, resource: &str, orphan: bool) {
    rig.ask(Action::Delete { name: name(resource), etag: None, orphan }).unwrap();
}

fn removing(task: &str, disposal: &str) -> String {
    resource("r", &format!("{}, removed: {{{task}: {disposal}}}", tasks("rest")))
}

fn is_gone(rig: &Rig, resource: &str) -> bool {
    rig.fleet.resource(&name(resource)).is_err()
}

#[test]
fn a_deletion_destroys_nothing_that_another_resource_has_and_can_still_orphan_it() {
    let mut rig = sharing();
    rig.restart();
    rig.hello();
    rig.drain();
    delete(&mut rig, "r", false);
    assert_eq!((&*rig.busy(), rig.get("r").status().activity), ("", Activity::Blocked));
    assert!(rig.message().contains("`new` of default/other"), "{}", rig.message());
    delete(&mut rig, "r", true);
    assert!(is_gone(&rig, "r") && rig.busy().is_empty());
    delete(&mut rig, "other", false);
    assert_eq!(rig.drain(), "new:destroy");
}

#[test]
fn it_goes_on_once_the_other_has_let_go() {
    let ways: [fn(&mut Rig); 4] = [
        |rig| delete(rig, "other", false),
        |rig| delete(rig, "other", true),
        |rig| {
            let spec = format!("{}, removed: {{new: orphan}}", tasks("rest"));
            rig.apply(&resource("other", &spec));
        },
        |rig| {
            rig.apply(&resource("other", &format!("{}, params: {{p: 1}}", modules("new"))));
            identify(rig, "another state");
        },
    ];
    for (number, let_go) in ways.into_iter().enumerate() {
        let mut rig = sharing();
        delete(&mut rig, "r", false);
        assert_eq!(rig.busy(), "");
        let_go(&mut rig);
        assert!(rig.busy().contains("old:destroy"), "way {number}: {}", rig.busy());
    }
}

#[test]
fn a_task_that_has_only_read_the_state_does_not_destroy_it() {
    let mut rig = Rig::new();
    deploy(&mut rig, "other", "old", "state");
    rig.apply(&resource("r", &modules("new")));
    identify(&mut rig, "state");
    rig.end("new", failed(true));
    delete(&mut rig, "r", false);
    assert_eq!((&*rig.busy(), &*rig.ready()), ("", "False Deleting"));
}

#[test]
fn a_drift_check_tells_which_state_a_task_has() {
    let mut rig = Rig::with(&modules("old"));
    rig.finish("old");
    rig.ask(Action::Observe(name("r"))).unwrap();
    let mut ending = done(json!({}));
    if let Ending::Done { observation, .. } = &mut ending {
        *observation = Some(Observation { identity: Some("state".into()), ..Default::default() });
    }
    rig.end("old:observe", ending);
    deploy(&mut rig, "other", "new", "state");
    delete(&mut rig, "r", false);
    assert_eq!(rig.busy(), "");
}

#[test]
fn a_removal_waits_and_the_resource_is_not_ready_meanwhile() {
    let mut rig = sharing();
    rig.apply(&removing("old", "destroy"));
    assert_eq!((&*rig.drain(), &*rig.ready()), ("rest", "Unknown ObjectShared"));
    rig.apply(&removing("old", "orphan"));
    assert!(!rig.drain().contains("destroy"));
    assert_eq!(rig.ready(), "True AppliedSucceed");
}

#[test]
fn so_does_the_retry_of_a_removal() {
    let mut rig = Rig::new();
    deploy(&mut rig, "r", "old", "state");
    rig.apply(&removing("old", "destroy"));
    rig.finish("rest");
    rig.end("old:destroy", failed(true));
    rig.drain();
    deploy(&mut rig, "other", "new", "state");
    rig.retry(Retry::default());
    assert_eq!((&*rig.busy(), &*rig.ready()), ("", "Unknown ObjectShared"));
}

#[test]
fn two_tasks_of_one_resource_may_share_too() {
    let mut rig = Rig::with(&modules("old new"));
    for task in ["old", "new"] {
        identify(&mut rig, "state");
        rig.finish(task);
    }
    rig.apply(&resource("r", &format!("{}, removed: {{old: destroy}}", modules("new"))));
    assert_eq!((&*rig.drain(), &*rig.ready()), ("new", "Unknown ObjectShared"));
    delete(&mut rig, "r", false);
    assert_eq!(rig.drain(), "new:destroy old:destroy");
}

#[test]
fn different_states_hold_nothing_back() {
    let mut rig = Rig::new();
    deploy(&mut rig, "r", "old", "state");
    deploy(&mut rig, "other", "new", "another state");
    delete(&mut rig, "r", false);
    assert_eq!(rig.drain(), "old:destroy");
}

#[test]
fn a_resource_of_another_namespace_holds_it_back_and_is_not_named() {
    let mut rig = Rig::new();
    deploy(&mut rig, "r", "old", "state");
    deploy(&mut rig, "hidden, namespace: team", "new", "state");
    delete(&mut rig, "r", false);
    assert_eq!(rig.busy(), "");
    assert!(!rig.message().contains("hidden"), "{}", rig.message());
}
