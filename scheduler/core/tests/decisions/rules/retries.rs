//! Every form of retry.

use serde_json::json;
use windlass_core::*;

use crate::{requests::*, rig::*};

fn spec(posthook: &str) -> String {
    let plan =
        format!("setup: [s], prehook: [pre], tasks: [a, b], posthook: [{posthook}], finally: [f]");
    format!("{}, plans: {{deploy: {{{plan}}}}}", tasks("s pre a b p q q2 f"))
}

/// A rig whose run has failed at `task`.
fn failed_at(task: &str) -> Rig {
    let mut rig = Rig::with(&spec("p, q"));
    while rig.busy() != task {
        rig.output(&rig.busy(), json!({"last": rig.busy()}));
    }
    rig.end(task, failed(true));
    rig.drain();
    rig
}

#[test]
fn a_retry_starts_where_it_is_told_and_keeps_the_rest() {
    for (from, skip, ran) in [
        (None, None, "b p q f"),
        (Some("a"), None, "a b p q f"),
        (Some("prehook"), Some("p"), "pre a b q f"),
        (None, Some("b"), "p q f"),
    ] {
        let mut rig = failed_at("b");
        let (from, skip) = (from.map(Into::into), skip.iter().map(ToString::to_string).collect());
        rig.retry(Retry { from, skip, reason: "flaky".into(), ..Retry::default() });
        assert_eq!(rig.run().rows[&TaskIndex(0)].kept_from, Some((RunNumber(1), TaskIndex(0))));
        assert_eq!(rig.drain(), ran);
        assert_eq!(
            (rig.ready().as_str(), rig.run().header.reason.as_str()),
            ("True AppliedSucceed", "flaky")
        );
    }
}

#[test]
fn a_retry_that_makes_no_sense_is_refused_with_the_cause() {
    let mut rig = failed_at("b");
    let retry = |from: Option<&str>| {
        Action::Retry(name("r"), Retry { from: from.map(Into::into), ..Retry::default() })
    };
    assert!(rig.refusal(retry(Some("posthok"))).contains("did you mean `posthook`"));
    rig.retry(Retry::default());
    assert!(rig.refusal(retry(None)).contains("still active"));
    rig.drain();
    assert!(rig.refusal(retry(None)).contains("nothing to retry"));
}

#[test]
fn a_retry_with_an_id_fires_once_ever() {
    let mut rig = failed_at("b");
    for ran in ["b", ""] {
        rig.retry(Retry { id: Some("ticket".into()), ..Retry::default() });
        assert_eq!(rig.busy(), ran);
        if !ran.is_empty() {
            rig.end("b", failed(true));
            rig.drain();
        }
    }
}

fn marked(value: &str) -> String {
    resource("r", &spec("p"))
        .replace("name: r}", &format!("name: r, labels: {{kubernetes.io/change-cause: {value}}}}}"))
}

#[test]
fn a_mark_fires_on_a_new_value_only() {
    let mut rig = Rig::new();
    for (text, ran) in [
        (marked("one"), "s pre a b p f"),
        (marked("one"), ""),
        (marked("two"), "pre a b p f"),
        (marked("two.setup"), "s pre a b p f"),
        (resource("r", &spec("p")), ""),
    ] {
        rig.apply(&text);
        assert_eq!(rig.drain(), ran);
    }
}

#[test]
fn a_loop_that_applies_a_file_neither_fires_its_mark_nor_undoes_a_patch() {
    let mut rig = Rig::new();
    rig.apply(&marked("one"));
    let labels = [("kubernetes.io/change-cause".into(), "by-hand".into())].into();
    rig.ask(Action::Patch(name("r"), Patch { labels, ..Patch::default() })).unwrap();
    assert_eq!(rig.drain(), "s pre a b p f pre a b p f");
    assert_eq!(rig.apply(&marked("one")).edit, Edit::Unchanged);
    assert_eq!(
        (rig.busy().as_str(), rig.get("r").metadata().labels.values().next().unwrap().as_str()),
        ("", "by-hand")
    );
}

#[test]
fn retry_posthook_runs_only_the_hook_that_failed_and_is_then_cleared() {
    let mut rig = failed_at("q");
    for ending in [failed(true), done(json!({}))] {
        rig.ask(retry_posthook("r", "installPosthook", None)).unwrap();
        rig.ask(retry_posthook("r", "deployPosthook", None)).unwrap();
        assert!(rig.get("r").operation().is_some());
        rig.end("q", ending);
        assert_eq!((rig.drain().as_str(), rig.get("r").operation()), ("f", None));
    }
    rig.ask(retry_posthook("r", "deployPosthook", None)).unwrap();
    assert!(rig.busy().is_empty() && rig.get("r").notice().contains("no posthook failed"));
}

#[test]
fn an_operation_s_id_is_used_up_even_when_it_starts_nothing() {
    let text = resource("r", &spec("p")).replacen(
        "spec:",
        "operation: {retryPosthook: deployPosthook, id: x}, spec:",
        1,
    );
    let mut rig = Rig::new();
    rig.apply(&text);
    rig.finish("s pre a b");
    rig.end("p", failed(true));
    rig.drain();
    rig.apply(&text);
    assert_eq!(rig.busy(), "");
}

#[test]
fn mending_a_failed_posthook_resumes_it_under_any_name() {
    let mut rig = failed_at("q");
    rig.apply(&resource("r", &spec("p, q2")));
    assert_eq!(rig.drain(), "q2 f");
    assert_eq!(rig.ready(), "True AppliedSucceed");
}

#[test]
fn a_change_and_a_retry_make_one_run_from_whichever_comes_first() {
    let mut rig = failed_at("q");
    let text = resource("r", &spec("p, q")).replace("command: b", "command: b2");
    rig.apply(&text.replacen("spec:", "operation: {retryPosthook: deployPosthook}, spec:", 1));
    assert_eq!((rig.drain().as_str(), rig.run().header.number), ("b p q f", RunNumber(2)));
}

fn gated(command: &str) -> String {
    resource(
        "r",
        &format!(
            "tasks: [{{name: ok, kind: Approval}}, {{name: a, kind: Exec, spec: {{command: {command}}}}}]"
        ),
    )
}

fn answer(granted: bool, digest: Option<String>) -> Action {
    Action::Answer(name("r"), Answer { granted, digest, ..Answer::default() })
}

#[test]
fn no_starting_point_skips_an_approval_that_was_not_granted() {
    let mut rig = Rig::new();
    rig.apply(&gated("a"));
    rig.ask(answer(false, None)).unwrap();
    let skip = Retry { skip: vec!["ok".into()], ..Retry::default() };
    assert!(rig.refusal(Action::Retry(name("r"), skip)).contains("cannot be skipped"));
    rig.retry(Retry { from: Some("a".into()), ..Retry::default() });
    assert_eq!(rig.busy(), "");
    rig.ask(answer(true, None)).unwrap();
    assert_eq!(rig.busy(), "a");
}

#[test]
fn an_approval_is_good_only_for_what_was_shown() {
    let mut rig = Rig::new();
    rig.apply(&gated("a"));
    let TaskState::Approval { digest, .. } = rig.run().rows[&TaskIndex(0)].state.clone() else {
        panic!()
    };
    rig.apply(&gated("a2"));
    assert!(rig.refusal(answer(true, Some(digest.0))).contains("stale"));

    rig.ask(answer(true, None)).unwrap();
    rig.end("a", failed(true));
    rig.ask(Action::Suspend(name("r"))).unwrap();
    rig.retry(Retry::default());
    rig.apply(&gated("a3"));
    rig.ask(Action::Resume(name("r"))).unwrap();
    assert!(rig.busy().is_empty() && rig.message().contains("waiting for approval"));
}

#[test]
fn an_approval_is_asked_again_if_what_comes_before_it_runs_again() {
    let plan = "{name: plan, kind: Dummy, continueOnError: true}";
    let mut rig = Rig::with(&format!(
        "tasks: [{plan}, {{name: ok, kind: Approval}}, {{name: a, kind: Dummy}}]"
    ));
    rig.end("plan", failed(true));
    rig.ask(answer(true, None)).unwrap();
    rig.end("a", failed(true));
    rig.retry(Retry::default());
    assert_eq!(rig.drain(), "plan");
    assert!(rig.message().contains("waiting for approval"));
}

#[test]
fn an_edit_that_started_no_run_is_not_covered_by_the_old_approval() {
    let text = |command| {
        let hooks = format!(
            "[{{name: ok, kind: Approval}}, {{name: h, kind: Exec, spec: {{command: {command}}}}}]"
        );
        resource(
            "r",
            &format!("{}, plans: {{deploy: {{prehook: {hooks}, tasks: [a]}}}}", tasks("a")),
        )
    };
    let from = |task: &str| Retry { from: Some(task.into()), ..Retry::default() };
    for past_it_first in [false, true] {
        let mut rig = Rig::new();
        rig.apply(&text("h"));
        rig.ask(answer(true, None)).unwrap();
        rig.drain();
        rig.apply(&text("h2"));
        if past_it_first {
            rig.retry(from("a"));
            assert_eq!(rig.drain(), "a");
        }
        rig.retry(from("h"));
        assert!(rig.busy().is_empty() && rig.message().contains("waiting for approval"));
    }
}

#[test]
fn a_rejection_stops_the_run_whatever_continue_on_error_says() {
    let mut rig = Rig::with(
        "tasks: [{name: ok, kind: Approval, continueOnError: true}, {name: a, kind: Dummy}]",
    );
    rig.ask(answer(false, None)).unwrap();
    assert_eq!((rig.busy().as_str(), rig.ready().as_str()), ("", "False TaskFailed"));
}

#[test]
fn a_task_that_was_skipped_on_request_stays_skipped() {
    let mut rig = failed_at("a");
    rig.retry(Retry { skip: vec!["b".into()], ..Retry::default() });
    rig.end("a", failed(true));
    rig.drain();
    rig.retry(Retry::default());
    assert_eq!(rig.drain(), "a p q f");
}

#[test]
fn a_cancel_withdraws_a_retry_that_has_not_started() {
    let mut rig = failed_at("a");
    rig.ask(Action::Suspend(name("r"))).unwrap();
    rig.retry(Retry::default());
    rig.ask(cancel("r", false)).unwrap();
    rig.ask(Action::Resume(name("r"))).unwrap();
    assert_eq!(rig.busy(), "");
}

#[test]
fn a_request_is_told_its_run_only_once_that_is_sure_and_the_run_names_the_request() {
    let mut rig = Rig::with(&tasks("a"));
    let request = Some(RequestId { id: "mine".into(), fingerprint: String::new() });
    let command =
        Command { request, requester: "admin".into(), action: trigger("r", "deploy", "") };
    assert!(matches!(rig.fleet.command(rig.now, command), Ok(Reply::Done { run: None, .. })));
    rig.apply(&resource("r", &tasks("b")));
    rig.drain();
    assert_eq!(
        (rig.run().header.number, rig.run().header.request.as_str()),
        (RunNumber(3), "mine")
    );
    assert!(matches!(
        rig.ask(trigger("r", "deploy", "")),
        Ok(Reply::Done { run: Some(RunNumber(4)), .. })
    ));
}

#[test]
fn a_retry_that_names_its_run_repeats_no_other() {
    let mut rig = Rig::with(&tasks("a"));
    let of_first = || Retry { run: Some(RunNumber(1)), ..Retry::default() };
    rig.end("a", failed(true));
    rig.retry(of_first());
    rig.end("a", failed(true));
    assert!(rig.refusal(Action::Retry(name("r"), of_first())).ends_with("run 2 is"));
    assert_eq!(rig.busy(), "");
}

#[test]
fn a_hook_whose_failure_is_no_longer_tolerated_runs_again() {
    let text = |tolerates: bool| {
        let hooks = format!("[{{name: f, kind: Dummy, continueOnError: {tolerates}}}, g]");
        resource(
            "r",
            &format!("{}, plans: {{deploy: {{tasks: [a], finally: {hooks}}}}}", tasks("a g")),
        )
    };
    let mut rig = Rig::new();
    rig.apply(&text(true));
    rig.finish("a");
    rig.end("f", failed(true));
    rig.end("g", failed(true));
    rig.apply(&text(false));
    assert_eq!(rig.drain(), "f g");
}
