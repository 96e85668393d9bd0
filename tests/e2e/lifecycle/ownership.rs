//! Renaming and dropping a task that owns something.

use super::{NO_WRITES, Rig, etl};

for_both_kinds!(
    a_rename_needs_previous_name_and_keeps_the_thing,
    a_dropped_task_is_destroyed_or_orphaned_as_removed_says,
    a_secret_that_the_inventory_uses_cannot_be_deleted,
);

fn a_rename_needs_previous_name_and_keeps_the_thing(rig: Rig) {
    rig.given("");
    let named = |head| etl(&format!("tasks: [{}]", rig.task(head, 2)));
    rig.apply_and_wait(&named("compute")).is_refused().says("previousName");
    rig.apply_and_wait(&named("compute, previousName: cluster")).succeeds();
    rig.apply_and_wait(&named("compute")).succeeds();
    assert_eq!(rig.entry()["task"], "compute");
    assert_eq!(rig.workspace.writes(), NO_WRITES);
    rig.run("delete etl --wait").succeeds();
    assert!(rig.workspace.states().is_empty());
}

fn a_dropped_task_is_destroyed_or_orphaned_as_removed_says(rig: Rig) {
    rig.given("");
    rig.apply_and_wait(&etl("")).is_refused().says("removed");
    rig.apply_and_wait(&etl("removed: {cluster: destroy}")).succeeds();
    assert_eq!(rig.workspace.writes(), ["permanent-delete"]);
    assert_eq!(rig.last_cause(), "Removal");
    assert!(rig.entry().is_null());

    rig.given("");
    rig.apply_and_wait(&etl("removed: {cluster: orphan}")).succeeds();
    assert!(rig.entry().is_null());
    rig.run("delete etl --wait").succeeds();
    assert_eq!(rig.workspace.writes(), NO_WRITES);
    assert_eq!(rig.workspace.states(), ["RUNNING"]);
}

fn a_secret_that_the_inventory_uses_cannot_be_deleted(rig: Rig) {
    rig.given("");
    rig.run("delete workspace --kind Secret").is_refused().says("etl");
    rig.run("delete etl --wait").succeeds();
    rig.run("delete workspace --kind Secret").succeeds();
}
