//! A database that does not answer.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    time::Duration,
};

use windlass_tests::{Postgres, Sandbox, Schedulers, Signal, resource, until};

use super::SUITE;

const SPEC: &str = "{tasks: [{name: t, kind: Dummy}]}";

fn passes(address: &str, path: &str) -> bool {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer.split(' ').nth(1) == Some("200")
}

#[test]
fn a_first_host_that_says_nothing_does_not_hide_the_second() {
    let Some(postgres) = Postgres::shared(SUITE) else { return };
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let both = format!("@{},", silent.local_addr().unwrap());
    let url = postgres.url(&postgres.create_database()).replace('@', &both);
    let all = Schedulers::start(&Sandbox::new(), 1, &url, &[]);
    all.leader();
    all.cli().apply(&resource("app", SPEC));
    all.cli().run("backup saved").succeeds();
}

#[test]
fn a_scheduler_that_hangs_fails_its_probes_and_its_calls_and_still_stops() {
    let Some(postgres) = Postgres::shared(SUITE) else { return };
    let (sandbox, database) = (Sandbox::new(), postgres.create_database());
    let flags = ["--metrics-listen", "127.0.0.1:0"];
    let mut all = Schedulers::start(&sandbox, 1, &postgres.url(&database), &flags);
    all.leader();
    let (probes, cli) = (all.0[0].wait_for("metrics on "), all.cli());
    let _lock = postgres.session(&database, "BEGIN; LOCK TABLE records; SELECT pg_sleep(120)");
    let sleepers = "SELECT count(*) FROM pg_stat_activity \
                    WHERE wait_event = 'PgSleep' AND datname = current_database()";
    until("the lock to be held", || postgres.sql(&database, sleepers).trim() == "1");
    let _applying = cli.spawn_fed("apply -f -", resource("app", SPEC));

    until("readiness to fail", || !passes(&probes, "/readyz"));
    assert!(passes(&probes, "/livez"));
    until("gRPC health to fail", || all.is_serving(0) == Some(false));
    cli.run("get").fails().says("hangs");
    assert!(!passes(&probes, "/livez"));
    all.0[0].signal(Signal::SIGTERM);
    all.0[0].finish_within(Duration::from_secs(20)).succeeds();
}
