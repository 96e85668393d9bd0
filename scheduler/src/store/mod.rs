//! What the scheduler keeps: the core's records, logs, blobs and Terraform states.
//!
//! [`Store`] has one user, the engine, and writes one transaction at a time. Any number of
//! [`Reader`]s see what it has committed. The two stores differ in their SQL, and share the rows.

mod error;
mod log_rows;
pub(crate) mod postgres;
mod row;
mod seal;
pub(crate) mod sqlite;
#[cfg(test)]
mod tests;

use std::{fs::File, sync::Arc};

use bytes::Bytes;
use windlass_core::{AttemptId, Change, Generation, Name, Record, RunNumber, Stored, Uid};

pub use self::error::StoreError;
pub(crate) use self::seal::Seal;
use crate::states::StatesByTask;

/// The writing side of a store.
pub(crate) trait Store: Stored<Error = StoreError> + Send + 'static {
    /// Every blob's digest, and when it was last asked about, in seconds since 1970.
    fn blobs(&mut self) -> Result<Vec<(String, i64)>, StoreError>;

    /// The Terraform states of every resource that has had any.
    fn states(&mut self) -> Result<Vec<(Name, StatesByTask)>, StoreError>;

    /// Marks the start and the end of a load, whose many reads may then share one transaction.
    fn set_loading(&mut self, _is_loading: bool) -> Result<(), StoreError> {
        Ok(())
    }

    /// Writes all of a batch or none of it, and returns once it would survive a power cut.
    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError>;

    /// Whether anything may still be encrypted with a key that is no longer the first.
    fn is_rotating(&self) -> bool;

    /// Encrypts a little of that again, in a transaction of its own.
    fn rotate(&mut self) -> Result<(), StoreError>;

    /// Fails unless it is certain that no other scheduler has taken over. Does no I/O.
    fn check_lead(&self) -> Result<(), StoreError>;

    /// Gets ready to be used after a failure, or fails with [`StoreError::Standby`] while another
    /// scheduler leads. Once it succeeds, no earlier write is still under way.
    fn recover(&mut self) -> Result<(), StoreError>;

    /// What another thread can call to give up the lead, where there is a standby to take it.
    fn resigner(&self) -> Box<dyn Fn() + Send> {
        Box::new(|| ())
    }

    /// How many more bytes it has room for.
    fn room(&mut self) -> Result<u64, StoreError>;

    fn reader(&self) -> Arc<dyn Reader>;
}

/// The reading side of a store. Its calls block.
pub(crate) trait Reader: Send + Sync {
    /// The records of a run and its tasks; nothing if there is no such run.
    fn run(&self, uid: Uid, number: RunNumber) -> Result<Vec<Record>, StoreError>;

    /// The records of a resource's runs below a number, newest first, without their tasks'.
    fn run_headers(
        &self,
        uid: Uid,
        below: RunNumber,
        limit: u32,
    ) -> Result<Vec<Record>, StoreError>;

    /// The record of a generation of a spec that has left memory, while a run of it is kept.
    fn run_spec(&self, uid: Uid, generation: Generation) -> Result<Option<Record>, StoreError>;

    /// The kept lines of a log from line `from` on: about `bytes` of them, and at least one chunk.
    fn log(&self, attempt: &AttemptId, from: u64, bytes: usize) -> Result<LogPage, StoreError>;

    /// One part of a blob, counted from 0; `None` if there is no such blob or part.
    fn blob_part(&self, digest: &str, index: u32) -> Result<Option<BlobPart>, StoreError>;

    /// A consistent copy of the store, in a file that has no name.
    fn backup(&self) -> Result<File, StoreError>;
}

/// The writes of one transaction. Those of each field are made in order, and logs after changes.
#[derive(Default)]
pub(crate) struct Batch {
    pub changes: Vec<Change>,
    pub logs: Vec<LogWrite>,
    pub blobs: Vec<BlobWrite>,
    pub states: Vec<(Name, StatesByTask)>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.logs.is_empty()
            && self.blobs.is_empty()
            && self.states.is_empty()
    }
}

/// How much of the logs a store keeps, in bytes.
#[derive(Clone, Copy)]
pub(crate) struct LogLimits {
    /// Of one attempt: half from its start, and half from its end.
    pub attempt: u64,
    /// Of all attempts: the newest.
    pub total: u64,
}

/// Consecutive lines of a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Chunk {
    pub first_line: u64,
    pub lines: Vec<String>,
    pub unix_micros: i64,
}

impl Chunk {
    pub fn next_line(&self) -> u64 {
        self.first_line + self.lines.len() as u64
    }

    /// Leaves only the lines from `line` on.
    pub fn start_at(&mut self, line: u64) {
        let skipped = line.saturating_sub(self.first_line);
        let skipped = skipped.min(self.lines.len() as u64);
        self.lines.drain(..skipped as usize);
        self.first_line += skipped;
    }
}

/// Lines to add to a log. Those that it has had already are ignored, as are those of a run that
/// is not stored. A chunk with no lines records that all before it were dropped.
pub(crate) struct LogWrite {
    pub attempt: AttemptId,
    pub chunk: Chunk,
}

/// A stretch of a log.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct LogPage {
    /// In order. Lines that lie between two chunks were cut.
    pub chunks: Vec<Chunk>,
    /// Every line below this number is stored, or cut for good.
    pub received: u64,
}

/// Names the parts of a blob, from before its digest is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct UploadId(pub i64);

/// A change to the blobs. Times are in seconds since 1970.
pub(crate) enum BlobWrite {
    /// Adds the next part to an upload.
    Part { upload: UploadId, index: u32, data: Bytes, time: i64 },
    /// Makes an upload's parts a blob, or else renews the blob that has that digest.
    Finish { upload: UploadId, digest: String, time: i64 },
    /// Drops an upload that will not finish.
    Abandon(UploadId),
    /// Drops the uploads that have had no part since a time.
    AbandonIdle { since: i64 },
    /// Notes that a blob was asked about.
    Touch { digest: String, time: i64 },
    /// Drops a blob.
    Remove(String),
}

/// A piece of a blob.
pub(crate) struct BlobPart {
    pub data: Vec<u8>,
    pub last: bool,
}
