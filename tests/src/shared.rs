//! What the tests of one run share, though each is a process: the servers that are slow to start,
//! and the list of skips. A test that is run by itself starts servers of its own.

use std::{
    collections::BTreeSet,
    env,
    io::{BufRead, BufReader, Write},
    os::unix::net::{UnixListener, UnixStream},
    process::{Command, ExitStatus},
    sync::{Mutex, OnceLock, PoisonError},
    thread,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Postgres, Sandbox, kubernetes};

const SOCKET: &str = "WINDLASS_TEST_SOCKET";

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Kubernetes,
    Postgres,
    Skipped(String),
    End,
}

/// The answer of [`with_shared_servers`]; `None` if the test does not run under it.
pub(crate) fn ask<T: DeserializeOwned>(request: &Request) -> Option<T> {
    let mut stream = UnixStream::connect(env::var_os(SOCKET)?).expect("the test run listens");
    writeln!(stream, "{}", json!(request)).expect("the test run listens");
    Some(serde_json::from_reader(stream).expect("the shared server starts"))
}

#[derive(Default)]
struct Shared {
    kubernetes: OnceLock<Option<kubernetes::Server>>,
    postgres: OnceLock<Option<Postgres>>,
    skips: Mutex<BTreeSet<String>>,
}

impl Shared {
    fn answer(&self, request: Request) -> Value {
        match request {
            Request::Kubernetes => {
                let server = self.kubernetes.get_or_init(kubernetes::Server::start);
                json!(server.as_ref().map(|it| &it.address))
            }
            Request::Postgres => {
                let server = self.postgres.get_or_init(|| Postgres::start("PostgreSQL"));
                json!(server.as_ref().map(Postgres::address))
            }
            Request::Skipped(line) => {
                self.skips.lock().unwrap_or_else(PoisonError::into_inner).insert(line);
                Value::Null
            }
            Request::End => Value::Null,
        }
    }
}

/// Runs the tests. Each shared server starts when the first asks for it, and ends after the last.
pub fn with_shared_servers(tests: &mut Command) -> ExitStatus {
    let (sandbox, shared) = (Sandbox::new(), &Shared::default());
    let socket = sandbox.path("socket");
    let listener = UnixListener::bind(&socket).expect("the sandbox is writable");
    let status = thread::scope(|scope| {
        scope.spawn(|| {
            for mut stream in listener.incoming().flatten() {
                let line = BufReader::new(&stream).lines().next().and_then(Result::ok);
                match line.and_then(|line| serde_json::from_str(&line).ok()) {
                    Some(Request::End) => break,
                    Some(it) => _ = scope.spawn(move || write!(stream, "{}", shared.answer(it))),
                    None => {}
                }
            }
        });
        let status = tests.env(SOCKET, &socket).status();
        let mut stream = UnixStream::connect(&socket).expect("this process listens");
        writeln!(stream, "{}", json!(Request::End)).expect("this process listens");
        status
    });
    for line in shared.skips.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        eprintln!("{line}");
    }
    status.expect("the test runner starts")
}
