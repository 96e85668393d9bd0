//! The runner's memory of attempts, from their start until the scheduler has stored all of them.
//!
//! Every change is applied to the ledger in memory at once, and queued for the writer's thread.
//! The ledger is the truth, so a disk that fails loses nothing while the runner lives: the file
//! is written anew from the ledger when it can be.

mod backlog;
mod chunk;
mod frames;
mod ledger;
mod logs;
mod record;
mod seal;
mod writer;

use std::{
    fs::OpenOptions,
    io::Write,
    path::Path,
    sync::{Arc, atomic::AtomicUsize},
    thread::{self, JoinHandle},
};

pub use chunk::Chunk;
use parking_lot::{Condvar, Mutex};
pub use seal::{Seal, random};
use tokio::sync::{Notify, oneshot};
use windlass_proto::v1::{
    AttemptResult, Checkpoint, attempt_result::Outcome, runner_message::Body,
};

use self::{
    ledger::{Ledger, Stage},
    record::Event,
    writer::Writer,
};
use crate::{RunnerError, data_dir, ids::AttemptId, process::Root};

const FILE: &str = "journal";
/// The file of the data directory that holds the key of the journal.
pub const KEY_FILE: &str = "journal.key";

/// The journal of one data directory.
pub struct Journal {
    shared: Arc<Shared>,
    unwritten: Arc<AtomicUsize>,
    /// Notified when there are new log lines.
    pub logged: Notify,
    thread: Mutex<Option<JoinHandle<()>>>,
}

struct Shared {
    state: Mutex<State>,
    work: Condvar,
}

#[derive(Default)]
struct State {
    ledger: Ledger,
    queue: Vec<(AttemptId, Event)>,
    waiters: Vec<Waiter>,
    /// The last write failed.
    failing: bool,
    /// Nothing is queued, because the next write will be a snapshot of the ledger.
    stale: bool,
    closing: bool,
}

struct Waiter {
    synced: bool,
    done: oneshot::Sender<bool>,
}

impl Journal {
    /// Makes the key and an empty journal, where they are missing.
    pub fn create(dir: &Path) -> Result<(), RunnerError> {
        let (key, path) = (dir.join(KEY_FILE), dir.join(FILE));
        if !key.exists() {
            Seal::create(&key).map_err(RunnerError::at(&key))?;
        }
        if !path.exists() {
            let header = frames::header(frames::HEADER_BYTES);
            data_dir::replace(&path, |mut file| file.write_all(&header))
                .map_err(RunnerError::at(&path))?;
        }
        Ok(())
    }

    /// Reads the journal in `dir`, and starts its writer. Blocks.
    pub fn open(dir: &Path) -> Result<Self, RunnerError> {
        let path = dir.join(FILE);
        let file = OpenOptions::new().read(true).write(true).open(&path);
        let file = Arc::new(file.map_err(RunnerError::required(&path))?);
        let seal = Seal::load(&dir.join(KEY_FILE))?;
        let mut state = State::default();
        let length = frames::recover(&file, &path, |body, end| {
            let (id, event) = record::decode(body, &file, end, &seal)?;
            state.ledger.apply(&id, event);
            Ok(())
        })?;

        let shared = Arc::new(Shared { state: Mutex::new(state), work: Condvar::new() });
        let writer =
            Writer { shared: shared.clone(), path, seal, file, length, base_length: 0, due: None };
        let thread = thread::Builder::new().name("journal".into()).spawn(|| writer.run());
        let thread = Mutex::new(Some(thread.map_err(RunnerError::at(dir))?));
        Ok(Self { shared, unwritten: Arc::default(), logged: Notify::new(), thread })
    }

    /// Syncs what is queued, and ends the writer. Blocks.
    pub fn close(&self) {
        self.shared.state.lock().closing = true;
        self.shared.work.notify_one();
        if let Some(thread) = self.thread.lock().take() {
            let _ = thread.join();
        }
    }

    /// Whether the file cannot be written at present.
    pub fn is_failing(&self) -> bool {
        self.shared.state.lock().failing
    }

    pub fn holds(&self, id: &AttemptId) -> bool {
        self.shared.state.lock().ledger.entries.contains_key(id)
    }

    /// Takes an attempt on, in memory alone.
    pub fn accept(&self, id: &AttemptId) {
        self.shared.state.lock().ledger.entries.entry(id.clone()).or_default();
    }

    /// Records the attempt's start, and waits until it would survive a crash of the runner, or
    /// with `synced` one of the machine. False if it could not be written.
    pub async fn start(&self, id: &AttemptId, synced: bool) -> bool {
        let known = self.enroll(&mut self.shared.state.lock(), id);
        (known && !synced) || self.written(synced).await
    }

    pub fn spawned(&self, id: &AttemptId, root: Root) {
        self.record(&mut self.shared.state.lock(), id, Event::Spawned(root));
    }

    pub fn checkpoint(&self, id: &AttemptId, checkpoint: Checkpoint) {
        let mut state = self.shared.state.lock();
        self.enroll(&mut state, id);
        self.record(&mut state, id, Event::Checkpoint(checkpoint));
    }

    /// Records how the attempt ended, and returns the report of it.
    pub fn end(&self, id: &AttemptId, outcome: Outcome) -> AttemptResult {
        let mut state = self.shared.state.lock();
        let log_lines = state.ledger.entries.get(id).map_or(0, |entry| entry.backlog.lines);
        let result =
            AttemptResult { attempt_id: id.to_string(), log_lines, outcome: Some(outcome) };
        self.record(&mut state, id, Event::Ended(Box::new(result.clone())));
        result
    }

    /// Forgets the attempt's result. False if it has none.
    pub fn settle(&self, id: &AttemptId) -> bool {
        let mut state = self.shared.state.lock();
        let entry = state.ledger.entries.get(id);
        let ended = entry.is_some_and(|entry| matches!(entry.stage, Stage::Ended(_)));
        if ended {
            self.record(&mut state, id, Event::Settled);
        }
        ended
    }

    /// Forgets an attempt that never began.
    pub fn withdraw(&self, id: &AttemptId) {
        self.record(&mut self.shared.state.lock(), id, Event::Settled);
    }

    /// The attempts whose result is not known to be stored.
    pub fn unsettled(&self) -> Vec<AttemptId> {
        let state = self.shared.state.lock();
        let entries = state.ledger.entries.iter();
        let open = entries.filter(|(_, entry)| !matches!(entry.stage, Stage::Settled));
        open.map(|(id, _)| id.clone()).collect()
    }

    /// The attempts with no result, each with its latest process.
    pub fn unfinished(&self) -> Vec<(AttemptId, Option<Root>)> {
        let state = self.shared.state.lock();
        let entries = state.ledger.entries.iter();
        let running = entries.filter(|(_, entry)| matches!(entry.stage, Stage::Running));
        running.map(|(id, entry)| (id.clone(), entry.process.clone())).collect()
    }

    /// What a new stream has to repeat, each checkpoint ahead of its attempt's result.
    pub fn reports(&self) -> Vec<Body> {
        let mut reports = Vec::new();
        for entry in self.shared.state.lock().ledger.entries.values() {
            reports.extend(entry.checkpoint.clone().map(Body::Checkpoint));
            if let Stage::Ended(result) = &entry.stage {
                reports.push(Body::Result(AttemptResult::clone(result)));
            }
        }
        reports
    }

    /// A measure of what is undelivered: zero when nothing is, and lower with each acknowledgement.
    pub fn outstanding(&self) -> u64 {
        let ledger = &self.shared.state.lock().ledger;
        ledger.entries.len() as u64 + ledger.log_weight
    }

    /// Makes the attempt's events go to the file. True if they did already.
    fn enroll(&self, state: &mut State, id: &AttemptId) -> bool {
        let known = state.ledger.entries.get(id).is_some_and(|entry| entry.journalled);
        if !known {
            state.ledger.apply(id, Event::Started);
            self.record(state, id, Event::Started);
        }
        known
    }

    fn record(&self, state: &mut State, id: &AttemptId, event: Event) {
        if !state.stale && state.ledger.entries.get(id).is_some_and(|entry| entry.journalled) {
            state.queue.push((id.clone(), event.clone()));
            self.shared.work.notify_one();
        }
        state.ledger.apply(id, event);
    }

    /// Waits until the file has all that was recorded so far.
    async fn written(&self, synced: bool) -> bool {
        let (done, outcome) = oneshot::channel();
        {
            let mut state = self.shared.state.lock();
            if state.failing || state.closing {
                return false;
            }
            state.waiters.push(Waiter { synced, done });
        }
        self.shared.work.notify_one();
        outcome.await.unwrap_or(false)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.close();
    }
}

#[cfg(test)]
mod tests;
