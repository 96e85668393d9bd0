//! Webhook tasks.

use std::time::Duration;

use serde_json::{Value, json};
use windlass_tests::{Cluster, HttpServer, Response, resource};

/// A resource whose one task calls `server`. `spec` and `task` are further fields.
fn manifest(server: &HttpServer, task: &str, spec: &str) -> String {
    let url = server.url();
    let task = format!(
        "{{name: hook, kind: Webhook, spec: {{url: '{url}/hooks/{{{{ params.v }}}}', {spec}}}, {task}}}"
    );
    resource("app", &format!("{{params: {{v: 'a/b \"c\"'}}, tasks: [{task}]}}"))
}

/// Gives these answers in turn, and then 204.
fn answering(answers: Vec<Response>) -> HttpServer {
    let mut answers = answers.into_iter();
    HttpServer::start(move |_| answers.next().unwrap_or(Response::status(204)))
}

#[test]
fn the_default_body_is_flaggers_and_values_stay_text() {
    let cluster = Cluster::start();
    let server = answering(vec![Response::status(202)]);
    let spec = "headers: {X-Version: '{{ params.v }}'}, metadata: {version: '{{ params.v }}'}";
    cluster.apply_and_wait(&manifest(&server, "", spec)).succeeds();

    let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!([&request.method, &request.target], ["POST", "/hooks/a%2Fb%20%22c%22"]);
    assert_eq!(request.header("content-type"), "application/json");
    assert_eq!(request.header("x-version"), "a/b \"c\"");
    let mut body: Value = serde_json::from_slice(&request.body).unwrap();
    assert!(body.as_object_mut().unwrap().remove("checksum").unwrap().is_string());
    assert_eq!(
        body,
        json!({"name": "app", "namespace": "default", "phase": "Progressing", "metadata": {"version": "a/b \"c\""}})
    );
}

#[test]
fn retry_after_is_honoured_and_the_idempotency_key_lasts_for_one_run() {
    let cluster = Cluster::start();
    let server = answering(vec![Response::status(503).header("Retry-After: 1")]);
    cluster.apply_and_wait(&manifest(&server, "retry: {attempts: 2, backoff: 1ms}", "")).succeeds();
    cluster.run("annotate app windlass/retry=1 --wait").succeeds();

    let [first, second, rerun] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    // The scheduler keeps time in whole milliseconds.
    assert!(second.time - first.time >= Duration::from_millis(999));
    assert_eq!(first.header("idempotency-key"), second.header("idempotency-key"));
    assert_ne!(first.header("idempotency-key"), rerun.header("idempotency-key"));
}

#[test]
fn a_refusal_is_not_retried() {
    let cluster = Cluster::start();
    let server = answering(vec![Response::status(403)]);
    cluster
        .apply_and_wait(&manifest(&server, "retry: {attempts: 3, backoff: 1ms}", ""))
        .fails()
        .says("403");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_gate_asks_until_the_answer_is_2xx() {
    let cluster = Cluster::start();
    let server = answering([403, 500, 302].map(Response::status).into());
    cluster.apply_and_wait(&manifest(&server, "", "gate: true, interval: 20ms")).succeeds();
    assert_eq!(server.requests().len(), 4);
}
