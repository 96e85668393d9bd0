//! `lifecycle.started`, by the table.

use windlass_tests::until;

use super::{Kind, NO_WRITES, Rig, exec};

const ON: &str = "lifecycle: {started: true}";
const OFF: &str = "lifecycle: {started: false}";

for_both_kinds!(
    false_creates_waits_and_stops_and_stops_again_at_the_next_apply,
    true_returns_only_once_it_runs,
    left_out_it_leaves_things_alone,
    it_is_enforced_after_a_failed_run,
    every_transitional_state_is_waited_out,
    error_and_unknown_are_neither_started_nor_stopped,
    a_failed_launch_reports_the_reason_and_a_retry_finishes_it,
    a_second_apply_writes_nothing_and_shows_no_difference,
    a_change_of_started_alone_sends_no_edit,
    a_stopped_thing_is_edited_without_being_started,
    needs_running_starts_things_for_a_plan,
    checks_rest_while_it_is_stopped,
    a_runner_killed_between_create_and_its_reply_leaves_one_cluster,
);

fn false_creates_waits_and_stops_and_stops_again_at_the_next_apply(rig: Rig) {
    rig.deploy(OFF).succeeds().says("lifecycle/cluster (stop)");
    assert_eq!(rig.workspace.writes(), ["create", "delete"]);
    assert_eq!(rig.workspace.states(), ["TERMINATED"]);
    assert_eq!(rig.describe("etl").ready(), ("True", "Stopped"));
    assert_eq!(rig.entry()["state"], "Stopped");

    rig.workspace.set("state", "RUNNING");
    rig.deploy(OFF).succeeds();
    assert_eq!(rig.workspace.writes(), ["delete"]);
    assert_eq!(rig.workspace.states(), ["TERMINATED"]);
    assert_eq!(rig.last_cause(), "Lifecycle");
}

fn true_returns_only_once_it_runs(rig: Rig) {
    for (writes, then) in [("create", "TERMINATED"), ("start", "RUNNING")] {
        rig.workspace.state().clusters.frozen = true;
        let mut apply = rig.spawn_fed("apply -f - --wait", rig.manifest(ON));
        until("a launch", || rig.workspace.states() == ["PENDING"]);
        rig.workspace.wait_for_reads();
        assert!(apply.is_running());
        rig.workspace.state().clusters.frozen = false;
        apply.finish().succeeds();
        assert_eq!(rig.workspace.states(), ["RUNNING"]);
        assert_eq!(rig.workspace.writes(), [writes]);
        rig.workspace.set("state", then);
    }
}

fn left_out_it_leaves_things_alone(rig: Rig) {
    rig.given("");
    assert_eq!(rig.workspace.states(), ["RUNNING"]);
    rig.workspace.set("state", "TERMINATED");
    rig.deploy("").succeeds();
    rig.run("trigger etl deploy --wait").succeeds();
    rig.run("sync etl --wait").succeeds();
    assert_eq!(rig.workspace.writes(), NO_WRITES);
    assert_ne!(rig.describe("etl").condition("Drifted").0, "True");
}

fn it_is_enforced_after_a_failed_run(rig: Rig) {
    let plan = format!("plans: {{deploy: {{tasks: [cluster, {}]}}}}", exec("job", "exit 3"));
    rig.deploy(&format!("{OFF}, {plan}")).fails().says("code 3");
    assert_eq!(rig.workspace.states(), ["TERMINATED"]);
    assert_eq!(rig.describe("etl").ready(), ("False", "TaskFailed"));

    rig.workspace.set("state", "RUNNING");
    rig.deploy(&format!("{OFF}, {plan}")).fails();
    assert_eq!(rig.workspace.states(), ["TERMINATED"]);
    assert_eq!(rig.describe("etl").ready(), ("False", "TaskFailed"));
}

fn every_transitional_state_is_waited_out(rig: Rig) {
    rig.given("");
    for (state, wanted, writes, end) in [
        ("PENDING", OFF, &["delete"][..], "TERMINATED"),
        ("RESTARTING", OFF, &["delete"], "TERMINATED"),
        ("TERMINATING", OFF, &[], "TERMINATED"),
        ("RESIZING", ON, &[], "RUNNING"),
        ("TERMINATING", ON, &["start"], "RUNNING"),
    ] {
        rig.workspace.state().clusters.frozen = true;
        rig.workspace.set("state", state);
        let mut apply = rig.spawn_fed("apply -f - --wait", rig.manifest(wanted));
        rig.workspace.wait_for_reads();
        assert!(apply.is_running(), "{state}");
        assert_eq!(rig.workspace.writes(), NO_WRITES, "{state}");
        rig.workspace.state().clusters.frozen = false;
        apply.finish().succeeds();
        assert_eq!(rig.workspace.writes(), writes, "{state}");
        assert_eq!(rig.workspace.states(), [end], "{state}");
    }
}

fn error_and_unknown_are_neither_started_nor_stopped(rig: Rig) {
    rig.given("");
    rig.workspace.set("state_message", "the driver is unreachable");
    for (state, wanted) in [("ERROR", ON), ("ERROR", OFF), ("UNKNOWN", ON), ("UNKNOWN", OFF)] {
        rig.workspace.set("state", state);
        rig.deploy(wanted).fails().says(state).says("the driver is unreachable");
        assert_eq!(rig.describe("etl").ready().0, "False");
        assert_eq!(rig.workspace.writes(), NO_WRITES);
    }
    rig.workspace.set("state", "RUNNING");
    rig.deploy(OFF).succeeds();
    assert_eq!(rig.workspace.states(), ["TERMINATED"]);
}

fn a_failed_launch_reports_the_reason_and_a_retry_finishes_it(rig: Rig) {
    rig.workspace.state().clusters.out_of_capacity = true;
    rig.deploy("").fails().says("no capacity in the zone");
    assert!(rig.describe("etl").message().contains("no capacity in the zone"));
    rig.workspace.state().clusters.out_of_capacity = false;
    rig.run("retry etl --wait").succeeds();
    assert_eq!(rig.workspace.writes(), ["create", "start"]);
    assert_eq!(rig.workspace.states(), ["RUNNING"]);
}

fn a_second_apply_writes_nothing_and_shows_no_difference(rig: Rig) {
    rig.given(ON);
    rig.deploy(ON).succeeds().says("unchanged");
    assert_eq!(rig.runs("etl").len(), 1);
    for diff in ["diff -f -", "diff --live -f -"] {
        let shown = rig.feed(diff, rig.manifest(ON)).succeeds();
        assert!(shown.lines().is_empty(), "{:?}", shown.lines());
    }
    rig.run("trigger etl deploy --wait").succeeds();
    assert_eq!(rig.workspace.writes(), NO_WRITES);
    let id = &rig.workspace.cluster()["cluster_id"];
    assert_eq!(&rig.describe("etl").outputs()["cluster_id"], id);
}

fn a_change_of_started_alone_sends_no_edit(rig: Rig) {
    rig.given(ON);
    rig.deploy(OFF).succeeds();
    rig.deploy(ON).succeeds();
    rig.deploy("").succeeds();
    assert_eq!(rig.workspace.writes(), ["delete", "start"]);
}

fn a_stopped_thing_is_edited_without_being_started(rig: Rig) {
    rig.given(OFF);
    rig.apply_and_wait(&rig.sized(5, OFF)).succeeds();
    assert_eq!(rig.workspace.writes(), ["edit"]);
    assert_eq!(rig.workspace.cluster()["num_workers"], 5);
}

fn needs_running_starts_things_for_a_plan(rig: Rig) {
    let job = exec("job", "record job; pass-gate done");
    rig.given(&format!("{OFF}, plans: {{nightly: {{needsRunning: true, tasks: [{job}]}}}}"));
    let mut trigger = rig.spawn("trigger etl nightly --wait");
    rig.windlass.trace.wait_for("job");
    assert_eq!(rig.workspace.states(), ["RUNNING"]);
    rig.windlass.sandbox.open("done");
    trigger.finish().succeeds();
    assert_eq!(rig.workspace.writes(), ["start", "delete"]);
}

fn checks_rest_while_it_is_stopped(rig: Rig) {
    let checks = "healthChecks: [{name: up, exec: record check, continuous: true}]";
    rig.given(&format!("{OFF}, {checks}"));
    assert_eq!(rig.describe("etl").ready(), ("True", "Stopped"));
    assert_eq!(rig.windlass.trace.count("check"), 0);
    rig.given(&format!("{ON}, {checks}"));
    assert_eq!(rig.describe("etl").ready(), ("True", "HealthCheckSucceed"));
}

fn a_runner_killed_between_create_and_its_reply_leaves_one_cluster(mut rig: Rig) {
    rig.workspace.state().withholds_create = true;
    rig.apply(&rig.manifest(ON));
    until("the create", || rig.workspace.states() == ["PENDING"]);
    rig.windlass.runner("a").restart();
    if rig.kind == Kind::Managed {
        // A script's outcome is unknown, so it takes a person's leave to go on.
        rig.until_task("etl", "cluster", "Lost");
        rig.workspace.state().withholds_create = false;
        rig.run("retry etl --abandon").succeeds();
    }
    rig.workspace.state().withholds_create = false;
    rig.run("wait etl").succeeds();
    // What an unfinished script has left is brought into line by `update`.
    let writes: &[&str] = match rig.kind {
        Kind::Managed => &["create", "resize"],
        Kind::DatabricksCluster => &["create"],
    };
    assert_eq!(rig.workspace.writes(), writes);
    assert_eq!(rig.workspace.states(), ["RUNNING"]);
    rig.run("delete etl --wait").succeeds();
    assert!(rig.workspace.states().is_empty());
}
