//! An object that two tasks have, or may have.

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

/// A state is written as its origins, and then a digit for each resource unless it has only the first.
/// All have the same digest.
fn identity(state: &str) -> Box<ObjectIdentity> {
    let (origin, parts) = state.split_once(':').unwrap_or((state, "1"));
    Box::new(ObjectIdentity {
        origins: origin.split('+').map(String::from).collect(),
        digest: "alike".into(),
        parts: parts.bytes().map(u32::from).collect(),
    })
}

/// The oldest attempt tells which state it has found. Says whether it may go on.
fn identify(rig: &mut Rig, state: Option<&str>) -> bool {
    let (attempt, identity) = (rig.running[0].id, state.map(identity));
    rig.report(Report::Checkpoint { attempt, sequence: 1, data: vec![1], outputs: None, identity });
    let is_stored = rig.told.contains(&Effect::CheckpointStored(attempt, 1));
    assert_eq!(rig.told.contains(&Effect::Cancel(attempt)), !is_stored);
    rig.running.retain(|it| is_stored || it.id != attempt);
    is_stored
}

/// Whether the attempt that destroys the object of `task` may go on. If so, it succeeds.
fn destroys(rig: &mut Rig, task: &str) -> bool {
    let title = format!("{task}:destroy");
    assert!(rig.busy().starts_with(&title), "{}", rig.busy());
    identify(rig, Some("state")).then(|| rig.finish(&title)).is_some()
}

fn deploy(rig: &mut Rig, name: &str, task: &str, state: &str) {
    rig.apply(&resource(name, &modules(task)));
    assert!(identify(rig, Some(state)));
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
    assert!(!destroys(&mut rig, "old"));
    assert_eq!(rig.ready(), "False DeleteFailed");
    assert!(rig.message().contains("`new` of default/other"), "{}", rig.message());
    delete(&mut rig, "r", true);
    assert!(is_gone(&rig, "r") && rig.busy().is_empty());
    delete(&mut rig, "other", false);
    assert!(destroys(&mut rig, "new") && is_gone(&rig, "other"));
}

#[test]
fn once_the_other_has_let_go_it_takes_a_retry() {
    let ways: [fn(&mut Rig); 3] = [
        |rig| delete(rig, "other", true),
        |rig| {
            rig.apply(&resource("other", &format!("{}, removed: {{new: orphan}}", tasks("rest"))));
        },
        |rig| {
            rig.apply(&resource("other", &format!("{}, params: {{p: 1}}", modules("new"))));
            identify(rig, Some("another state"));
        },
    ];
    for (number, let_go) in ways.into_iter().enumerate() {
        let mut rig = sharing();
        delete(&mut rig, "r", false);
        assert!(!destroys(&mut rig, "old"));
        let_go(&mut rig);
        assert!(!rig.drain().contains("destroy"), "way {number}");
        rig.retry(Retry::default());
        assert!(destroys(&mut rig, "old") && is_gone(&rig, "r"), "way {number}");
    }
}

#[test]
fn a_resource_that_is_being_deleted_still_holds_it() {
    let mut rig = Rig::new();
    deploy(&mut rig, "r", "old", "state");
    let plans = "deploy: {tasks: [{name: new, kind: Terraform, spec: {path: new}}]}, \
                 cleanup: {tasks: [{name: backup, kind: Dummy}]}";
    rig.apply(&resource("other", &format!("source: {{files: {{f: f}} }}, plans: {{{plans}}}")));
    identify(&mut rig, Some("state"));
    rig.finish("new");
    delete(&mut rig, "r", false);
    delete(&mut rig, "other", false);
    assert_eq!(rig.busy(), "old:destroy backup");
    assert!(!destroys(&mut rig, "old"));
    rig.finish("backup");
    assert!(!destroys(&mut rig, "new"));
    delete(&mut rig, "other", true);
    rig.retry(Retry::default());
    assert!(destroys(&mut rig, "old"));
}

#[test]
fn a_failed_deletion_can_orphan_that_object_and_destroy_the_rest() {
    let mut rig = Rig::with(&modules("first old"));
    rig.finish("first");
    identify(&mut rig, Some("state"));
    rig.finish("old");
    deploy(&mut rig, "other", "new", "state");
    delete(&mut rig, "r", false);
    assert!(!destroys(&mut rig, "old"));
    rig.apply(&resource("r", &format!("{}, removed: {{old: orphan}}", modules("first"))));
    rig.retry(Retry::default());
    assert_eq!(rig.drain(), "first:destroy");
    assert!(is_gone(&rig, "r"));
}

#[test]
fn it_is_enough_that_the_destroy_itself_finds_the_state_or_that_an_earlier_attempt_has() {
    for (before, now) in [(None, Some("state")), (Some("state"), None)] {
        let mut rig = Rig::new();
        deploy(&mut rig, "other", "new", "state");
        rig.apply(&resource("r", &modules("old")));
        identify(&mut rig, before);
        rig.end("old", failed(true));
        delete(&mut rig, "r", false);
        assert!(!identify(&mut rig, now));
    }
}

#[test]
fn a_drift_check_tells_which_state_a_task_has() {
    let mut rig = Rig::new();
    rig.apply(&resource("other", &modules("new")));
    rig.finish("new");
    rig.ask(Action::Observe(name("other"))).unwrap();
    let mut ending = done(json!({}));
    if let Ending::Done { observation, .. } = &mut ending {
        *observation =
            Some(Observation { identity: Some(identity("state")), ..Default::default() });
    }
    rig.end("new:observe", ending);
    deploy(&mut rig, "r", "old", "state");
    delete(&mut rig, "r", false);
    assert!(!destroys(&mut rig, "old"));
}

#[test]
fn a_removal_fails_until_the_object_is_orphaned() {
    let dropping = |how| resource("r", &format!("{}, removed: {{old: {how}}}", tasks("rest")));
    let mut rig = sharing();
    rig.apply(&dropping("destroy"));
    rig.finish("rest");
    assert!(!destroys(&mut rig, "old"));
    assert_eq!(rig.ready(), "False TaskFailed");
    rig.apply(&dropping("orphan"));
    assert!(!rig.drain().contains("destroy"));
    assert_eq!(rig.ready(), "True AppliedSucceed");
}

#[test]
fn two_tasks_of_one_resource_may_share_too() {
    let mut rig = Rig::with(&modules("old new"));
    for task in ["old", "new"] {
        identify(&mut rig, Some("state"));
        rig.finish(task);
    }
    rig.apply(&resource("r", &format!("{}, removed: {{old: destroy}}", modules("new"))));
    rig.finish("new");
    assert!(!destroys(&mut rig, "old"));
    rig.drain();
    delete(&mut rig, "r", false);
    assert!(destroys(&mut rig, "new") && destroys(&mut rig, "old"));
}

#[test]
fn only_a_related_state_with_a_resource_in_common_holds_it() {
    for (theirs, is_destroyed) in [
        ("another", true),
        ("state:23", true),
        ("state:12", false),
        ("another+alike", false),
        ("another+alike:2", true),
    ] {
        let mut rig = Rig::new();
        deploy(&mut rig, "r", "old", "state");
        deploy(&mut rig, "other", "new", theirs);
        delete(&mut rig, "r", false);
        assert_eq!(destroys(&mut rig, "old"), is_destroyed, "{theirs}");
    }
}

#[test]
fn a_resource_of_another_namespace_holds_it_and_is_not_named() {
    let mut rig = Rig::new();
    deploy(&mut rig, "r", "old", "state");
    deploy(&mut rig, "hidden, namespace: team", "new", "state");
    delete(&mut rig, "r", false);
    assert!(!destroys(&mut rig, "old"));
    assert!(!rig.message().contains("hidden"), "{}", rig.message());
}

#[test]
fn a_resource_that_is_set_aside_holds_it() {
    let mut rig = sharing();
    delete(&mut rig, "r", false);
    let key = Key::Spec(rig.get("other").uid(), Generation(1));
    rig.store.0.get_mut(&key).unwrap().body = b"{".into();
    let (mut fleet, attempt) = (rig.store.load(2, rig.now), rig.running[0].id);
    let (profile, attempts) = (profile("runner", 16, &[]), [attempt].into());
    let found =
        Report::Checkpoint { attempt, sequence: 1, data: vec![1], outputs: None, identity: None };
    for report in [Report::Hello { profile, paused: None, attempts }, found] {
        fleet.report(rig.now, &runner(), report);
    }
    fleet.decide(rig.now);
    rig.fleet = fleet;
    assert_eq!(rig.condition("other", ConditionType::Ready), "False Unreadable");
    assert!(rig.message().contains("a task of default/other"), "{}", rig.message());
}

fn machines(names: &str) -> String {
    let task = |name| {
        format!(
            "{{name: {name}, kind: Managed, spec: {{create: {name}, observe: o, update: u, destroy: d}} }}, "
        )
    };
    format!(
        "tasks: [{}{{name: rest, kind: Dummy}}]",
        String::from_iter(names.split_whitespace().map(task))
    )
}

fn removing(name: &str, kept: &str, task: &str) -> String {
    resource(name, &format!("{}, removed: {{{task}: destroy}}", machines(kept)))
}

fn adopt(rig: &mut Rig, task: &str) {
    converge(rig, task, json!({}), true);
}

fn converge(rig: &mut Rig, task: &str, outputs: serde_json::Value, adopted: bool) {
    let mut ending = done(outputs);
    if let Ending::Done { observation, .. } = &mut ending {
        *observation = Some(Observation { adopted, ..Default::default() });
    }
    rig.end(task, ending);
}

/// The removal of `vm` from `r` stops for this reason, and goes on only after a retry.
fn assert_asks(rig: &mut Rig, why: &str) {
    assert!(!rig.drain().contains("destroy"));
    assert_eq!(rig.ready(), "False TaskFailed");
    assert!(rig.message().contains(why), "{}", rig.message());
    rig.restart();
    rig.hello();
    assert!(!rig.drain().contains("destroy"));
    rig.retry(Retry::default());
    assert!(rig.drain().contains("vm:destroy"));
}

#[test]
fn a_removal_asks_if_another_resource_of_its_apply_has_adopted_an_object() {
    for adopts in [true, false] {
        let mut rig = Rig::with(&machines("vm"));
        rig.drain();
        rig.apply(
            &[removing("r", "", "vm"), resource("other", &machines("server"))].join("\n---\n"),
        );
        if adopts {
            adopt(&mut rig, "server");
            assert_asks(&mut rig, "`server` of default/other");
        } else {
            assert!(rig.drain().contains("vm:destroy"));
        }
    }
}

#[test]
fn an_adoption_of_an_earlier_revision_is_no_reason_to_ask() {
    let mut rig = Rig::with(&machines("vm"));
    rig.apply(&resource("other", &machines("server")));
    adopt(&mut rig, "server");
    rig.drain();
    rig.pass(1);
    let edited = resource("other", &format!("{}, params: {{p: 1}}", machines("server")));
    rig.apply(&[removing("r", "", "vm"), edited].join("\n---\n"));
    adopt(&mut rig, "server");
    assert!(rig.drain().contains("vm:destroy"));
}

#[test]
fn a_removal_asks_if_a_task_of_its_own_resource_has_adopted_an_object() {
    let mut rig = Rig::with(&machines("vm"));
    rig.drain();
    rig.apply(&resource("r", &machines("vm server")));
    rig.finish("vm");
    adopt(&mut rig, "server");
    rig.drain();
    rig.pass(1);
    rig.apply(&removing("r", "server", "vm"));
    adopt(&mut rig, "server");
    assert_asks(&mut rig, "`server` of default/r");
}

#[test]
fn lifting_a_rollback_asks_about_an_object_that_the_rollback_has_adopted() {
    let mut rig = Rig::with(&machines("vm"));
    rig.drain();
    rig.apply(&removing("r", "", "vm"));
    assert!(rig.drain().contains("vm:destroy"));
    rig.ask(rollback("r", None)).unwrap();
    adopt(&mut rig, "vm");
    rig.drain();
    rig.retry(Retry::default());
    assert_asks(&mut rig, "rollback");
}

#[test]
fn a_destroy_that_is_under_way_is_not_cut_off() {
    let mut rig = Rig::new();
    deploy(&mut rig, "r", "old", "state");
    delete(&mut rig, "r", false);
    assert!(identify(&mut rig, Some("state")));
    rig.apply(&resource("other", &modules("new")));
    rig.running.reverse();
    identify(&mut rig, Some("state"));
    rig.finish("new");
    assert!(destroys(&mut rig, "old"));
}

#[test]
fn a_later_removal_is_no_answer_and_a_retry_after_later_runs_is() {
    let mut rig = Rig::with(&machines("spare vm"));
    rig.drain();
    rig.apply(
        &[removing("r", "spare", "vm"), resource("other", &machines("server"))].join("\n---\n"),
    );
    adopt(&mut rig, "server");
    assert!(!rig.drain().contains("destroy"));
    for kept in [
        "removed: {vm: destroy, spare: destroy}",
        "removed: {vm: destroy, spare: destroy}, params: {p: 1}",
    ] {
        rig.apply(&resource("r", &format!("{}, {kept}", machines(""))));
        assert!(!rig.drain().contains("vm:destroy"));
        assert_eq!(rig.ready(), "False TaskFailed");
    }
    rig.retry(Retry::default());
    assert!(rig.drain().contains("vm:destroy"));
    assert_eq!(rig.ready(), "True AppliedSucceed");
}

#[test]
fn an_adoption_still_counts_after_its_run_has_failed_and_been_fixed() {
    let mut rig = Rig::with(&machines("vm"));
    rig.drain();
    rig.apply(&[removing("r", "", "vm"), resource("other", &machines("server"))].join("\n---\n"));
    rig.finish("rest");
    adopt(&mut rig, "server");
    rig.end("rest", failed(true));
    rig.pass(1);
    rig.apply(&resource("other", &format!("{}, params: {{p: 1}}", machines("server"))));
    adopt(&mut rig, "server");
    assert_asks(&mut rig, "`server` of default/other");
}

#[test]
fn a_deletion_is_no_answer_either() {
    let mut rig = Rig::with(&machines("vm"));
    rig.drain();
    rig.apply(&[removing("r", "", "vm"), resource("other", &machines("server"))].join("\n---\n"));
    adopt(&mut rig, "server");
    rig.drain();
    delete(&mut rig, "r", false);
    assert_eq!((&*rig.drain(), &*rig.ready()), ("", "False DeleteFailed"));
    rig.retry(Retry::default());
    assert_eq!(rig.drain(), "vm:destroy");
}

/// A task's `observe`, the parameter that it reads, its output, and whether it adopts its object.
type Machine = (&'static str, &'static str, Option<&'static str>, bool);

fn deploy_machine(rig: &mut Rig, name: &str, (observe, id, output, adopted): Machine) {
    let spec = format!(
        "params: {{id: {id}, unread: {name}}}, tasks: [{{name: vm, kind: Managed, spec: \
         {{create: c, observe: {observe}, update: u, destroy: d, env: {{ID: '{{{{ params.id }}}}'}} }} }}]"
    );
    rig.apply(&resource(name, &spec));
    converge(rig, "vm", output.map_or(json!({}), |it| json!({"id": it})), adopted);
    rig.drain();
    rig.pass(1);
}

#[test]
fn a_deletion_asks_if_a_task_of_any_earlier_apply_seems_to_have_the_object() {
    let own = "o $WINDLASS_RESOURCE";
    let common = "o $WINDLASS_NAMESPACE";
    let cases: [(Machine, Machine, bool); 9] = [
        ((common, "a", None, false), (common, "a", None, true), true),
        (("o", "a", None, false), ("o", "a", None, true), true),
        (("o", "a", None, true), ("o", "a", None, false), true),
        (("o", "a", None, true), ("o", "a", None, true), true),
        (("o", "a", Some("7"), false), ("p", "b", Some("7"), true), true),
        // Each has made its own.
        (("o", "a", Some("7"), false), ("o", "a", Some("7"), false), false),
        (("o", "a", None, false), ("o", "b", None, true), false),
        (("o", "a", Some("7"), true), ("p", "a", Some("8"), true), false),
        ((own, "a", None, true), (own, "a", None, true), false),
    ];
    for (case, restarts) in cases.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (ours, theirs, asks) = case;
        let mut rig = Rig::new();
        deploy_machine(&mut rig, "r", ours);
        deploy_machine(&mut rig, "other", theirs);
        if restarts {
            rig.restart();
            rig.hello();
        }
        delete(&mut rig, "r", false);
        if asks {
            assert_eq!((&*rig.drain(), &*rig.ready()), ("", "False DeleteFailed"), "{case:?}");
            assert!(rig.message().contains("`vm` of default/other"), "{}", rig.message());
            rig.retry(Retry::default());
        }
        assert_eq!(rig.drain(), "vm:destroy", "{case:?}");
    }
}

#[test]
fn a_removal_asks_about_it_too_and_nothing_does_once_the_other_has_let_go() {
    for lets_go in [false, true] {
        let mut rig = Rig::new();
        deploy_machine(&mut rig, "r", ("o", "a", None, false));
        deploy_machine(&mut rig, "other", ("o", "a", None, true));
        if lets_go {
            delete(&mut rig, "other", true);
        }
        rig.apply(&removing("r", "", "vm"));
        match lets_go {
            true => assert!(rig.drain().contains("vm:destroy")),
            false => assert_asks(&mut rig, "`vm` of default/other"),
        }
    }
}

#[test]
fn a_task_whose_first_apply_has_not_succeeded_may_have_adopted_the_object() {
    for has_failed in [false, true] {
        let mut rig = Rig::with(&machines("vm"));
        rig.drain();
        rig.apply(&resource("other", &machines("vm")));
        if has_failed {
            rig.end("vm", failed(true));
        }
        delete(&mut rig, "r", false);
        assert_eq!(rig.ready(), "False DeleteFailed");
        assert!(rig.message().contains("`vm` of default/other"), "{}", rig.message());
    }
}

#[test]
fn an_answer_holds_for_one_run() {
    let mut rig = Rig::new();
    deploy_machine(&mut rig, "r", ("o", "a", None, false));
    deploy_machine(&mut rig, "other", ("o", "a", None, true));
    delete(&mut rig, "r", false);
    rig.retry(Retry::default());
    rig.end("vm:destroy", failed(true));
    delete(&mut rig, "r", false);
    assert_eq!((&*rig.drain(), &*rig.ready()), ("", "False DeleteFailed"));
    rig.retry(Retry::default());
    assert_eq!(rig.drain(), "vm:destroy");
}
