//! Dependencies, groups and the queue.

use serde_json::json;
use windlass_core::*;

use crate::{requests::*, rig::*};

const APP: &str = r#"dependsOn: [db], tasks: [{name: a, kind: Exec, spec: {command: "a {{ deps.db.outputs.host }}"}}]"#;

#[test]
fn a_dependant_waits_for_ready_and_runs_again_when_an_output_in_use_changes() {
    let mut rig = Rig::with(APP);
    assert_eq!(
        (rig.ready().as_str(), rig.get("r").status().activity),
        ("Unknown DependencyNotReady", Activity::Blocked)
    );
    assert_eq!(rig.get("r").status().awaited_dependency, "db");
    for (version, outputs, ran) in [
        (1, json!({"host": "x", "other": 1}), "a"),
        (2, json!({"host": "x", "other": 2}), ""),
        (3, json!({"host": "y"}), "a"),
    ] {
        rig.apply(&resource("db", &format!("params: {{v: {version}}}, {}", tasks("d"))));
        assert_eq!(rig.busy(), "d");
        rig.output("d", outputs);
        assert_eq!(rig.drain(), ran);
        assert_eq!(rig.get("r").status().awaited_dependency, "");
    }
}

#[test]
fn a_dependant_that_changes_with_its_dependency_goes_second() {
    let both = |version| {
        let params = format!("params: {{v: {version}}}");
        resource("r", &format!("{params}, dependsOn: [db], {}", tasks("a")))
            + "---\n"
            + &resource("db", &format!("{params}, {}", tasks("z")))
    };
    let mut rig = Rig::with(APP);
    for version in [1, 2] {
        rig.apply(&both(version));
        assert_eq!(rig.busy(), "z");
        assert_eq!(rig.drain(), "z a");
    }
}

#[test]
fn cycles_are_refused_and_so_is_deleting_what_others_depend_on() {
    let mut rig = Rig::with(APP);
    rig.apply(&resource("db", "dependsOn: [net]"));
    assert!(
        rig.refusal(apply(&resource("net", "dependsOn: [r]"), false))
            .contains("net -> r -> db -> net")
    );
    assert!(
        rig.refusal(Action::Delete { name: name("db"), etag: None, orphan: false })
            .contains("default/r")
    );
}

#[test]
fn a_failed_deletion_blocks_all_that_wait_behind_it_until_it_is_retried() {
    let cleanup = "plans: {cleanup: {tasks: [{name: bye, kind: Dummy}]}}";
    let mut rig = Rig::with(&format!("dependsOn: [db], {}, {cleanup}", tasks("a")));
    rig.apply(&resource("db", &format!("dependsOn: [net], {}, {cleanup}", tasks("b"))));
    rig.apply(&resource("net", &format!("{}, {cleanup}", tasks("c"))));
    assert_eq!(rig.drain(), "c b a");
    for target in ["r", "db", "net"] {
        rig.ask(Action::Delete { name: name(target), etag: None, orphan: false }).unwrap();
    }
    let behind = |rig: &Rig| ["db", "net"].map(|it| rig.get(it).status().activity);
    assert_eq!(behind(&rig), [Activity::Working; 2]);

    rig.end("bye", failed(true));
    assert_eq!(behind(&rig), [Activity::Blocked; 2]);
    rig.restart();
    rig.hello();
    assert_eq!(behind(&rig), [Activity::Blocked; 2]);

    rig.retry(Retry::default());
    assert_eq!(behind(&rig), [Activity::Working; 2]);
    assert_eq!(rig.drain(), "bye bye bye");
    assert!(rig.fleet.resource(&name("net")).is_err());
}

fn members(version: u32) -> String {
    let spec = format!(
        "params: {{v: {version}}}, concurrency: {{group: g, limit: 5, haltAfterFailures: 2}}, {}",
        tasks("a")
    );
    (0..12).map(|at| resource(&format!("m{at}"), &spec)).collect::<Vec<_>>().join("---\n")
}

/// Fails all that the group lets start, and says how many that were.
fn fail_all(rig: &mut Rig) -> usize {
    std::iter::from_fn(|| (!rig.running.is_empty()).then(|| rig.end("a", failed(true)))).count()
}

#[test]
fn a_bad_version_halts_its_group_and_a_good_one_reaches_all() {
    let mut rig = Rig::new();
    rig.apply(&members(1));
    assert_eq!(fail_all(&mut rig), 6);
    assert_eq!(rig.condition("m9", ConditionType::Ready), "Unknown GroupHalted");
    assert_eq!(rig.get("m9").status().activity, Activity::Blocked);
    rig.restart();
    rig.hello();
    let Ok(Reply::Applied(said)) = rig.ask(apply(&members(2), true)) else { panic!() };
    let is_held = |at: usize| said[at].reason.ends_with("it waits while group `g` is halted");
    assert!(!is_held(0) && is_held(9));
    rig.apply(&members(2));
    for _ in 0..12 {
        assert!(rig.running.len() <= 5);
        rig.finish("a");
    }
    assert!(
        (0..12)
            .all(|at| rig.condition(&format!("m{at}"), ConditionType::Ready)
                == "True AppliedSucceed")
    );
}

#[test]
fn resuming_a_group_forgives_its_failures_so_far() {
    let mut rig = Rig::new();
    rig.apply(&members(1));
    fail_all(&mut rig);
    assert!(rig.get("m0").counts_against_group() && !rig.get("m9").counts_against_group());
    rig.ask(Action::ResumeGroup("g".into())).unwrap();
    assert!(!rig.get("m0").counts_against_group());
    assert_eq!(fail_all(&mut rig), 6);
}

#[test]
fn no_apply_clears_a_suspension() {
    let mut rig = Rig::with("");
    rig.ask(Action::Suspend(name("r"))).unwrap();
    let applied = rig.apply(&resource("r", &format!("suspend: false, {}", tasks("a"))));
    assert!(applied.reason.ends_with("it waits while the resource is suspended"));
    assert_eq!((rig.busy().as_str(), rig.ready().as_str()), ("", "Unknown Suspended"));
    rig.ask(Action::Resume(name("r"))).unwrap();
    assert_eq!(rig.busy(), "a");
}

#[test]
fn the_reason_of_a_suspension_says_which_hold_to_lift_next() {
    let mut rig = Rig::with("suspend: true");
    rig.ask(Action::Suspend(name("r"))).unwrap();
    assert_eq!(rig.condition("r", ConditionType::Suspended), "True Suspended");
    rig.ask(Action::Resume(name("r"))).unwrap();
    assert_eq!(rig.condition("r", ConditionType::Suspended), "True SuspendedBySpec");
}

#[test]
fn namespaces_take_turns_for_slots() {
    let mut rig = Rig::new();
    rig.report(Report::Capacity { slots: 1, paused: Some("not yet".into()) });
    for (namespace, task) in [("busy", "a"), ("busy", "b"), ("busy", "c"), ("quiet", "q")] {
        rig.apply(&resource(&format!("{task}, namespace: {namespace}"), &tasks(task)));
    }
    rig.report(Report::Capacity { slots: 1, paused: None });
    assert_eq!(rig.drain(), "a q b c");
}

#[test]
fn a_run_keeps_its_place_in_the_queue_for_a_second_and_no_longer() {
    let mut rig = Rig::new();
    rig.report(Report::Capacity { slots: 1, paused: None });
    rig.apply(&resource("first", &tasks("a b c d")));
    rig.apply(&resource("second", &tasks("x")));
    rig.finish("a");
    assert_eq!(rig.busy(), "b");
    rig.pass(2);
    assert_eq!(rig.drain(), "b x c d");
}

#[test]
fn work_goes_to_the_least_loaded_match_whether_few_runners_match_or_many() {
    let mut rig = Rig::new();
    rig.report(Report::Capacity { slots: 0, paused: None });
    for number in 0..9 {
        let mut profile = profile("runner", if number == 0 { 4 } else { 2 }, &[]);
        profile.labels.extend((number < 2).then(|| ("zone".into(), "eu".into())));
        let hello = Report::Hello { profile, paused: None, attempts: Default::default() };
        rig.fleet.report(rig.now, &RunnerId::new("token", &number.to_string()), hello);
    }
    let mut busy_after = |prefix: &str, count: usize, selector: &str| {
        for number in 0..count {
            let spec = format!("runnerSelector: {{{selector}}}, {}", tasks("t"));
            rig.apply(&resource(&format!("{prefix}{number}"), &spec));
        }
        let runners = rig.fleet.runners().filter(|it| it.profile.slots > 0);
        runners.map(|it| it.busy.to_string()).collect::<String>()
    };
    assert_eq!(busy_after("near", 3, "zone: eu"), "210000000");
    assert_eq!(busy_after("any", 7, ""), "211111111");
    assert_eq!(busy_after("flood", 12, ""), "422222222");
}

#[test]
fn a_check_that_has_fallen_lets_no_member_past_a_halt() {
    let checked = |version| {
        members(version).replace(
            "params:",
            "healthChecks: [{name: c, type: tcp, address: 'h:1', continuous: true}], params:",
        )
    };
    let mut rig = Rig::new();
    rig.apply(&checked(1));
    let mut jobs = Vec::new();
    while jobs.len() < 12 {
        rig.finish("a");
        let started = rig.told.drain(..).find_map(|told| match told {
            Effect::StartCheck(order) => Some(order.job),
            _ => None,
        });
        jobs.extend(started);
        rig.report(Report::Check {
            job: started.unwrap(),
            passing: Some(true),
            message: String::new(),
        });
    }
    for job in jobs {
        rig.report(Report::Check { job, passing: Some(false), message: String::new() });
    }
    rig.apply(&checked(2));
    assert_eq!(fail_all(&mut rig), 6);
}

#[test]
fn a_place_is_held_until_the_checks_have_passed() {
    let checked = members(1)
        .replace("params:", "healthChecks: [{name: c, type: tcp, address: 'h:1'}], params:");
    let mut rig = Rig::new();
    rig.apply(&checked);
    assert_eq!(rig.drain(), "a a a a a");
    let Some(Effect::StartCheck(order)) = rig.told.pop() else { panic!() };
    rig.report(Report::Check { job: order.job, passing: Some(true), message: String::new() });
    assert_eq!(rig.busy(), "a");
}
