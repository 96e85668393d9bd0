//! Things that are owned part by part.

use serde_json::json;
use windlass_core::*;

use crate::{requests::*, rig::*};

fn applies(names: &str) -> String {
    let task = |name| format!("{{name: {name}, kind: Apply, spec: {{resources: [o]}} }}");
    format!("[{}]", names.split(' ').map(task).collect::<Vec<_>>().join(", "))
}

fn report(rig: &mut Rig, task: &str, seen: Observation) -> Assignment {
    let mut ending = done(json!({}));
    if let Ending::Done { observation, .. } = &mut ending {
        *observation = Some(seen);
    }
    rig.end(task, ending)
}

fn surplus() -> Observation {
    Observation { surplus: true, ..Observation::default() }
}

#[test]
fn surplus_is_pruned_after_the_whole_run_and_a_failure_to_prune_waits_for_a_retry() {
    let mut rig = Rig::with(&format!("tasks: {}", applies("a b")));
    report(&mut rig, "a", surplus());
    assert_eq!(rig.busy(), "b");
    rig.restart();
    rig.hello();
    rig.finish("b");
    let failure = Failure { fatal: true, ..Failure::default() };
    rig.end("a:prune", Ending::Failed { failure, retry_after: Default::default() });
    assert_eq!((&*rig.ready(), &*rig.busy()), ("False TaskFailed", "a:observe b:observe"));
    report(&mut rig, "a:observe", surplus());
    rig.finish("b:observe");
    assert_eq!((&*rig.ready(), &*rig.busy()), ("False TaskFailed", ""));
    rig.retry(Retry::default());
    assert_eq!(rig.drain(), "a:prune a:observe b:observe");
    assert_eq!(rig.ready(), "True AppliedSucceed");
}

#[test]
fn prevent_destroy_holds_pruning_back() {
    let spec = |names, prevent| {
        resource(
            "r",
            &format!("tasks: {}, lifecycle: {{preventDestroy: {prevent}}}", applies(names)),
        )
    };
    let mut rig = Rig::new();
    rig.apply(&spec("a b", true));
    rig.drain();
    rig.apply(&spec("a", true));
    report(&mut rig, "a", surplus());
    assert_eq!(rig.busy(), "");
    rig.apply(&spec("a", false));
    assert!(rig.drain().starts_with("b:destroy a:prune"));
}

#[test]
fn a_dropped_task_is_destroyed_only_once_a_plan_that_had_it_has_run_without_it() {
    let spec = |deploy: &str, rest: &str| {
        let plans =
            format!("deploy: {{tasks: {}}}, update: {{tasks: {}}}", applies(deploy), applies("u"));
        resource("r", &format!("plans: {{{plans}}}, {rest}"))
    };
    let mut rig = Rig::new();
    rig.apply(&spec("old", "params: {x: 1}"));
    rig.finish("old");
    rig.apply(&spec("new", "params: {x: 2}"));
    assert_eq!(rig.drain(), "u");
    assert!(
        rig.message().contains("pruning waits") && rig.message().ends_with("`old`"),
        "{}",
        rig.message()
    );
    rig.apply(&spec("new", "params: {x: 2}, plan: deploy"));
    assert!(rig.drain().starts_with("new old:destroy"));
}

#[test]
fn what_a_later_task_deletes_is_excused_until_a_plan_applies_it_again() {
    let spec = |x| {
        let sweep = "{name: sweep, kind: Delete, spec: {resources: [o]} }]";
        resource(
            "r",
            &format!(
                "params: {{x: {x}}}, tasks: {}",
                applies("a").replace("}]", &format!("}}, {sweep}"))
            ),
        )
    };
    let mut rig = Rig::new();
    rig.apply(&spec(1));
    rig.finish("a");
    report(
        &mut rig,
        "sweep",
        Observation { deleted_parts: vec!["job".into()], ..Observation::default() },
    );
    rig.restart();
    rig.hello();
    rig.pass(600);
    assert_eq!(rig.output("a:observe", json!({})).deleted_parts, ["job"]);
    rig.apply(&spec(2));
    assert!(rig.output("a", json!({})).deleted_parts.is_empty());
}

#[test]
fn nothing_is_pruned_while_a_task_that_could_take_it_over_has_failed_or_was_passed_over() {
    let spec = |names, more: &str| {
        let tasks = applies(names).replace("name: new,", &format!("name: new, {more}"));
        resource("r", &format!("tasks: {tasks}"))
    };
    for (more, skip) in [("continueOnError: true,", false), ("", true)] {
        let mut rig = Rig::new();
        rig.apply(&spec("a old", more));
        rig.drain();
        rig.apply(&spec("a new", more));
        report(&mut rig, "a", surplus());
        rig.end("new", failed(true));
        if skip {
            rig.retry(Retry { skip: vec!["new".into()], ..Retry::default() });
        }
        assert_eq!((&*rig.ready(), &*rig.busy()), ("True AppliedSucceed", ""));
        rig.retry(Retry { from: Some("new".into()), ..Retry::default() });
        assert!(rig.drain().starts_with("new old:destroy a:prune"));
    }
}

const CHART: &str =
    "{name: chart, kind: Helm, continueOnError: true, spec: {chart: c, release: r}}";

#[test]
fn any_owner_that_reports_surplus_is_pruned_and_may_ask_for_approval_first() {
    let mut rig = Rig::with(&format!("tasks: [{CHART}, {{name: after, kind: Dummy}}]"));
    report(&mut rig, "chart", surplus());
    rig.finish("after");
    let plan = Digest("sha256:claims".into());
    let (message, text) = ("a claim goes".into(), "data".into());
    rig.end("chart:prune", Ending::Proposed { message, text, plan: plan.clone() });
    rig.restart();
    rig.hello();
    assert_eq!((&*rig.busy(), rig.get("r").status().pending_approvals), ("", 1));
    rig.ask(Action::Answer(name("r"), Answer { granted: true, ..Answer::default() })).unwrap();
    assert_eq!(rig.output("chart:prune", json!({})).approved_plan, Some(plan));
    assert_eq!((&*rig.drain(), &*rig.ready()), ("chart:observe", "True AppliedSucceed"));
}

#[test]
fn nothing_is_pruned_while_a_chart_that_could_take_it_over_has_failed() {
    let mut rig = Rig::with(&format!("tasks: [{CHART}, {}", &applies("a")[1..]));
    rig.end("chart", failed(true));
    report(&mut rig, "a", surplus());
    assert_eq!(rig.busy(), "");
}

#[test]
fn what_may_have_moved_to_another_plan_stays_until_that_plan_has_run() {
    let spec = |version: u32, more: &str| {
        let plans = format!("plans: {{deploy: {{tasks: {}}}, {more}}}", applies("a"));
        resource("r", &format!("params: {{v: {version}}}, {plans}"))
    };
    let addons = format!("addons: {{tasks: {}}}", applies("b"));
    for (applies_before, is_held) in [(vec![], true), (vec![1], true), (vec![2], false)] {
        let mut rig = Rig::new();
        rig.apply(&spec(1, ""));
        rig.drain();
        for version in applies_before {
            rig.apply(&spec(version, &addons));
            rig.drain();
        }
        rig.apply(&spec(3, &addons));
        report(&mut rig, "a", surplus());
        if is_held {
            assert!(rig.busy().is_empty() && rig.message().ends_with("have run: `b`"));
            rig.ask(trigger("r", "addons", "")).unwrap();
            rig.finish("b");
        }
        assert_eq!(rig.busy(), "a:prune");
    }
}

#[test]
fn what_may_have_moved_to_another_resource_stays_until_that_one_has_run() {
    let part = |name: &str, version: u32, fields: &str| {
        let spec = format!("params: {{v: {version}}}, {fields} tasks: {}", applies(name));
        resource(name, &spec) + "---\n"
    };
    let app = |version| part("app", version, "dependsOn: [r],");
    let mut rig = Rig::new();
    rig.apply(&(part("r", 1, "") + &app(1)));
    rig.drain();
    rig.apply(&(part("r", 2, "") + &app(2)));
    report(&mut rig, "r", surplus());
    rig.restart();
    rig.hello();
    assert_eq!((&*rig.busy(), rig.get("r").status().activity), ("app", Activity::Working));
    rig.end("app", failed(true));
    assert_eq!((&*rig.busy(), rig.get("r").status().activity), ("", Activity::Settled));
    assert!(rig.message().contains("default/app"));
    rig.apply(&app(3));
    assert_eq!(rig.busy(), "app");
    assert_eq!(rig.drain(), "app r:prune r:observe");
}

fn owner(name: &str, version: u32, fields: &str) -> String {
    resource(name, &format!("params: {{v: {version}}}, {fields} tasks: {}", applies(name)))
        + "---\n"
}

#[test]
fn two_failed_takers_that_one_apply_fixes_are_both_still_waited_for() {
    let mut rig = Rig::new();
    rig.apply(&["a", "b", "c", "d"].map(|name| owner(name, 1, "")).concat());
    rig.drain();
    for (giver, taker) in [("a", "b"), ("c", "d")] {
        rig.apply(&(owner(giver, 2, "") + &owner(taker, 2, "")));
        report(&mut rig, giver, surplus());
        rig.end(taker, failed(true));
    }
    rig.apply(&(owner("b", 3, "") + &owner("d", 3, "")));
    rig.restart();
    rig.hello();
    assert!(!rig.busy().contains("prune"), "{}", rig.busy());
    assert_eq!(rig.drain().matches("prune").count(), 2);
}

#[test]
fn a_taker_that_is_run_by_hand_ends_the_wait() {
    let both = |version| owner("r", version, "") + &owner("m", version, "automatic: false,");
    let mut rig = Rig::new();
    rig.apply(&both(1));
    rig.drain();
    rig.apply(&both(2));
    report(&mut rig, "r", surplus());
    assert!(!rig.drain().contains("prune"));
    rig.ask(trigger("m", "deploy", "")).unwrap();
    assert!(rig.drain().contains("r:prune"));
}

#[test]
fn one_apply_may_not_destroy_a_task_and_add_another_that_could_adopt_its_object() {
    let chart = |name: &str| CHART.replace("name: chart", &format!("name: {name}"));
    let replaced = resource("r", &format!("removed: {{old: destroy}}, tasks: [{}]", chart("new")));
    let mut rig = Rig::with(&format!("tasks: [{}]", chart("old")));
    rig.drain();
    assert!(rig.refusal(apply(&replaced, false)).contains("previousName: old"));
    rig.apply(&resource("r", "removed: {old: destroy}"));
    assert!(rig.refusal(apply(&replaced, false)).contains("previousName: old"));
    assert_eq!(rig.drain(), "old:destroy");
    rig.apply(&replaced);
    assert_eq!(rig.drain(), "new");
}

#[test]
fn a_taker_in_another_resource_that_has_failed_under_continue_on_error_is_waited_for() {
    let taker = |version| {
        owner("b", version, "").replace("kind: Apply", "continueOnError: true, kind: Apply")
    };
    let mut rig = Rig::new();
    rig.apply(&(owner("r", 1, "") + &taker(1)));
    rig.drain();
    rig.apply(&(owner("r", 2, "") + &taker(2)));
    report(&mut rig, "r", surplus());
    rig.end("b", failed(true));
    assert_eq!(rig.busy(), "");
    rig.ask(Action::Retry(name("b"), Retry::default())).unwrap();
    assert_eq!(rig.busy(), "b");
    assert!(rig.drain().contains("r:prune"));
}

/// A resource with a task in `deploy`, and perhaps one in a plan that only a person runs.
fn with_addons(name: &str, version: u32, has_addons: bool) -> String {
    let addons = format!("addons: {{tasks: {}}}", applies("addon"));
    let plans =
        format!("deploy: {{tasks: {}}}, {}", applies(name), if has_addons { &addons } else { "" });
    resource(name, &format!("params: {{v: {version}}}, plans: {{{plans}}}")) + "---\n"
}

#[test]
fn what_may_have_moved_to_another_plan_stays_though_no_run_had_succeeded_before() {
    let mut rig = Rig::new();
    rig.apply(&with_addons("r", 1, false));
    rig.end("r", failed(true));
    rig.apply(&with_addons("r", 2, true));
    report(&mut rig, "r", surplus());
    assert!(rig.busy().is_empty() && rig.message().ends_with("have run: `addon`"));
}

#[test]
fn what_may_have_moved_to_another_plan_of_another_resource_stays_until_that_plan_has_run() {
    for drops_at_once in [true, false] {
        let mut rig = Rig::new();
        rig.apply(&(with_addons("r", 1, false) + &with_addons("b", 1, false)));
        rig.drain();
        rig.apply(&(with_addons("r", 2, false) + &with_addons("b", 2, true)));
        rig.finish("b");
        if drops_at_once {
            report(&mut rig, "r", surplus());
            assert!(rig.busy().is_empty() && rig.message().contains("default/b"));
            rig.ask(trigger("b", "addons", "")).unwrap();
            rig.finish("addon");
        } else {
            rig.finish("r");
            rig.apply(&with_addons("r", 3, false));
            report(&mut rig, "r", surplus());
        }
        assert_eq!(rig.busy(), "r:prune");
    }
}

#[test]
fn a_dropped_task_is_destroyed_once_its_plan_has_been_run_by_hand() {
    let spec = |names| resource("r", &format!("automatic: false, tasks: {}", applies(names)));
    let mut rig = Rig::new();
    rig.apply(&spec("a b"));
    rig.drain();
    rig.apply(&spec("a"));
    assert_eq!(rig.busy(), "");
    rig.ask(trigger("r", "deploy", "")).unwrap();
    assert!(rig.drain().starts_with("a b:destroy"));
}

#[test]
fn a_taker_that_is_edited_while_its_plan_runs_by_hand_is_still_waited_for() {
    let edited = |version| with_addons("r", version, true).replace("[o]} }]}}", "[more]} }]}}");
    let mut rig = Rig::new();
    rig.apply(&with_addons("r", 1, true));
    rig.drain();
    rig.ask(trigger("r", "addons", "")).unwrap();
    rig.apply(&edited(1));
    rig.finish("addon");
    rig.apply(&edited(2));
    report(&mut rig, "r", surplus());
    assert!(rig.busy().is_empty() && rig.message().ends_with("have run: `addon`"));
}

#[test]
fn a_taker_that_has_failed_is_still_waited_for_after_another_plan_has_run() {
    let spec = |size: u32| {
        let owners = applies("a b").replace("name: b,", "name: b, continueOnError: true,");
        let plans = format!("deploy: {{tasks: {owners}}}, scale: {{{}}}", tasks("s"));
        let parameters = "parameters: [{name: size, trigger: scale}]";
        resource("r", &format!("{parameters}, params: {{size: {size}}}, plans: {{{plans}}}"))
    };
    let mut rig = Rig::new();
    rig.apply(&spec(1));
    report(&mut rig, "a", surplus());
    rig.end("b", failed(true));
    rig.apply(&spec(2));
    assert_eq!(rig.drain(), "s");
    assert!(rig.message().ends_with("have run: `b`"));
}

#[test]
fn a_run_that_leaves_the_giver_out_does_not_end_the_wait_for_a_taker() {
    let mut rig = Rig::new();
    rig.apply(&with_addons("r", 1, false));
    rig.drain();
    rig.apply(&with_addons("r", 2, true));
    rig.end("r", failed(true));
    rig.retry(Retry { skip: vec!["r".into()], ..Retry::default() });
    rig.apply(&with_addons("r", 3, true));
    report(&mut rig, "r", surplus());
    assert!(rig.busy().is_empty() && rig.message().ends_with("have run: `addon`"));
}
