//! How a run goes.

use serde_json::json;
use windlass_core::*;

use crate::{requests::*, rig::*};

const HOOKED: &str = "plans: {deploy: {setup: [s], prehook: [pre], tasks: [a, b], posthook: [post], finally: [f, g]}}";

fn hooked() -> Rig {
    Rig::with(&format!("{}, {HOOKED}", tasks("s pre a b post f g")))
}

#[test]
fn sections_run_in_order() {
    let mut rig = hooked();
    assert_eq!(rig.ready(), "Unknown Progressing");
    assert_eq!(rig.drain(), "s pre a b post f g");
    assert_eq!(rig.ready(), "True AppliedSucceed");
}

#[test]
fn the_failed_section_names_the_reason_and_finally_still_runs() {
    for (before, task, reason) in
        [("s", "pre", "Prehook"), ("s pre", "a", "Task"), ("s pre a b", "post", "Posthook")]
    {
        let mut rig = hooked();
        rig.finish(before);
        rig.end(task, failed(true));
        rig.end("f", failed(true));
        assert_eq!(rig.drain(), "g");
        assert_eq!(rig.ready(), format!("False {reason}Failed"));
        assert_eq!(rig.condition("r", ConditionType::Stalled), format!("True {reason}Failed"));
    }
}

#[test]
fn running_siblings_finish_and_nothing_new_starts() {
    let plan = "plans: {deploy: {strategy: parallel, maxParallel: 2, tasks: [a, b, c]}}";
    let mut rig = Rig::with(&format!("{}, {plan}", tasks("a b c")));
    assert_eq!(rig.busy(), "a b");
    rig.end("a", failed(true));
    assert_eq!((rig.busy().as_str(), rig.ready().as_str()), ("b", "Unknown Progressing"));
    assert_eq!(rig.drain(), "b");
    assert_eq!(rig.ready(), "False TaskFailed");
}

#[test]
fn a_transient_failure_backs_off_until_the_attempts_are_spent() {
    let mut rig = Rig::with("tasks: [{name: a, kind: Dummy, retry: {attempts: 2, backoff: 8s}}]");
    let first = rig.end("a", failed(false));
    rig.pass(5);
    assert_eq!(rig.busy(), "");
    rig.pass(3);
    let second = rig.end("a", failed(false));
    assert_eq!((second.attempt, &second.idempotency_key), (2, &first.idempotency_key));
    assert_eq!(rig.ready(), "False TaskFailed");
}

#[test]
fn a_yield_costs_no_attempt_and_keeps_the_checkpoint() {
    let mut rig = Rig::with(&tasks("a"));
    let attempt = rig.running[0].id;
    for (sequence, data) in [(2, b"new"), (1, b"old")] {
        rig.report(Report::Checkpoint {
            attempt,
            sequence,
            data: data.to_vec(),
            outputs: None,
            identity: None,
        });
    }
    for _ in 0..30 {
        rig.end(
            "a",
            Ending::Yielded { after: std::time::Duration::from_secs(1), message: "gate".into() },
        );
        rig.pass(1);
    }
    assert_eq!((rig.running[0].attempt, &rig.running[0].checkpoint[..]), (1, &b"new"[..]));
    assert_eq!(rig.run().rows[&TaskIndex(0)].attempts.len(), 20);
}

#[test]
fn a_late_success_does_not_undo_a_cancel() {
    let mut rig = hooked();
    rig.ask(cancel("r", false)).unwrap();
    assert_eq!(rig.told, [Effect::Cancel(rig.running[0].id)]);
    assert_eq!(rig.drain(), "s f g");
    assert_eq!(rig.ready(), "False Cancelled");
}

#[test]
fn finally_is_left_out_if_nothing_had_started() {
    let mut rig = Rig::with(&format!(
        "runnerSelector: {{zone: eu}}, {}, {HOOKED}",
        tasks("s pre a b post f g")
    ));
    assert!(
        rig.message().contains("no runner matches: kind Exec, with labels zone=eu"),
        "{}",
        rig.message()
    );
    rig.ask(cancel("r", false)).unwrap();
    assert_eq!(rig.ready(), "False Cancelled");
}

#[test]
fn the_time_out_of_finally_includes_waiting() {
    let cleanup = "{name: f, kind: Dummy, timeout: 10s, runnerSelector: {zone: eu}}";
    let mut rig = Rig::with(&format!(
        "{}, plans: {{deploy: {{tasks: [a], finally: [{cleanup}]}}}}",
        tasks("a")
    ));
    rig.finish("a");
    rig.pass(10);
    assert!(rig.message().contains("timed out after 10s (no runner matches"), "{}", rig.message());
}

#[test]
fn the_later_task_wins_an_output_whichever_ends_first() {
    let last =
        r#"{name: c, kind: Exec, spec: {command: "c {{ outputs.x }} {{ tasks.my_a.outputs.x }}"}}"#;
    let plan =
        format!("plans: {{deploy: {{strategy: parallel, tasks: [my-a, b], posthook: [{last}]}}}}");
    let mut rig = Rig::with(&format!("{}, {plan}", tasks("my-a b")));
    rig.output("b", json!({"x": "late"}));
    rig.output("my-a", json!({"x": "early"}));
    assert_eq!(rig.running[0].spec["command"], json!(["c", "late", "early"]));
}

#[test]
fn an_attempt_masks_the_secrets_that_its_run_has_read_and_no_others() {
    let mut rig = Rig::new();
    rig.apply("{apiVersion: v1, kind: Secret, metadata: {name: my-db}, stringData: {used: hunter1, other: hunter2}}");
    rig.apply(&resource(
        "r",
        r#"tasks: [
        {name: a, kind: Exec, sensitive: [token], spec: {command: "a {{ secrets.my_db.used }}"}},
        {name: b, kind: Exec, spec: {command: b}},
        {name: c, kind: Exec, spec: {command: "c {{ outputs.token }}"}}]"#,
    ));
    assert_eq!(rig.output("a", json!({"token": "hunter3"})).masked, ["hunter1"]);
    let b = rig.output("b", json!({}));
    assert_eq!(b.masked, ["hunter1", "hunter3"]);
    assert!(!b.spec.to_string().contains("hunter"));
    assert_eq!(rig.output("c", json!({})).masked, ["hunter1", "hunter3"]);
    assert_eq!(rig.get("r").outputs()["token"], MASK);
    let mut clear = rig.store.0.values().filter(|record| !record.sensitive);
    assert!(clear.all(|record| !String::from_utf8_lossy(&record.body).contains("hunter")));
}

#[test]
fn a_trigger_waits_its_turn_and_leaves_ready_alone() {
    let mut rig = Rig::with(&format!("{}, plans: {{backup: {{tasks: [b]}}}}", tasks("a b")));
    rig.ask(trigger("r", "backup", "")).unwrap();
    rig.finish("a");
    rig.end("b", failed(true));
    assert_eq!(rig.ready(), "True AppliedSucceed");
    rig.ask(annotate("r", "windlass/retry", "1")).unwrap();
    assert_eq!(rig.drain(), "a");
}

#[test]
fn the_last_fifty_runs_are_kept_with_the_one_that_applied_the_spec() {
    let mut rig = Rig::with(&tasks("a"));
    for _ in 0..55 {
        rig.drain();
        rig.ask(trigger("r", "deploy", "")).unwrap();
    }
    let kept = rig.store.0.keys().filter_map(|key| match key {
        Key::Run(_, number) => Some(number.0),
        _ => None,
    });
    assert_eq!(kept.collect::<Vec<_>>(), [1].into_iter().chain(7..=56).collect::<Vec<_>>());
}

#[test]
fn the_status_counts_the_tasks_that_need_a_person_while_others_go_on() {
    let mut rig = Rig::with(
        "tasks: [{name: a, kind: Dummy}, {name: b, kind: Dummy}, {name: c, kind: Dummy}, \
         {name: ok, kind: Approval}], plans: {deploy: {phases: [{name: p, strategy: parallel, \
         steps: [{name: x, tasks: [a, ok, b]}, {name: y, tasks: [c]}]}]}}",
    );
    let counts = |rig: &Rig| {
        let status = rig.get("r").status();
        (status.pending_approvals, status.lost_tasks)
    };
    rig.finish("a");
    assert_eq!(counts(&rig), (1, 0));
    rig.restart();
    rig.hello();
    assert_eq!(counts(&rig), (1, 0));
    rig.ask(Action::Answer(name("r"), Answer { granted: true, ..Answer::default() })).unwrap();
    assert_eq!(counts(&rig), (0, 0));
    rig.end("b", Ending::Unknown("it crashed".into()));
    assert_eq!((counts(&rig), &*rig.busy()), ((0, 1), "c"));
}

#[test]
fn a_result_that_only_leads_to_the_next_task_stores_only_those_two() {
    let mut rig = Rig::with(&tasks("a b"));
    let (attempt, ending) = (rig.running[0].id, done(json!({"port": 80})));
    rig.fleet.report(rig.now, &runner(), Report::Result { attempt, log_lines: 0, ending });
    let decisions = rig.fleet.decide(rig.now);
    assert_eq!((decisions.changes.len(), decisions.tasks.len()), (2, 2));
}

#[test]
fn only_failures_in_a_row_use_up_the_attempts() {
    let mut rig = Rig::with("tasks: [{name: a, kind: Dummy, retry: {attempts: 2, backoff: 1s}}]");
    for _ in 0..5 {
        rig.end("a", failed(false));
        rig.pass(1);
        rig.end("a", Ending::Yielded { after: Default::default(), message: "gate".into() });
        rig.pass(1);
    }
    assert_eq!(rig.end("a", failed(false)).attempt, 6);
    rig.pass(1);
    rig.end("a", failed(false));
    assert_eq!(rig.ready(), "False TaskFailed");
}

#[test]
fn a_task_waits_for_a_runner_that_knows_all_of_its_spec() {
    for lacking in ["Terraform/2", "Terraform.approval", "Terraform.approval=manual"] {
        let (mut rig, mut profile) = (Rig::new(), crate::requests::profile("old", 16, &[]));
        profile.capabilities.remove(lacking);
        rig.report(Report::Hello { profile, paused: None, attempts: [].into() });
        let plan = "{name: a, kind: Terraform, spec: {approval: manual}}";
        rig.apply(&resource("r", &format!("tasks: [{{name: first, kind: Dummy}}, {plan}]")));
        assert_eq!(rig.drain(), "first");
        assert!(rig.message().contains(lacking), "{}", rig.message());
        rig.hello();
        assert_eq!(rig.busy(), "a");
    }
}

#[test]
fn a_stored_blueprint_says_what_an_unquoted_word_means() {
    let mut rig = Rig::new();
    rig.apply(
        "{apiVersion: windlass/v1, kind: Blueprint, metadata: {name: b}, spec: {version: '1',
          parameters: [{name: country, type: string}, {name: flag, type: boolean}, {name: any}],
          tasks: [{name: a, kind: Helm, spec: {chart: c, values: '{{ params }}'}}]}}",
    );
    let with = |any: &str| {
        let params = format!("params: {{country: NO, flag: off, any: {any}}}");
        resource("r", &format!("blueprint: {{name: b, version: '1'}}, {params}"))
    };
    assert!(rig.refusal(crate::requests::apply(&with("no"), false)).contains("spec.params.any"));
    rig.apply(&with("False"));
    let expected = serde_json::json!({"country": "NO", "flag": false, "any": false});
    assert_eq!(rig.running[0].spec["values"], expected);
}
