use serde_json::{Value, json};
use windlass_proto::v1::{
    Assignment, Workspace,
    attempt_result::{Done, Failed, Outcome},
    runner_message::Body,
};

use crate::{
    attempt::{Context, Controls, perform},
    ids::AttemptId,
    services::Services,
    testing::{answer_once, assignment},
};

struct Performed {
    outcome: Outcome,
    log: String,
    checkpoint: bytes::Bytes,
}

impl Performed {
    fn done(&self) -> &Done {
        let Outcome::Done(done) = &self.outcome else { panic!("{:?}", self.outcome) };
        done
    }

    fn failed(&self) -> &Failed {
        let Outcome::Failed(failed) = &self.outcome else { panic!("{:?}", self.outcome) };
        failed
    }
}

async fn attempt(kind: &str, spec: Value, change: impl FnOnce(&mut Assignment)) -> Performed {
    let (services, _dir) = Services::temporary();
    let (id, mut assignment) = (AttemptId::from("a"), assignment("a", kind, &spec));
    change(&mut assignment);
    let controls = Controls::default();
    controls.checkpoint_stored.send_replace(u64::MAX);
    services.journal.accept(&id);
    let outcome =
        perform(super::find(kind), Context::new(services.clone(), assignment.into(), controls))
            .await;

    let (mut log, mut sent) = (String::new(), 0);
    while let Some((_, chunk)) = services.journal.next_chunk(&id, |_| Some(sent)) {
        log += str::from_utf8(&chunk.text().unwrap()).unwrap();
        sent = chunk.end_line();
    }
    let checkpoint = match services.journal.reports().pop() {
        Some(Body::Checkpoint(checkpoint)) => checkpoint.data,
        _ => bytes::Bytes::new(),
    };
    Performed { outcome, log, checkpoint }
}

async fn exec(spec: Value) -> Performed {
    attempt("Exec", spec, |_| {}).await
}

#[tokio::test]
async fn each_word_reaches_the_program_untouched() {
    let word = "; rm x $(id) 'a\"\n{{ 6*7 }}";
    assert_eq!(exec(json!({"command": ["printf", "[%s]", word]})).await.log, format!("[{word}]\n"));
}

#[tokio::test]
async fn a_variable_that_is_too_long_for_the_system_is_named_as_the_cause() {
    let performed = exec(json!({"command": ["true"], "env": {"X": "x".repeat(3 << 20)}})).await;
    let failed = performed.failed();
    assert!(failed.fatal && failed.message.contains("variables are too long"), "{failed:?}");
}

#[tokio::test]
async fn a_script_and_its_outputs_mean_the_same_as_windows_saves_them() {
    let script =
        "#!/bin/sh\r\nprintf '\\357\\273\\277a=1\\r\\n' > \"$WINDLASS_OUTPUT\"\r\ntrue\r\n";
    assert_eq!(exec(json!({"script": script})).await.done().outputs_json, r#"{"a":"1"}"#);
}

#[tokio::test]
async fn a_relative_program_is_found_in_the_workdir_and_knows_its_attempt() {
    let script = "#!/bin/sh\necho \"at=$WINDLASS_RESOURCE/$WINDLASS_RUN/$WINDLASS_IDEMPOTENCY_KEY/$X\" > $WINDLASS_OUTPUT";
    let files = [("sub/deploy.sh".into(), script.into())].into();
    let spec = json!({"command": ["./deploy.sh"], "workdir": "sub", "env": {"X": "y"}});
    let performed =
        attempt("Exec", spec, |a| a.workspace = Some(Workspace { files, archives: vec![] })).await;
    assert_eq!(performed.done().outputs_json, r#"{"at":"shop/4/key-1/y"}"#);
}

#[tokio::test]
async fn a_script_stops_at_an_error_unless_its_own_interpreter_goes_on() {
    assert_eq!(exec(json!({"script": "false\necho on"})).await.log, "");
    assert_eq!(exec(json!({"script": "#!/usr/bin/env sh\nfalse\necho on"})).await.log, "on\n");
}

#[tokio::test]
async fn an_exit_code_is_transient_unless_it_is_listed() {
    for (code, fatal) in [(3, false), (4, true)] {
        let performed =
            exec(json!({"script": format!("seq 30; exit {code}"), "fatalExitCodes": [4]})).await;
        let failed = performed.failed();
        assert_eq!((failed.exit_code, failed.fatal), (Some(code), fatal));
        assert_eq!((failed.log_tail.len(), failed.log_tail[19].as_str()), (20, "30"));
    }
}

#[tokio::test]
async fn a_time_out_is_transient() {
    let timeout = std::time::Duration::from_millis(50).try_into().ok();
    let performed =
        attempt("Exec", json!({"command": ["sleep", "60"]}), |a| a.timeout = timeout).await;
    assert!(performed.failed().message.starts_with("timed out after") && !performed.failed().fatal);
}

#[tokio::test]
async fn what_another_try_cannot_mend_is_fatal_and_named() {
    let cases = [
        (json!({"command": ["no-such-program"]}), "no-such-program"),
        (json!({"command": ["./missing.sh"]}), "./missing.sh"),
        (json!({"command": ["true"], "workdir": "nowhere"}), "nowhere"),
        (json!({"script": "echo oops > $WINDLASS_OUTPUT"}), "line 1"),
        (json!({"script": "head -c 1048577 /dev/zero > $WINDLASS_OUTPUT"}), "1 MiB"),
        (json!({"command": ["true"]}), "artifact `out.txt`"),
    ];
    for (spec, cause) in cases {
        let performed = attempt("Exec", spec, |a| a.artifacts = vec!["out.txt".into()]).await;
        assert!(
            performed.failed().fatal && performed.failed().message.contains(cause),
            "{:?}",
            performed.outcome
        );
    }
}

#[tokio::test]
async fn a_secret_is_masked_in_the_log_and_taints_the_outputs_that_hold_it() {
    let script = r#"printf hun; sleep 0.05; echo ter2; printf 'url=x:hunter2@h\nport=1\n' > $WINDLASS_OUTPUT"#;
    let performed =
        attempt("Exec", json!({"script": script}), |a| a.masked = vec!["hunter2".into()]).await;
    assert_eq!(performed.log, "***\n");
    assert_eq!(performed.done().tainted_outputs, ["url"]);
}

#[tokio::test]
async fn a_secret_in_a_key_fails_the_task_for_good_and_is_not_quoted() {
    for (secret, written) in [
        ("hunter2", "x-hunter2=1"),
        ("hunter2", r#"{"a": [{"hunter2": 1}]}"#),
        ("hunter2==", "hunter2=="),
        ("hunter2", "aHVudGVyMg=="),
    ] {
        let script = format!("echo '{written}' > $WINDLASS_OUTPUT");
        let performed =
            attempt("Exec", json!({"script": script}), |a| a.masked = vec![secret.into()]).await;
        let failed = performed.failed();
        assert!(failed.fatal, "{written}");
        assert_eq!(failed.message, crate::attempt::outputs::OutputsError::SecretKey.to_string());
    }
}

#[tokio::test]
async fn a_sensitive_output_may_hold_its_own_name() {
    let script = "echo password=password > $WINDLASS_OUTPUT";
    let performed = attempt("Exec", json!({"script": script}), |a| {
        a.sensitive_outputs = vec!["password".into()]
    })
    .await;
    assert_eq!(performed.done().tainted_outputs, ["password"]);
}

#[tokio::test]
async fn a_sensitive_output_is_masked_when_the_task_fails_too() {
    let script = "echo pw=hunter2 > $WINDLASS_OUTPUT; echo it is hunter2; exit 1";
    let performed =
        attempt("Exec", json!({"script": script}), |a| a.sensitive_outputs = vec!["pw".into()])
            .await;
    assert_eq!(performed.log, "it is ***\n");
    assert_eq!(performed.failed().log_tail, ["it is ***"]);
}

#[tokio::test]
async fn a_dummy_ends_as_its_spec_says() {
    let dummy = |spec| attempt("Dummy", spec, |_| {});
    assert_eq!(*dummy(json!({})).await.done(), Done::default());
    assert!(!dummy(json!({"wantErr": true})).await.failed().fatal);
    assert!(dummy(json!({"wantErr": true, "fatal": true})).await.failed().fatal);
    assert!(matches!(dummy(json!({"done": false})).await.outcome, Outcome::Yielded(_)));
}

#[tokio::test]
async fn a_probe_carries_its_streak_from_try_to_try() {
    let spec = json!({"type": "exec", "exec": ["true"], "successThreshold": 2});
    let first = attempt("Probe", spec.clone(), |_| {}).await;
    assert!(
        matches!(&first.outcome, Outcome::Yielded(yielded) if yielded.message.contains("1 of 2"))
    );
    let second = attempt("Probe", spec, |a| a.checkpoint = first.checkpoint).await;
    assert_eq!(*second.done(), Done::default());
}

#[tokio::test]
async fn a_probe_fails_for_good_when_its_time_is_over_but_a_new_run_starts_afresh() {
    let spec = json!({"type": "exec", "exec": ["false"]});
    let old = r#"{"version":1,"run":4,"opened_unix_millis":0,"passes":0}"#;
    let late = attempt("Probe", spec.clone(), |a| a.checkpoint = old.into()).await;
    assert!(late.failed().fatal && late.failed().message.contains("within 5m"));
    let next_run = attempt("Probe", spec, |a| (a.checkpoint, a.run) = (old.into(), 5)).await;
    assert!(matches!(next_run.outcome, Outcome::Yielded(_)));
}

#[tokio::test]
async fn a_probe_honours_retry_after_until_its_time_is_over() {
    for (asked, pauses) in [(60, 60..=60), (3600, 290..=300)] {
        let (url, _) = answer_once(&format!("503 Busy\r\nretry-after: {asked}"), "").await;
        let performed = attempt("Probe", json!({"type": "http", "url": url}), |_| {}).await;
        let Outcome::Yielded(yielded) = performed.outcome else { panic!("it did not yield") };
        assert!(pauses.contains(&yielded.after.unwrap().seconds), "{yielded:?}");
    }
}

#[tokio::test]
async fn a_webhook_sends_the_default_body_and_its_key_and_takes_no_outputs() {
    let (url, request) = answer_once("202 Accepted", r#"{"id": 1}"#).await;
    let performed = attempt("Webhook", json!({"url": url, "metadata": {"a": "b"}}), |_| {}).await;
    assert_eq!(*performed.done(), Done::default());
    let request = request.await.unwrap();
    let (head, body) = request.split_once("\r\n\r\n").unwrap();
    assert!(head.starts_with("POST / ") && head.contains("idempotency-key: key-1"), "{head}");
    let expected = json!({
        "name": "shop", "namespace": "default", "phase": "Progressing", "checksum": "sum", "metadata": {"a": "b"},
    });
    assert_eq!(serde_json::from_str::<Value>(body).unwrap(), expected);
}

#[tokio::test]
async fn a_webhooks_status_decides_whether_it_is_tried_again() {
    let cases = [
        ("408 X", false),
        ("429 X", false),
        ("503 X", false),
        ("404 X", true),
        ("302 X\r\nlocation: /b", true),
    ];
    for (head, fatal) in cases {
        let (url, _) = answer_once(&format!("{head}\r\nretry-after: 7"), "not now").await;
        let performed = attempt("Webhook", json!({"url": url}), |_| {}).await;
        let failed = performed.failed();
        assert_eq!((failed.fatal, failed.retry_after.unwrap().seconds), (fatal, 7), "{head}");
        assert!(failed.message.contains(&head[..3]) && failed.message.ends_with("not now"));
    }
}

#[tokio::test]
async fn a_gate_yields_on_any_refusal() {
    let (url, _) = answer_once("403 Forbidden\r\nretry-after: 60", "").await;
    let performed = attempt("Webhook", json!({"url": url, "gate": true}), |_| {}).await;
    assert!(
        matches!(performed.outcome, Outcome::Yielded(yielded) if yielded.after.unwrap().seconds == 60)
    );
}

#[tokio::test]
async fn a_header_with_a_line_break_is_refused_and_not_quoted() {
    let (url, _) = answer_once("200 OK", "").await;
    let performed =
        attempt("Webhook", json!({"url": url, "headers": {"X-Key": "top\r\nX: y"}}), |_| {}).await;
    let failed = performed.failed();
    assert!(failed.fatal && failed.message.contains("X-Key") && !failed.message.contains("top"));
}
