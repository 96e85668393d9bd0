//! Deleting and pruning.

use windlass_tests::{Process, binary, resource, until};

use super::{Kind, NO_WRITES, Rig, etl, exec};

for_both_kinds!(
    the_inventory_goes_between_cleanups_phases_and_its_posthook_newest_first,
    a_failure_leaves_delete_failed_which_retry_and_delete_resume,
    what_a_failed_or_reverted_run_half_made_is_destroyed,
    a_deletion_cancels_a_launch_and_destroys_it,
    a_resource_that_never_ran_can_be_deleted,
    a_thing_that_is_gone_already_is_no_obstacle,
    orphaning_needs_no_runner_and_leaves_all_standing,
    prevent_destroy_refuses_until_an_apply_lifts_it,
);

fn the_inventory_goes_between_cleanups_phases_and_its_posthook_newest_first(rig: Rig) {
    let (old, new) = (rig.task("old", 1), rig.task("new", 1));
    let [drain, tell] =
        ["drain", "tell"].map(|name| exec(name, &format!("record {name}; pass-gate {name}")));
    let cleanup =
        "plans: {cleanup: {tasks: [drain], posthook: [tell]}}, lifecycle: {started: false}";
    let manifest = etl(&format!("tasks: [{old}, {new}, {drain}, {tell}], {cleanup}"));
    rig.apply_and_wait(&manifest).succeeds();
    rig.workspace.writes();
    assert!(rig.windlass.trace.lines().is_empty());
    let ids =
        ["new", "old"].map(|task| rig.describe("etl").task(task)["outputs"]["cluster_id"].clone());

    let mut delete = rig.spawn("delete etl --wait");
    rig.windlass.trace.wait_for("drain");
    assert_eq!(rig.workspace.writes(), NO_WRITES);
    rig.windlass.sandbox.open("drain");
    rig.windlass.trace.wait_for("tell");
    assert_eq!(rig.workspace.writes(), ["permanent-delete"; 2]);
    rig.run("describe etl").says("✓ destroy new");
    rig.windlass.sandbox.open("tell");
    delete.finish().succeeds();

    let requests = rig.workspace.server.requests();
    let destroyed: Vec<_> = (requests.iter().filter(|it| it.target.ends_with("permanent-delete")))
        .map(|it| {
            serde_json::from_slice::<serde_json::Value>(&it.body).unwrap()["cluster_id"].take()
        })
        .collect();
    assert_eq!(destroyed, ids);
    assert_eq!(rig.workspace.writes(), NO_WRITES);
    assert!(rig.items("get").is_empty());
}

fn a_failure_leaves_delete_failed_which_retry_and_delete_resume(rig: Rig) {
    let drain = exec("drain", "record drain");
    for resume in ["retry etl --wait", "delete etl --wait"] {
        rig.given(&format!("plans: {{cleanup: {{tasks: [{drain}]}}}}"));
        rig.workspace.refuse("permanent-delete", 403, "PERMISSION_DENIED");
        rig.run("delete etl --wait").fails().says("DeleteFailed").says("PERMISSION_DENIED");
        assert_eq!(rig.describe("etl").ready(), ("False", "DeleteFailed"));
        assert_eq!(rig.workspace.states(), ["RUNNING"]);
        rig.run(resume).succeeds().says("gone");
        assert!(rig.workspace.states().is_empty());
        assert_eq!(rig.windlass.trace.take(), ["drain"]);
    }
}

fn what_a_failed_or_reverted_run_half_made_is_destroyed(rig: Rig) {
    rig.given("");
    rig.workspace.state().clusters.out_of_capacity = true;
    let (cluster, extra) = (rig.task("cluster", 2), rig.task("extra", 1));
    rig.apply_and_wait(&etl(&format!("tasks: [{cluster}, {extra}]"))).fails();
    assert_eq!(rig.workspace.states(), ["RUNNING", "TERMINATED"]);
    rig.deploy("").is_refused().says("extra");
    let reverted = format!(
        "tasks: [{cluster}, {extra}], plans: {{deploy: {{tasks: [cluster]}}, spare: {{tasks: [extra]}}}}"
    );
    rig.apply_and_wait(&etl(&reverted)).succeeds();
    rig.run("delete etl --wait").succeeds();
    assert!(rig.workspace.states().is_empty());
}

fn a_deletion_cancels_a_launch_and_destroys_it(rig: Rig) {
    rig.workspace.state().clusters.frozen = true;
    rig.apply(&rig.manifest("lifecycle: {started: false}"));
    until("a launch", || rig.workspace.states() == ["PENDING"]);
    rig.run("delete etl --wait").succeeds();
    assert_eq!(rig.workspace.writes(), ["create", "permanent-delete"]);
}

fn a_resource_that_never_ran_can_be_deleted(rig: Rig) {
    for rest in ["suspend: true", "runnerSelector: {zone: nowhere}"] {
        rig.apply(&rig.manifest(rest));
        rig.run("delete etl --wait").succeeds();
    }
    let hook = exec("hook", "exit 1");
    rig.deploy(&format!("plans: {{deploy: {{prehook: [{hook}]}}}}")).fails();
    rig.run("delete etl --wait").succeeds();
    let locked_out = rig.manifest("").replace("{{ secrets.workspace.token }}", "wrong-token");
    rig.apply_and_wait(&locked_out).fails().says("Invalid access token");
    rig.run("delete etl --wait").succeeds();
    assert_eq!(rig.workspace.writes(), NO_WRITES);

    rig.workspace.refuse("create", 400, "INVALID_PARAMETER_VALUE");
    rig.deploy("").fails().says("INVALID_PARAMETER_VALUE");
    rig.run("delete etl --wait").succeeds();
    assert!(rig.items("get").is_empty());
}

fn a_thing_that_is_gone_already_is_no_obstacle(rig: Rig) {
    rig.given("");
    rig.workspace.state().clusters.remove();
    rig.run("delete etl --wait").succeeds();
    assert_eq!(rig.workspace.writes(), NO_WRITES);
}

fn orphaning_needs_no_runner_and_leaves_all_standing(mut rig: Rig) {
    rig.given("");
    let kept = rig.manifest("lifecycle: {onDelete: orphan}").replace("{name: etl}", "{name: kept}");
    rig.apply_and_wait(&kept).succeeds();
    rig.windlass.runner("a").terminate();
    rig.run("delete etl --orphan --wait").succeeds();
    rig.run("delete kept --wait").succeeds();
    assert!(rig.items("get").is_empty());
    assert_eq!(rig.workspace.states(), ["RUNNING"; 2]);
}

fn prevent_destroy_refuses_until_an_apply_lifts_it(rig: Rig) {
    rig.given("lifecycle: {preventDestroy: true}");
    rig.run("delete etl").is_refused().says("preventDestroy");
    assert_eq!(rig.describe("etl").ready().0, "True");
    rig.given("");
    rig.run("delete etl --wait").succeeds();
    assert!(rig.workspace.states().is_empty());
}

#[test]
fn a_terminal_is_told_what_will_be_destroyed_and_asked() {
    let rig = Rig::start(Kind::DatabricksCluster);
    rig.given("");
    let on_a_terminal = |flags: &str, answer: &str| {
        let sandbox = &rig.windlass.sandbox;
        let typed = std::fs::File::open(sandbox.write("typed", answer)).unwrap();
        let mut command = sandbox.command("python3");
        command
            .args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"])
            .arg(binary("windlass"))
            .args(["delete", "etl"])
            .args(flags.split_whitespace())
            .env("WINDLASS_SERVER", rig.windlass.scheduler.url())
            .env("WINDLASS_TOKEN", rig.windlass.scheduler.admin_token())
            .stdin(typed);
        Process::spawn(sandbox, &mut command).finish()
    };
    on_a_terminal("--orphan", "n\n").says("leaves standing: cluster").never_says("destroys");
    on_a_terminal("", "n\n")
        .says("destroys: cluster (DatabricksCluster)")
        .says("nothing was deleted");
    assert_eq!(rig.workspace.states(), ["RUNNING"]);
    on_a_terminal("--wait", "y\n").says("gone");
    assert!(rig.workspace.states().is_empty());
}

#[test]
fn prune_takes_only_what_matches_and_destroys_only_where_that_is_written_out() {
    let rig = Rig::start(Kind::DatabricksCluster);
    let named = |name: &str, team: &str, rest: &str| {
        let metadata = format!("{{name: {name}, labels: {{team: {team}}}}}");
        rig.manifest(rest).replace("{name: etl}", &metadata)
    };
    let kept = named("kept", "data", "");
    let doomed = named("doomed", "data", "lifecycle: {onDelete: destroy}");
    let all = [&*kept, &doomed, &named("loose", "data", ""), &named("other", "web", "")];
    rig.apply_and_wait(&all.concat()).succeeds();
    let doomed_id = rig.describe("doomed").outputs()["cluster_id"].clone();
    let prune = |flags: &str, input: &str| rig.feed(&format!("apply -f - --prune {flags}"), input);

    prune("", &kept).is_refused().says("--selector");
    rig.feed("apply -f - -l team=data", &kept).is_refused().says("--prune");
    prune("-l team=data", "# nothing\n").is_refused();
    let only_a_secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}";
    prune("-l team=data", only_a_secret).is_refused().says("no Resource");
    prune("-l team=data", &resource("kept", "{plan: nonsense}")).is_refused();
    prune("-l team=data --dry-run", &kept)
        .succeeds()
        .says("doomed would be pruned")
        .says("destroys: cluster")
        .says("loose would be pruned")
        .never_says("other");
    assert_eq!(rig.items("get").len(), 4);

    prune("-l team=data --wait", &kept).succeeds();
    let names: Vec<_> = rig.items("get").iter().map(|it| it["metadata"]["name"].clone()).collect();
    assert_eq!(names, ["kept", "other"]);
    assert_eq!(rig.workspace.states(), ["RUNNING"; 3]);
    assert!(rig.workspace.state().clusters.made().all(|it| it["cluster_id"] != doomed_id));
}

#[test]
fn prune_refuses_to_destroy_what_a_new_resource_might_adopt() {
    let rig = Rig::start(Kind::Managed);
    let named = |metadata: &str, workers| {
        let manifest = rig.sized(workers, "lifecycle: {onDelete: destroy}");
        manifest.replace("{name: etl}", &format!("{{name: {metadata}, labels: {{a: b}}}}"))
    };
    rig.apply_and_wait(&named("old", 2)).succeeds();
    rig.workspace.writes();
    for command in ["apply --wait", "apply --dry-run", "preview"] {
        let line = format!("{command} -f - --prune -l a=b");
        rig.feed(&line, named("new", 3)).is_refused().says("previousName: old");
    }
    assert_eq!(rig.workspace.writes(), NO_WRITES);

    rig.feed("apply --wait -f - --prune -l a=b", named("new, previousName: old", 3)).succeeds();
    assert_eq!(rig.items("get").len(), 1);
    assert_eq!(rig.workspace.states(), ["RUNNING"]);
}

#[test]
fn prune_spares_what_another_resource_has_adopted() {
    let rig = Rig::start(Kind::Managed);
    let owner = |name: &str, task: &str| {
        let scripts = format!(
            "create: touch $SANDBOX/thing, destroy: rm $SANDBOX/thing, env: {{TASK: {task}}},
             observe: 'test -e $SANDBOX/thing && echo running || echo absent'"
        );
        let tasks = format!("tasks: [{{name: {task}, kind: Managed, spec: {{{scripts}}}}}]");
        resource(name, &format!("{{lifecycle: {{onDelete: destroy}}, {tasks}}}"))
            .replace(&format!("name: {name}"), &format!("name: {name}, labels: {{a: b}}"))
    };
    rig.apply_and_wait(&owner("old", "first")).succeeds();
    // Nothing of the two is alike, so the first apply is stored. The second finds it so.
    for _ in 0..2 {
        let output = rig.feed("apply -f - --prune -l a=b", owner("new", "second"));
        output.is_refused().says("same object as `first` of default/old");
        assert_eq!(rig.items("get").len(), 2);
        assert!(rig.windlass.sandbox.path("thing").exists());
    }
}

#[test]
fn prune_respects_prevent_destroy() {
    let rig = Rig::start(Kind::DatabricksCluster);
    let guarded = rig.manifest("lifecycle: {preventDestroy: true, onDelete: destroy}");
    rig.apply_and_wait(&guarded.replace("{name: etl}", "{name: etl, labels: {a: b}}")).succeeds();
    let input = resource("other", "{}");
    rig.feed("apply -f - --prune -l a=b --dry-run", &input).is_refused().says("preventDestroy");
    rig.feed("apply -f - --prune -l a=b --wait", &input).is_refused().says("preventDestroy");
    assert_eq!(rig.describe("etl").ready().0, "True");
}
