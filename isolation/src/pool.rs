//! Workers that wait for the next template.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
    io::{self, BufRead, BufReader, Write},
    os::{
        fd::OwnedFd,
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::{Child, Command, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};

use nix::libc::{SIGABRT, SIGBUS, SIGSEGV, SIGXCPU};
use parking_lot::Mutex;
use windlass_spec::Allowance;

use crate::budget::{Budget, QUICK};

const IDLE_WORKERS: usize = 2;
const REMEMBERED: usize = 65_536;
/// How much longer than its processor time a worker may take on a busy machine.
const SLOWDOWN: u32 = 20;

const BUSY: &str = "this namespace's slow templates are over the limit of the time that they share; retry in a minute";

/// Of the namespaces that have had a slow template.
static BUDGETS: Mutex<BTreeMap<String, Budget>> = Mutex::new(BTreeMap::new());
static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());
/// The hashes of the requests that were over a limit. Each costs its time once.
static EXHAUSTED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

enum Failure {
    OverLimit,
    System(io::Error),
}

pub fn evaluate(request: &str, allowance: Allowance) -> Result<String, String> {
    let hash = HASHER.hash_one(request);
    if EXHAUSTED.lock().contains(&hash) {
        return Err(over_limit(allowance.time));
    }
    let began = Instant::now();
    let granted = allowance.namespace.and_then(|namespace| {
        Some(BUDGETS.lock().get_mut(namespace)?.grant(allowance.time, began))
    });
    let limit = granted.unwrap_or(Some(allowance.time)).ok_or(BUSY)?;
    let answer = ask(request, limit);
    if let Some(namespace) = allowance.namespace.filter(|_| began.elapsed() >= QUICK) {
        BUDGETS.lock().entry(namespace.into()).or_default().charge(began.elapsed(), Instant::now());
    }
    answer.map_err(|failure| match failure {
        Failure::System(error) => format!("the process that evaluates templates failed: {error}"),
        Failure::OverLimit if limit < allowance.time => BUSY.into(),
        Failure::OverLimit => {
            let mut exhausted = EXHAUSTED.lock();
            if exhausted.len() == REMEMBERED {
                exhausted.clear();
            }
            exhausted.insert(hash);
            over_limit(limit)
        }
    })
}

fn ask(request: &str, limit: Duration) -> Result<String, Failure> {
    let idle = IDLE.lock().pop();
    // One that was idle may have been killed meanwhile.
    match idle.map(|worker| worker.ask(request, limit)) {
        None | Some(Err(Failure::System(_))) => {
            Worker::start().map_err(Failure::System)?.ask(request, limit)
        }
        Some(answer) => answer,
    }
}

fn over_limit(limit: Duration) -> String {
    let (seconds, memory) = (limit.as_secs(), crate::MEMORY_BYTES >> 20);
    format!(
        "the template is over the limit of {seconds}s of processor time, of {memory} MiB of memory, \
         or of nesting"
    )
}

struct Worker {
    child: Child,
    stream: BufReader<UnixStream>,
}

impl Worker {
    fn start() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        // By this name it is the same program even after an upgrade has replaced the file.
        let child = Command::new("/proc/self/exe")
            .arg0("windlass")
            .arg(crate::ARGUMENT)
            .env_clear()
            // What the allocator has reserved before the limit is set would not count.
            .env("MIMALLOC_ARENA_RESERVE", "32MiB")
            .process_group(0)
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { child, stream: BufReader::new(ours) })
    }

    fn ask(mut self, request: &str, limit: Duration) -> Result<String, Failure> {
        let answer = self.exchange(request, limit).map_err(|error| {
            let _ = self.child.kill();
            let status = self.child.wait().ok();
            // An allocation that fails aborts, as does a stack that overflows. Status 101 is a panic.
            match status.map(|it| (it.signal(), it.code())) {
                Some((Some(SIGXCPU | SIGABRT | SIGSEGV | SIGBUS), _) | (_, Some(101))) => {
                    Failure::OverLimit
                }
                _ => Failure::System(error),
            }
        })?;
        let mut idle = IDLE.lock();
        if idle.len() < IDLE_WORKERS {
            idle.push(self);
        }
        Ok(answer)
    }

    fn exchange(&mut self, request: &str, limit: Duration) -> io::Result<String> {
        let stream = self.stream.get_mut();
        stream.set_read_timeout(Some(limit.max(Duration::from_secs(1)) * SLOWDOWN))?;
        stream.set_write_timeout(Some(limit.max(Duration::from_secs(1)) * SLOWDOWN))?;
        stream.write_all(format!("{} {request}\n", limit.as_millis()).as_bytes())?;
        let mut answer = String::new();
        self.stream.read_line(&mut answer)?;
        if answer.ends_with('\n') { Ok(answer) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
