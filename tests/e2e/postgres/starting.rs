//! What `--database-url` means, and what keeps a scheduler from starting.

use windlass_tests::{Output, Postgres, Process, Sandbox, binary, eventually, tool};

use super::SUITE;

/// Starts a scheduler, and stops it if it listens.
fn start(sandbox: &Sandbox, url: &str, flags: &str) -> Output {
    let mut command = sandbox.command(binary("windlass-scheduler"));
    command.args(["--listen", "127.0.0.1:0"]).args(flags.split_whitespace());
    let mut process = Process::spawn(sandbox, command.env("WINDLASS_DATABASE_URL", url));
    eventually("the scheduler to listen or exit", || {
        (!process.is_running() || process.stdout().starts_with("listening on")).then_some(())
    });
    let output = if process.stdout().starts_with("listening on") {
        process.terminate()
    } else {
        process.finish()
    };
    output.never_says(Postgres::PASSWORD)
}

#[test]
fn a_start_that_cannot_work_names_the_cause_and_never_the_password() {
    let Some(postgres) = Postgres::shared(SUITE) else { return };
    let (sandbox, database) = (Sandbox::new(), postgres.create_database());
    let url = postgres.url(&database);
    let in_dir = |url: &str| start(&sandbox, url, "--data-dir data");

    start(&sandbox, &url, "--help").succeeds().says("--database-url");
    start(&sandbox, &url, "").fails().says("--admin-token-file must be given");
    in_dir(&url.replace("postgres:", "mysql:")).fails().says("must be postgres://");
    in_dir(&url.replace('@', "x@")).fails().says("password authentication failed");
    in_dir(&format!("{url}x")).fails().says("does not exist");
    in_dir(&format!("{url}?sslmode=require")).fails().says("does not support TLS");

    sandbox.write("password", format!("{}\n", Postgres::PASSWORD));
    let bare = url.replace(&format!(":{}", Postgres::PASSWORD), "");
    start(&sandbox, &bare, "--data-dir data --database-password-file password").succeeds();
    postgres.sql(&database, "UPDATE format SET version = 99");
    in_dir(&url).fails().says("format version 99");
}

#[test]
fn each_sslmode_checks_what_it_does_for_libpq() {
    let Some(openssl) = tool("openssl", SUITE) else { return };
    let sandbox = Sandbox::new();
    let issue = |name: &str, more: &str| {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.crt {more}"
        );
        let mut command = sandbox.command(&openssl);
        Process::spawn(&sandbox, command.args(line.split_whitespace())).finish().succeeds();
    };
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    issue("ca", "");
    issue("other", "");
    issue("server", &format!("{leaf} -addext subjectAltName=DNS:localhost"));
    issue("windlass", leaf);
    let postgres = Postgres::start_with(SUITE, |data| {
        for file in ["ca.crt", "server.crt", "server.key"] {
            std::fs::copy(sandbox.path(file), data.join(file)).unwrap();
        }
        let rules = "host all postgres all trust\nhostssl mutual all all cert\n\
                     hostssl all all all scram-sha-256\n";
        std::fs::write(data.join("pg_hba.conf"), rules).unwrap();
        "ssl = on\nssl_ca_file = 'ca.crt'\n".into()
    });
    let Some(postgres) = postgres else { return };
    postgres.sql("postgres", "CREATE DATABASE mutual OWNER windlass");
    let (by_number, mutual) = (postgres.url(&postgres.create_database()), postgres.url("mutual"));
    let by_name = by_number.replace("127.0.0.1", "localhost");

    for (url, options, refusal) in [
        (&by_number, "", None),
        (&by_number, "sslmode=disable", Some("no pg_hba.conf entry")),
        (&by_number, "sslmode=require", None),
        (&by_number, "sslmode=require&sslrootcert=other.crt", Some("UnknownIssuer")),
        (&by_number, "sslmode=verify-ca", Some("needs sslrootcert")),
        (&by_number, "sslmode=verify-ca&sslrootcert=absent.crt", Some("absent.crt")),
        (&by_number, "sslmode=verify-ca&sslrootcert=ca.crt", None),
        (&by_number, "sslmode=verify-full&sslrootcert=ca.crt", Some("not valid for name")),
        (&by_name, "sslmode=verify-full&sslrootcert=ca.crt&channel_binding=require", None),
        (&by_name, "sslrootcert=system", Some("UnknownIssuer")),
        (&mutual, "sslmode=require", Some("client certificate")),
        (&mutual, "sslmode=require&sslcert=windlass.crt&sslkey=windlass.key", None),
    ] {
        let output = start(&sandbox, &format!("{url}?{options}"), "--data-dir data");
        match refusal {
            Some(cause) => output.fails().says(cause),
            None => output.succeeds(),
        };
    }
}
