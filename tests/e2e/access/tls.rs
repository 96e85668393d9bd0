//! TLS, mutual TLS, and certificates that change.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};
use windlass_tests::{
    Cluster, Process, Runner, RunnerSetup, Sandbox, Scheduler, binary, resource, tool,
};

use super::SPEC;

const SERVER: [&str; 4] = ["--tls-cert", "server.pem", "--tls-key", "server.key"];
const LOOPBACK: &str = "-addext subjectAltName=IP:127.0.0.1";

/// Makes `NAME.pem` and `NAME.key` in a sandbox.
struct Openssl(PathBuf, Sandbox);

impl Openssl {
    fn new(sandbox: &Sandbox) -> Option<Self> {
        Some(Self(tool("openssl", "TLS")?, sandbox.clone()))
    }

    fn make(&self, name: &str, more: &str) {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
             -keyout {name}.key -out {name}.pem {more}"
        );
        let mut command = self.1.command(&self.0);
        Process::spawn(&self.1, command.args(arguments.split_whitespace())).finish().succeeds();
    }

    fn authority(&self, name: &str) {
        self.make(name, "");
    }

    /// A server of HTTPS with the certificate `name`, and its port.
    fn serve(&self, name: &str) -> (Process, String) {
        let arguments =
            format!("s_server -www -accept 127.0.0.1:0 -cert {name}.pem -key {name}.key");
        let mut command = self.1.command(&self.0);
        let mut server = Process::spawn(&self.1, command.args(arguments.split_whitespace()));
        let port = server.wait_for("ACCEPT 127.0.0.1:");
        (server, port)
    }

    fn issue(&self, name: &str, by: &str) {
        let leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        self.make(name, &format!("{leaf} -CA {by}.pem -CAkey {by}.key"));
    }
}

fn copy(sandbox: &Sandbox, from: &str, to: &str) {
    fs::copy(sandbox.path(from), sandbox.path(to)).unwrap();
}

#[test]
fn over_tls_work_gets_done_and_an_unknown_certificate_is_not_trusted() {
    let sandbox = Sandbox::new();
    let Some(openssl) = Openssl::new(&sandbox) else {
        return;
    };
    openssl.authority("ca");
    openssl.authority("other");
    openssl.issue("server", "ca");
    let scheduler = Scheduler::start(&sandbox, &SERVER);
    let url = format!("https://{}", scheduler.address());
    let cli = scheduler.cli().env("WINDLASS_SERVER", &url);
    let mut distrustful = cli.env("SSL_CERT_FILE", "ca.pem").spawn("get --ca-cert other.pem");
    let mut plaintext = scheduler.cli().spawn("get");

    let _runner =
        Runner::start(&sandbox, &url, RunnerSetup::named("a").env("SSL_CERT_FILE", "ca.pem"));
    cli.env("SSL_CERT_FILE", "ca.pem").apply_and_wait(&resource("app", SPEC)).succeeds();
    assert_eq!(sandbox.trace().lines(), ["ran"]);
    distrustful.finish().fails().says("certificate").says("--ca-cert");
    plaintext.finish().fails().says("write https://");

    scheduler.cli().run("get --ca-cert ca.pem").is_refused().says("https://");
    cli.run("get --ca-cert ca.key").is_refused().says("ca.key does not hold PEM certificates");
    let mut mismatched = sandbox.command(binary("windlass-scheduler"));
    mismatched.args(["--data-dir", "second", "--listen", "127.0.0.1:0"]);
    mismatched.args(["--tls-cert", "server.pem", "--tls-key", "other.key"]);
    Process::spawn(&sandbox, &mut mismatched).finish().fails().says("private key of server.pem");
}

#[test]
fn mutual_tls_follows_changed_files_and_half_written_ones_stop_nothing() {
    let sandbox = Sandbox::new();
    let Some(openssl) = Openssl::new(&sandbox) else {
        return;
    };
    for ca in ["old", "new"] {
        openssl.authority(ca);
        for end in ["server", "client"] {
            openssl.issue(&format!("{ca}-{end}"), ca);
        }
    }
    let install = |ca: &str, files: &[&str]| {
        files.iter().for_each(|file| copy(&sandbox, &format!("{ca}-{file}"), file));
    };
    install("old", &["server.pem", "server.key", "client.pem", "client.key"]);
    copy(&sandbox, "old.pem", "ca.pem");
    let mut scheduler =
        Scheduler::start(&sandbox, &[&SERVER[..], &["--tls-client-ca", "ca.pem"]].concat());
    let url = format!("https://{}", scheduler.address());
    let bare = scheduler.cli().env("WINDLASS_SERVER", &url);
    let client = |trusts: &str, issuer: &str| {
        (bare.env("WINDLASS_CA_CERT", format!("{trusts}.pem")))
            .env("WINDLASS_CLIENT_CERT", format!("{issuer}-client.pem"))
            .env("WINDLASS_CLIENT_KEY", format!("{issuer}-client.key"))
    };
    let flags =
        ["--ca-cert", "ca.pem", "--client-cert", "client.pem", "--client-key", "client.key"];
    let runner = Runner::start(&sandbox, &url, RunnerSetup::named("a").flags(&flags));
    let mut anonymous = bare.spawn("get --ca-cert old.pem");
    client("old", "old").apply_and_wait(&resource("first", SPEC)).succeeds();
    anonymous.finish().fails().says("--client-cert");
    assert!(scheduler.stderr().contains("peer sent no certificates"));

    install("new", &["client.pem"]);
    scheduler.restart();
    client("old", "old").apply_and_wait(&resource("second", SPEC)).succeeds();
    assert!(runner.stderr().contains("going on with the earlier TLS files"));
    for half in [sandbox.read("new-server.pem"), sandbox.read("new-server.pem")[..200].into()] {
        sandbox.write("server.pem", half);
        client("old", "old").run("get").succeeds();
    }
    assert!(scheduler.stderr().contains("going on with the earlier TLS files"));

    install("new", &["server.pem", "server.key", "client.key"]);
    copy(&sandbox, "new.pem", "ca.pem");
    client("new", "new").run("get").succeeds();
    client("new", "old").run("get").fails();
    scheduler.restart();
    client("new", "new").apply_and_wait(&resource("third", SPEC)).succeeds();
}

fn one_task(name: &str, kind: &str, spec: Value) -> String {
    resource(name, &json!({"tasks": [{"name": "ask", "kind": kind, "spec": spec}]}).to_string())
}

#[test]
fn a_self_signed_certificate_works_as_ca_if_its_name_and_dates_are_right() {
    let cluster = Cluster::start();
    let Some(openssl) = Openssl::new(&cluster.sandbox) else {
        return;
    };
    let dated =
        |from, to| format!("{LOOPBACK} -not_before {from}0101000000Z -not_after {to}0101000000Z");
    openssl.make("other", LOOPBACK);
    for (name, options, ca, refusal) in [
        ("own", LOOPBACK.into(), "own", None),
        ("common", "-subj /CN=127.0.0.1".into(), "common", None),
        ("stranger", LOOPBACK.into(), "other", Some("invalid peer certificate")),
        ("unnamed", String::new(), "unnamed", Some("not valid for name")),
        (
            "misnamed",
            "-subj /CN=127.0.0.1 -addext subjectAltName=DNS:shop.test".into(),
            "misnamed",
            Some("not valid for name"),
        ),
        ("expired", dated(2001, 2002), "expired", Some("expired")),
        ("early", dated(2201, 2202), "early", Some("not valid yet")),
    ] {
        openssl.make(name, &options);
        let (_server, port) = openssl.serve(name);
        let ca = cluster.sandbox.read(&format!("{ca}.pem"));
        let spec = json!({"url": format!("https://127.0.0.1:{port}/"), "method": "GET", "ca": ca});
        let shown = cluster.apply_and_wait(&one_task(name, "Webhook", spec));
        match refusal {
            Some(why) => shown.fails().says("invalid peer certificate").says(why),
            None => shown.succeeds(),
        };
    }
}

#[test]
fn self_signed_certificates_work_for_the_scheduler_its_clients_and_a_grpc_probe() {
    let cluster = Cluster::start();
    let sandbox = Sandbox::new();
    let Some(openssl) = Openssl::new(&sandbox) else {
        return;
    };
    for name in ["server", "client", "stranger"] {
        openssl.make(name, LOOPBACK);
    }
    let mut scheduler = Scheduler::start(&sandbox, &SERVER);
    let (address, ca) = (scheduler.address(), sandbox.read("server.pem"));
    let probe = json!({"type": "grpc", "address": address, "ca": ca, "timeout": "10s"});
    cluster.apply_and_wait(&one_task("probe", "Probe", probe)).succeeds();
    let cli = scheduler.cli().env("WINDLASS_SERVER", format!("https://{address}"));
    cli.env("SSL_CERT_FILE", "server.pem").run("get").succeeds();
    drop(scheduler);

    scheduler =
        Scheduler::start(&sandbox, &[&SERVER[..], &["--tls-client-ca", "client.pem"]].concat());
    let cli = scheduler.cli().env("WINDLASS_SERVER", format!("https://{}", scheduler.address()));
    let get = |name| {
        cli.run(&format!(
            "get --ca-cert server.pem --client-cert {name}.pem --client-key {name}.key"
        ))
    };
    get("client").succeeds();
    get("stranger").fails();
}
