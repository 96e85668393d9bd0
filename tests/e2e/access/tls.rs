//! TLS, mutual TLS, and certificates that change.

use std::{fs, path::PathBuf};

use windlass_tests::{Process, Runner, RunnerSetup, Sandbox, Scheduler, binary, resource, tool};

use super::SPEC;

const SERVER: [&str; 4] = ["--tls-cert", "server.pem", "--tls-key", "server.key"];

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
