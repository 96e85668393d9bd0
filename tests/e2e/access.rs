//! Tokens and TLS.

use std::{fs, os::unix::fs::PermissionsExt};

use tonic::Code;
use windlass_proto::v1::ListResourcesRequest;
use windlass_tests::{
    Api, Cluster, Process, Runner, RunnerSetup, Sandbox, Scheduler, binary, block_on, resource,
    tool,
};

const SPEC: &str = "{tasks: [{name: t, kind: Exec, spec: {command: record ran}}]}";

#[test]
fn only_the_admin_token_may_use_the_api() {
    let cluster = Cluster::start();
    let cases = [
        ("wrong".to_owned(), Code::Unauthenticated),
        (cluster.scheduler.runner_token(), Code::PermissionDenied),
    ];
    for (token, code) in cases {
        let mut resources = Api::new(&cluster.scheduler.url(), &token).resources();
        assert_eq!(
            block_on(resources.list(ListResourcesRequest::default())).unwrap_err().code(),
            code
        );
        cluster
            .env("WINDLASS_TOKEN", token)
            .feed("apply -f -", resource("app", SPEC))
            .is_refused()
            .says("token");
    }
    let tokenless = cluster.env("WINDLASS_TOKEN", "");
    tokenless.run("get").is_refused().says("WINDLASS_TOKEN");
    assert!(tokenless.items("get --token-file scheduler/admin.token").is_empty());
}

#[test]
fn a_runner_with_a_wrong_token_exits_and_says_why() {
    let cluster = Cluster::with(&[], []);
    for token in ["wrong".to_owned(), cluster.scheduler.admin_token()] {
        cluster.sandbox.write("scheduler/runner.token", token);
        let mut runner =
            Runner::start(&cluster.sandbox, &cluster.scheduler.url(), RunnerSetup::named("a"));
        runner.finish().fails().says("token");
    }
    assert!(cluster.items("runners").is_empty());
}

#[test]
fn tokens_and_the_key_are_private_and_outlast_a_restart() {
    let mut scheduler = Scheduler::start(&Sandbox::new(), &[]);
    for name in ["admin.token", "runner.token", "secrets.key"] {
        let mode = fs::metadata(scheduler.data_dir().join(name)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
    let cli = scheduler.cli();
    scheduler.terminate().succeeds();
    scheduler.restart();
    cli.run("get").succeeds();
}

#[test]
fn plaintext_beyond_loopback_is_refused() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(binary("windlass-scheduler"));
    command.env("WINDLASS_DATA_DIR", "data").env("WINDLASS_LISTEN", "0.0.0.0:0");
    let refusal = Process::spawn(&sandbox, &mut command).finish().fails();
    refusal.says("--allow-plaintext").never_says("listening on");
    sandbox.cli().run("dev --listen 0.0.0.0:0").is_refused().says("loopback");
}

#[test]
fn over_tls_work_gets_done_and_an_unknown_certificate_is_not_trusted() {
    let Some(openssl) = tool("openssl", "TLS") else {
        return;
    };
    let sandbox = Sandbox::new();
    for name in ["server", "other"] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
             -keyout {name}.key -out {name}.pem"
        );
        Process::spawn(&sandbox, sandbox.command(&openssl).args(arguments.split(' ')))
            .finish()
            .succeeds();
    }
    let scheduler =
        Scheduler::start(&sandbox, &["--tls-cert", "server.pem", "--tls-key", "server.key"]);
    let url = format!("https://{}", scheduler.address());
    let cli = scheduler.cli().env("WINDLASS_SERVER", &url);
    let mut distrustful = cli.env("SSL_CERT_FILE", "other.pem").spawn("get");
    let mut plaintext = scheduler.cli().spawn("get");

    let _runner =
        Runner::start(&sandbox, &url, RunnerSetup::named("a").env("SSL_CERT_FILE", "server.pem"));
    cli.env("SSL_CERT_FILE", "server.pem").apply_and_wait(&resource("app", SPEC)).succeeds();
    assert_eq!(sandbox.trace().lines(), ["ran"]);
    distrustful.finish().fails().says("certificate");
    plaintext.finish().fails();
}
