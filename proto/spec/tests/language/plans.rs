use std::time::Duration;

use super::*;

const TASKS: &str =
    "tasks: [{name: a, kind: Dummy}, {name: b, kind: Dummy}, {name: c d, kind: Dummy}]";

fn names(plan: &Plan) -> Vec<&str> {
    plan.tasks().map(|task| task.name.as_str()).collect()
}

#[test]
fn without_deploy_or_install_deploy_runs_in_order_the_tasks_that_no_plan_names() {
    let plans = resolved(&format!("{TASKS}, plans: {{backup: {{tasks: [b]}}}}")).plans;
    assert_eq!(names(&plans["deploy"]), ["a", "c d"]);
    assert_eq!(plans["deploy"].phases[0].steps[0].width, 1);
    assert!(resolved("").plans["deploy"].phases.is_empty());
    assert!(
        !resolved(&format!("{TASKS}, plans: {{install: {{tasks: [b]}}}}"))
            .plans
            .contains_key("deploy")
    );
}

#[test]
fn of_plans_with_hooks_alone_only_deploy_runs_the_other_tasks() {
    let plans = resolved(&format!("{TASKS}, plans: {{deploy: {{posthook: [a, {{name: h, kind: Dummy}}]}}, other: {{prehook: [h]}}}}")).plans;
    assert_eq!(names(&plans["deploy"]), ["b", "c d", "a", "h"]);
    assert_eq!(names(&plans["other"]), ["h"]);
}

#[test]
fn a_strategy_governs_its_own_children_and_the_shorthands_tasks() {
    let plans = resolved(&format!(
        "{TASKS}, plans: {{deploy: {{strategy: parallel, maxParallel: 2, tasks: [a, b]}},
         other: {{phases: [{{name: p, strategy: Parallel, steps: [{{name: s, tasks: [a]}}, {{name: t, tasks: [a]}}]}}]}}}}"
    ))
    .plans;
    let (short, long) = (&plans["deploy"].phases[0], &plans["other"].phases[0]);
    assert_eq!((&*short.name, &*short.steps[0].name, short.steps[0].width), ("main", "main", 2));
    assert_eq!((plans["other"].width, long.width, long.steps[0].width), (1, u32::MAX, 1));
}

#[test]
fn plans_that_cannot_run_as_written_are_refused() {
    for (plan, cause) in [
        ("tasks: [cd]", "unknown task `cd`; did you mean `c d`?"),
        ("tasks: [a, a]", "duplicate use"),
        ("tasks: [a], phases: []", "either `tasks` or `phases`"),
        ("maxParallel: 2", "strategy: parallel"),
        ("prehook: [{name: a, kind: Approval}]", "duplicate task name"),
        ("prehook: [{name: x/y, kind: Dummy}]", "no `/`"),
        ("prehook: [{name: x}]", "kind: missing"),
        ("prehook: [{name: x, kind: Webhook}]", "spec.url: missing"),
        ("prehook: [{name: x, kind: Exec}]", "either `command` or `script`"),
        ("phases: [{name: p, steps: []}, {name: p, steps: []}]", "duplicate phase"),
    ] {
        refused(manifest(&format!("{TASKS}, plans: {{deploy: {{{plan}}}}}")), cause);
    }
    refused(manifest("plan: deplyo"), "unknown plan `deplyo`; did you mean `deploy`?");
    refused(manifest("dependsOn: [shop]"), "cycle");
    refused(format!("{HEAD}operation: {{retryPosthook: deploy}}"), "deployPosthook");
}

#[test]
fn a_kind_gives_a_task_its_defaults() {
    let exec =
        first_task("tasks: [{name: a, kind: Exec, retry: {backoff: 10m}, spec: {command: true}}]");
    let ten = Duration::from_secs(600);
    assert_eq!(exec.retry, Retry { attempts: 1, backoff: ten, max_backoff: ten });
    assert_eq!(
        (exec.on_lost, exec.timeout.as_secs(), exec.grace_period.as_secs()),
        (OnLost::Wait, 3600, 10)
    );
    let dummy = first_task(TASKS);
    assert_eq!((dummy.retry.attempts, dummy.on_lost), (5, OnLost::Retry));
    for kind in Kind::ALL {
        assert_eq!(serde_json::json!(kind), kind.to_string());
        assert_eq!(kind.to_string().parse(), Ok(kind));
    }
}

#[test]
fn a_misspelt_plan_cannot_pass_for_a_deploy_with_nothing_to_do() {
    let spec = |plans: &str| format!("tasks: [{{name: a, kind: Dummy}}], plans: {{{plans}}}");
    for name in ["Deploy", "INSTALL", "Update", "upGrade", "Cleanup"] {
        let cause = format!("write `{}`", name.to_lowercase());
        refused(manifest(&spec(&format!("{name}: {{}}"))), &cause);
    }
    refused(manifest(&spec("deplyo: {tasks: [a]}")), "`deploy: {}`");
    let inline = "plans: {deplyo: {tasks: [{name: a, kind: Dummy}]}}";
    refused(manifest(inline), "`deploy: {}`");
    for meant in
        [spec("deploy: {}, backup: {tasks: [a]}"), spec("backup: {tasks: [a]}") + ", plan: backup"]
    {
        assert!(names(&resolved(&meant).plans["deploy"]).is_empty());
    }
}
