//! Observing, and what follows from a difference.

use windlass_tests::until;

use super::{NO_WRITES, Rig, exec};

for_both_kinds!(
    report_says_what_differs_and_sync_corrects_it_without_hooks,
    correct_puts_size_state_and_absence_right_unasked,
    ignore_does_neither_but_diff_live_still_looks,
    a_failed_resource_is_never_corrected,
    a_look_that_fails_is_shown_and_is_not_absence,
    the_inventory_outlasts_the_scheduler,
);

fn report_says_what_differs_and_sync_corrects_it_without_hooks(rig: Rig) {
    let hook = exec("hook", "record hook");
    rig.given(&format!("interval: 300ms, plans: {{deploy: {{prehook: [{hook}]}}}}"));
    rig.workspace.set("num_workers", 9);
    rig.until("etl", |status| status.condition("Drifted").0 == "True");
    rig.run("describe etl").says("Inventory").says("num_workers is 9");
    let entry = rig.entry();
    assert_eq!((&entry["task"], &entry["state"]), (&"cluster".into(), &"Running".into()));
    assert!(entry["differences"][0].as_str().unwrap().starts_with("num_workers is 9"));
    assert!(entry["observeTime"].is_string());
    rig.workspace.wait_for_reads();
    assert_eq!(rig.workspace.writes(), NO_WRITES);
    assert_eq!(rig.runs("etl").len(), 1, "an observation is no run");

    rig.run("sync etl --wait").succeeds();
    assert_eq!(rig.workspace.writes(), ["resize"]);
    assert_eq!(rig.workspace.cluster()["num_workers"], 2);
    assert_eq!(rig.last_cause(), "Sync");
    assert_ne!(rig.describe("etl").condition("Drifted").0, "True");
    assert_eq!(rig.windlass.trace.lines(), ["hook"]);
}

fn correct_puts_size_state_and_absence_right_unasked(rig: Rig) {
    rig.given("interval: 300ms, drift: correct, lifecycle: {started: true}");
    let corrected = |write: &str| {
        until(write, || !rig.workspace.state().writes.is_empty());
        rig.run("wait etl").succeeds();
        assert_eq!(rig.workspace.writes(), [write]);
        assert_eq!(rig.workspace.states(), ["RUNNING"]);
        assert_eq!(rig.last_cause(), "Drift");
    };
    rig.workspace.set("num_workers", 9);
    corrected("resize");
    rig.workspace.set("state", "TERMINATED");
    corrected("start");
    rig.workspace.state().clusters.remove();
    corrected("create");
    let id = &rig.workspace.cluster()["cluster_id"];
    assert_eq!(&rig.describe("etl").outputs()["cluster_id"], id);
}

fn ignore_does_neither_but_diff_live_still_looks(rig: Rig) {
    let rest = "interval: 100ms, drift: ignore";
    rig.given(rest);
    rig.workspace.set("num_workers", 9);
    rig.feed("diff -f -", rig.manifest(rest)).succeeds();
    rig.feed("diff --live -f -", rig.manifest(rest)).fails().says("num_workers is 9");
    rig.workspace.state().clusters.remove();
    rig.feed("diff --live -f -", rig.manifest(rest)).fails().says("cluster");
    assert_ne!(rig.describe("etl").condition("Drifted").0, "True");
    assert_eq!(rig.workspace.writes(), NO_WRITES);
}

fn a_failed_resource_is_never_corrected(rig: Rig) {
    rig.given("");
    let plan = format!("plans: {{deploy: {{tasks: [cluster, {}]}}}}", exec("job", "exit 3"));
    let rest = format!("interval: 100ms, drift: correct, {plan}");
    rig.deploy(&rest).fails();
    rig.workspace.set("num_workers", 9);
    for _ in 0..2 {
        rig.feed("diff --live -f -", rig.manifest(&rest)).fails().says("num_workers is 9");
    }
    assert_eq!(rig.workspace.writes(), NO_WRITES);
    assert_eq!(rig.runs("etl").len(), 2);
}

fn a_look_that_fails_is_shown_and_is_not_absence(rig: Rig) {
    rig.given("drift: correct");
    rig.workspace.refuse("get", 403, "PERMISSION_DENIED");
    let live = || rig.feed("diff --live -f -", rig.manifest("drift: correct"));
    live().fails().says("! cluster: ");
    assert!(rig.entry()["fault"].is_string());
    live().succeeds();
    assert!(rig.entry()["fault"].is_null());
    assert_eq!(rig.workspace.writes(), NO_WRITES);
}

fn the_inventory_outlasts_the_scheduler(mut rig: Rig) {
    rig.given("lifecycle: {started: true}");
    rig.windlass.scheduler.restart();
    rig.workspace.set("state", "TERMINATED");
    rig.feed("diff --live -f -", rig.manifest("lifecycle: {started: true}")).fails();
    assert_eq!(rig.workspace.writes(), NO_WRITES);
    rig.run("sync etl --wait").succeeds();
    rig.run("delete etl --wait").succeeds();
    assert_eq!(rig.workspace.writes(), ["start", "permanent-delete"]);
}
