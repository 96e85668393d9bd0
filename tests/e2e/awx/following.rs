//! A job's log, outputs and end.

use serde_json::json;

use super::{launch, launch_with, start};

#[test]
fn events_reach_the_log_whole_and_in_order_through_paging_delays_and_outages() {
    let mut lines: Vec<_> = (1..=450).map(|number| format!("line {number}")).collect();
    lines[9] += &"x".repeat(3000);
    let Some((cluster, awx)) = start(json!({
        "templates": [{"name": "Long", "lines": lines, "late": [220, 449], "lost": [300]}],
        "faults": [
            {"call": "GET /api/$", "answers": [503]},
            {"call": "/jobs/100/$", "answers": [502, 429]},
            {"call": "job_events", "answers": [null, "page", "swallow", 302]},
        ],
    })) else {
        return;
    };
    let manifest = launch("app", json!({"template": "Long"}));
    cluster.apply_and_wait(&manifest).succeeds();
    lines[299] = "[windlass: AWX lacks 1 of the events here]".into();
    assert_eq!(cluster.run("logs app job").lines()[1..], lines);
    assert_eq!(awx.launches(), 1);
}

#[test]
fn events_that_are_never_all_saved_do_not_hold_the_task_for_ever() {
    let template =
        json!({"name": "Torn", "lines": ["one", "two"], "lost": [1], "never_saved": true});
    let Some((cluster, _awx)) = start(json!({"templates": [template]})) else {
        return;
    };
    let manifest = launch("app", json!({"template": "Torn"}));
    cluster.apply_and_wait(&manifest).succeeds();
    let log = cluster.run("logs app job");
    log.says("two").says("AWX has not saved all");
}

#[test]
fn a_running_job_shows_its_url_and_its_task() {
    let Some((cluster, awx)) = start(json!({"templates": [{"name": "Slow", "gate": "go"}]})) else {
        return;
    };
    cluster.apply(&launch("app", json!({"template": "Slow"})));
    let url = format!("{}/#/jobs/playbook/100/output", awx.url);
    let shown = format!("AWX job 100 ({url}): running, play `Main`, task `Do it`");
    cluster.until("app", |status| status.task("job")["message"] == shown);
    cluster.run("describe app").says(&url);
}

#[test]
fn a_failure_gives_the_url_and_the_cause() {
    let Some((cluster, awx)) = start(json!({"templates": [
        {"name": "Broken", "statuses": ["failed", "failed"]},
        {"name": "Killed", "statuses": ["error"], "explanation": "Job was reaped."},
        {"name": "Stopped", "statuses": ["canceled"]},
        {"name": "Flow", "nodes": ["Broken", "Killed"]},
    ]})) else {
        return;
    };
    let on_host = "host `web1` failed at task `Do it`: disk is full";
    for (template, sort, attempts, cause) in [
        ("Broken", "Job", 1, format!("failed: {on_host}")),
        ("Killed", "Job", 1, "may have run in part: Job was reaped.".into()),
        ("Stopped", "Job", 3, "was canceled in AWX".into()),
        ("Flow", "Workflow", 1, format!("failed: [Broken] {on_host}")),
    ] {
        let spec = json!({"template": template, "type": sort});
        let manifest = launch_with(template, spec, json!({"retry": {"attempts": attempts}}));
        cluster.apply_and_wait(&manifest).fails();
        let status = cluster.describe(template);
        let message = status.message();
        assert!(message.contains(&cause) && message.contains(&awx.url), "{message}");
    }
    assert_eq!(awx.launches(), 4);
}

#[test]
fn a_workflow_gives_the_logs_and_artifacts_of_its_nodes() {
    let Some((cluster, _awx)) = start(json!({"templates": [
        {"name": "First", "lines": ["one"], "artifacts": {"a": 1, "both": "first", "key": "k3y-value"}},
        {"name": "Hidden", "artifacts": {"_ansible_no_log": true, "hidden": 1}},
        {"name": "Closed", "unreadable": true},
        {"name": "Last", "lines": ["uses k3y-value"], "artifacts": {"both": "last"}},
        {"name": "Flow", "nodes": ["First", "Hidden", "Closed", "Last"]},
    ]})) else {
        return;
    };
    let spec = json!({"template": "Flow", "type": "Workflow"});
    let manifest = launch_with("app", spec, json!({"sensitive": ["key"]}));
    cluster.apply_and_wait(&manifest).succeeds();
    let mut outputs = cluster.describe("app").outputs().clone();
    outputs["awx_job_url"].take();
    let expected =
        json!({"a": 1, "both": "last", "key": "***", "awx_job_id": 100, "awx_job_url": null});
    assert_eq!(outputs, expected);
    let log = cluster.run("logs app job");
    let log = log.says("[First] one").says("[Last] uses ***");
    log.says("[Hidden] [windlass: AWX hides the job's artifacts")
        .says("[Closed] [windlass: its log and artifacts are left out");
}

#[test]
fn a_sliced_template_is_followed_as_the_workflow_that_it_starts_even_if_the_reply_is_lost() {
    let Some((cluster, awx)) = start(json!({
        "templates": [{"name": "Sliced", "slices": 2, "ask": ["extra_vars"], "artifacts": {"a": 1}}],
        "faults": [{"call": "POST .*launch", "answers": [null, "drop"]}],
    })) else {
        return;
    };
    for (name, id) in [("answered", 100), ("lost", 103)] {
        let manifest = launch(name, json!({"template": "Sliced"}));
        cluster.apply_and_wait(&manifest).succeeds();
        let status = cluster.describe(name);
        assert_eq!([&status.outputs()["a"], &status.outputs()["awx_job_id"]], [1, id]);
    }
    assert_eq!(awx.launches(), 2);
}

#[test]
fn a_cancel_reaches_a_job_and_a_workflow() {
    let Some((cluster, _awx)) = start(json!({
        "templates": [{"name": "Slow", "gate": "never"}, {"name": "Flow", "nodes": ["Slow"]}],
        "faults": [{"call": "POST .*cancel", "answers": [503]}],
    })) else {
        return;
    };
    for (template, sort) in [("Slow", "Job"), ("Flow", "Workflow")] {
        cluster.apply(&launch(template, json!({"template": template, "type": sort})));
        cluster.trace.wait_for(&format!("launch {template}"));
        cluster.run(&format!("cancel {template}")).succeeds();
        assert_eq!(cluster.settled(template).state_of("job"), "Cancelled");
        assert_eq!(cluster.trace.count(&format!("cancel {template}")), 1);
        assert_eq!(cluster.trace.count(&format!("end {template}")), 1);
    }
}

#[test]
fn a_cancel_that_comes_too_late_is_no_error() {
    for superuser in [true, false] {
        let template = json!({"name": "Quick", "gate": "never", "ends_before_cancel": true});
        let config = json!({"superuser": superuser, "templates": [template]});
        let Some((cluster, _awx)) = start(config) else {
            return;
        };
        cluster.apply(&launch("app", json!({"template": "Quick"})));
        cluster.trace.wait_for("launch Quick");
        cluster.run("cancel app").succeeds();
        assert_eq!(cluster.settled("app").state_of("job"), "Succeeded");
        cluster.run("logs app job").says("ended as successful");
    }
}
