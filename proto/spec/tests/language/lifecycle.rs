use serde_json::json;

use super::*;

const FULL: &str = "{name: a, kind: Managed, spec: {create: c, observe: o, update: u, start: s, stop: s, destroy: d}}";

fn cluster(fields: &str) -> String {
    format!(
        "tasks: [{{name: a, kind: DatabricksCluster, spec: {{host: 'https://w.example.com', {fields}}}}}]"
    )
}

#[test]
fn a_managed_task_has_the_verbs_that_it_has_scripts_for() {
    let full = first_task(&format!("tasks: [{FULL}]"));
    let bare = first_task("tasks: [{name: a, kind: Managed, spec: {create: c, observe: o}}]");
    let plain = first_task("tasks: [{name: a, kind: Dummy}]");
    let verbs = |task: &Task| {
        let verbs = task.verbs();
        [verbs.observe, verbs.start_stop, verbs.destroy]
    };
    assert_eq!(verbs(&full), [true; 3]);
    assert_eq!(verbs(&bare), [true, false, false]);
    assert_eq!(verbs(&plain), [false; 3]);
    assert_eq!(bare.fixed_fields(), ["create", "env"]);
    assert!(full.fixed_fields().is_empty() && plain.fixed_fields().is_empty());
    refused(
        manifest("tasks: [{name: a, kind: Managed, spec: {create: c, observe: o, stop: s}}]"),
        "`start` and `stop` come together",
    );
}

#[test]
fn lifecycle_settings_have_defaults_and_are_read() {
    let plain = resolved("");
    assert_eq!(plain.drift, Drift::Report);
    assert_eq!(plain.lifecycle, Lifecycle::default());
    assert!(!plain.plans["deploy"].needs_running);
    let set = resolved(&format!(
        "tasks: [{FULL}], drift: Correct, removed: {{old: orphan}}, plans: {{deploy: {{needsRunning: true}}}},
         lifecycle: {{started: false, prevent_destroy: true, onDelete: destroy}}"
    ));
    assert_eq!(set.drift, Drift::Correct);
    assert_eq!(
        set.lifecycle,
        Lifecycle {
            started: Some(false),
            prevent_destroy: true,
            on_delete: Some(Disposal::Destroy)
        }
    );
    assert_eq!(set.removed["old"], Disposal::Orphan);
    assert!(set.plans["deploy"].needs_running);
}

#[test]
fn started_needs_a_task_that_can_start_and_stop() {
    refused(
        manifest(
            "lifecycle: {started: true}, tasks: [{name: a, kind: Managed, spec: {create: c, observe: o}}]",
        ),
        "no task can start and stop",
    );
}

#[test]
fn a_former_name_has_one_meaning() {
    let renamed = "{name: b, kind: Dummy, previousName: a}";
    let task = first_task(&format!("tasks: [{renamed}]"));
    assert_eq!(task.previous_name.as_deref(), Some("a"));
    for (spec, cause) in [
        (format!("tasks: [{FULL}], removed: {{a: destroy}}"), "`a` is still a task"),
        (format!("tasks: [{FULL}, {renamed}]"), "`a` is still a task"),
        (format!("tasks: [{renamed}], removed: {{a: orphan}}"), "either renamed or removed"),
        (
            format!("tasks: [{renamed}, {{name: c, kind: Dummy, previousName: a}}]"),
            "already the previous name of task `b`",
        ),
    ] {
        refused(manifest(&spec), cause);
    }
}

#[test]
fn a_cluster_has_one_credential_and_the_apis_own_fields() {
    let task =
        first_task(&cluster("token: t, cluster: {spark_version: v, num_workers: '{{ 1 + 1 }}'}"));
    let spec: DatabricksClusterSpec =
        serde_json::from_value(task.render(&json!({})).unwrap()).unwrap();
    assert_eq!(json!(spec.cluster), json!({"spark_version": "v", "num_workers": 2}));
    for (fields, cause) in [
        ("cluster: {spark_version: v}", "either `token`"),
        ("clientId: i, cluster: {spark_version: v}", "either `token`"),
        ("token: t, cluster: {}", "needs a `spark_version`"),
        ("token: t, cluster: {spark_version: v, cluster_id: x}", "give `clusterId`"),
    ] {
        refused(manifest(&cluster(fields)), cause);
    }
}
