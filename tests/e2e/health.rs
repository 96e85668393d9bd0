//! Health checks and Probe tasks.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use windlass_tests::{ClosedPort, Cluster, HttpServer, Response, RunnerSetup, resource, until};

const HEALTHY: (&str, &str) = ("True", "HealthCheckSucceed");
const UNHEALTHY: (&str, &str) = ("False", "HealthCheckFailed");

/// A resource whose one task records `deploy`, with these checks.
fn checked(checks: &str) -> String {
    let task = "{name: t, kind: Exec, spec: {command: record deploy}}";
    resource("app", &format!("\n  tasks: [{task}]\n  healthChecks: {checks}"))
}

#[test]
fn checks_of_every_type_are_fed_by_outputs() {
    let cluster = Cluster::start();
    let web = HttpServer::start(|_| Response::status(200).body("pong"));
    let spec = r#"
  tasks:
    - name: up
      kind: Exec
      spec: {script: 'printf "web=WEB\napi=API\nword=a b\n" > "$WINDLASS_OUTPUT"'}
  healthChecks:
    - {name: port, type: tcp, address: "{{ outputs.web }}"}
    - name: page
      type: http
      url: "http://{{ outputs.web }}/ping?q={{ outputs.word }}"
      headers: {X-Word: "{{ outputs.word }}"}
      expectBody: pong
    - {name: api, type: grpc, address: "{{ outputs.api }}"}
    - {name: command, exec: "sh -c 'record $RUNNER $1' - ${output.word}", runnerSelector: {name: b}}"#;
    let spec = spec.replace("WEB", &web.address()).replace("API", cluster.scheduler.address());
    cluster.apply_and_wait(&resource("app", &spec)).succeeds();

    let status = cluster.describe("app");
    assert_eq!([status.ready(), status.condition("HealthCheck")], [HEALTHY; 2]);
    assert_eq!(cluster.trace.lines(), ["b a b"]);
    let request = &web.requests()[0];
    assert_eq!(
        [&request.method, &request.target, request.header("x-word")],
        ["GET", "/ping?q=a%20b", "a b"]
    );
}

#[test]
fn checks_of_every_type_fail_with_their_cause() {
    let cluster = Cluster::start();
    let closed = ClosedPort::reserve();
    let web = HttpServer::start(|request| {
        Response::status(if request.target == "/" { 200 } else { 503 })
    });
    let checks = "
    - &soon {name: port, address: 'CLOSED', type: tcp, timeout: 300ms, interval: 50ms}
    - {<<: *soon, name: api, type: grpc, address: 'API', service: shop.Orders}
    - {name: page, url: 'WEB/down', timeout: 300ms, interval: 50ms}
    - {name: body, url: 'WEB/', expectBody: welcome, timeout: 300ms, interval: 50ms}
    - {name: command, exec: sh -c 'echo no bucket; exit 3', timeout: 300ms, interval: 50ms}"
        .replace("CLOSED", &closed.address())
        .replace("API", cluster.scheduler.address())
        .replace("WEB", &web.url());
    cluster.apply_and_wait(&checked(&checks)).fails();
    let causes = [
        ("port", "refused"),
        ("api", "service not registered"),
        ("page", "503"),
        ("body", "welcome"),
        ("command", "no bucket"),
    ];
    for (name, cause) in causes {
        let status = cluster.until("app", |it| {
            let check = it.check(name);
            check["status"] == "False" && check["message"].as_str().unwrap().contains(cause)
        });
        assert_eq!([status.ready(), status.condition("HealthCheck")], [UNHEALTHY; 2]);
    }
}

#[test]
fn ready_is_unknown_until_the_checks_pass() {
    let cluster = Cluster::start();
    cluster.apply(&checked("[{name: up, exec: is-open up, interval: 50ms}]"));
    let status = cluster.until("app", |it| it.run()["state"] == "Succeeded");
    assert_eq!(status.ready(), ("Unknown", "AppliedSucceed"));
    assert_eq!(status.condition("HealthCheck"), ("Unknown", "HealthChecking"));
    cluster.sandbox.open("up");
    cluster.run("wait app").succeeds();
    assert_eq!(cluster.describe("app").ready(), HEALTHY);
}

#[test]
fn a_check_past_its_time_out_recovers_without_a_run() {
    let cluster = Cluster::start();
    cluster
        .apply_and_wait(&checked("[{name: up, exec: is-open up, interval: 50ms, timeout: 200ms}]"))
        .fails();
    assert_eq!(cluster.describe("app").ready(), UNHEALTHY);
    cluster.sandbox.open("up");
    cluster.until("app", |it| it.ready() == HEALTHY);
    assert_eq!(cluster.trace.lines(), ["deploy"]);
}

#[test]
fn the_success_threshold_counts_passes_in_a_row() {
    let cluster = Cluster::start();
    let mut answers = [200, 200, 500, 200, 500].into_iter();
    let web = HttpServer::start(move |_| Response::status(answers.next().unwrap_or(200)));
    let check =
        format!("[{{name: web, url: '{}', interval: 20ms, successThreshold: 3}}]", web.url());
    cluster.apply_and_wait(&checked(&check)).succeeds();
    assert!(web.requests().len() >= 8, "{:?}", web.requests());
}

#[test]
fn a_continuous_check_falls_at_its_threshold_and_recovers() {
    let cluster = Cluster::start();
    let passes_every = Arc::new(AtomicU16::new(1));
    let (period, mut count) = (passes_every.clone(), 0);
    let web = HttpServer::start(move |_| {
        count += 1;
        Response::status(if count % period.load(Ordering::SeqCst) == 0 { 200 } else { 500 })
    });
    let check = format!("[{{name: web, url: '{}', interval: 20ms, continuous: true}}]", web.url());
    cluster.apply_and_wait(&checked(&check)).succeeds();
    let conditions = || cluster.describe("app")["status"]["conditions"].clone();
    let before = conditions();

    passes_every.store(3, Ordering::SeqCst);
    let tries = web.requests().len();
    until("more tries", || web.requests().len() > tries + 12);
    assert_eq!(conditions(), before, "two failures in a row are below the threshold");

    passes_every.store(u16::MAX, Ordering::SeqCst);
    cluster.until("app", |it| it.ready() == UNHEALTHY);
    passes_every.store(1, Ordering::SeqCst);
    cluster.until("app", |it| it.ready() == HEALTHY);
    assert_eq!(cluster.trace.lines(), ["deploy"]);
}

#[test]
fn an_added_check_starts_at_once_and_a_passed_one_is_done() {
    let cluster = Cluster::start();
    let first = "\n    - {name: first, exec: record first, interval: 20ms}";
    let second = "\n    - {name: second, exec: record second}";
    cluster.apply_and_wait(&checked(first)).succeeds();
    cluster.trace.take();
    cluster.apply_and_wait(&checked(&[first, second].concat())).succeeds();
    assert_eq!(cluster.trace.lines(), ["second"]);
}

#[test]
fn checks_and_waiting_probes_use_no_slot() {
    let cluster = Cluster::with(&[], [RunnerSetup::named("a").slots(1)]);
    let gated = "
  tasks:
    - {name: gate, kind: Probe, spec: {check: db}}
    - {name: migrate, kind: Exec, spec: {script: record migrate; pass-gate go}}
  healthChecks: [{name: db, exec: is-open db, interval: 100ms}]";
    cluster.apply(&resource("gated", gated));
    cluster.until_task("gated", "gate", "Waiting");
    cluster.apply(&checked("[{name: up, exec: is-open db, interval: 50ms}]"));
    cluster.trace.wait_for("deploy");

    cluster.sandbox.open("db");
    cluster.trace.wait_for("migrate");
    cluster.run("wait app").succeeds();
    cluster.sandbox.open("go");
    cluster.run("wait gated").succeeds();
    assert_eq!(cluster.trace.lines(), ["deploy", "migrate"]);
}

#[test]
fn a_probe_fails_its_plan_when_its_time_is_over() {
    let cluster = Cluster::start();
    let spec = "{tasks: [{name: gate, kind: Probe, spec: {exec: is-open never, interval: 50ms, timeout: 200ms}}]}";
    cluster.apply_and_wait(&resource("app", spec)).fails().says("gate");
    assert_eq!(cluster.describe("app").ready(), ("False", "TaskFailed"));
}
