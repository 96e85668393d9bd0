//! What the engine's thread is sent.

use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tonic::Status;
use windlass_core::{AttemptId, Command, Refusal, Reply, Report};

use super::{Clock, Hello, Session, View};
use crate::store::{BlobWrite, LogWrite};

/// Called once a command's batch is committed. Dropping it uncalled tells the caller UNAVAILABLE.
pub(super) type Answer = Box<dyn FnOnce(&View, Result<Reply, Refusal>) + Send>;

/// Called between batches, and so on committed state.
pub(super) type Read = Box<dyn FnOnce(&mut View) + Send>;

/// Changes the view, and gives what to call once that is committed.
pub(super) type Change = Box<dyn FnOnce(&mut View, Clock) -> Read + Send>;

pub(super) enum Event {
    Command(Box<Command>, Answer),
    Read(Read),
    Change(Change),
    Runner(Session, RunnerEvent),
    Upload(Upload),
    /// These blobs were asked about, and so stay for another hour.
    Touch(Vec<String>),
    Stop,
}

/// One event of a runner's stream.
pub(crate) enum RunnerEvent {
    /// The stream's first report.
    Hello(Box<Hello>),
    Report(Box<Report>),
    Heartbeat(u64),
    Progress(AttemptId, String),
    /// The permit bounds the lines that wait to be stored.
    Log(LogWrite, OwnedSemaphorePermit),
    Closed,
}

/// Writes to the blobs that are made together.
pub(super) struct Upload {
    pub writes: Vec<BlobWrite>,
    pub done: oneshot::Sender<Result<(), Status>>,
}
