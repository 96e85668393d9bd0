//! What the core stores. A store keeps records by key, and never looks inside one.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Generation, Name, RunNumber, RunnerId, TaskIndex, Uid};

/// Few records are longer, so few are moved while they are written.
const USUAL_BYTES: usize = 768;

/// Where a record is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// Counters, and the hold after a restore.
    Globals,
    /// A Secret.
    Secret(Name),
    /// A Blueprint, by name and version.
    Blueprint(String, String),
    /// A runner whose lease has not ended.
    Runner(RunnerId),
    /// The answer to a request, by its requester and `request_id`.
    Receipt(String),
    /// A token, by the digest of its secret.
    Token(String),
    /// An entry of the audit log, by its number.
    Audit(u64),
    /// A resource's metadata, requests and status.
    Resource(Uid),
    /// One generation of a resource's spec.
    Spec(Uid, Generation),
    /// A run's outline and outcome.
    Run(Uid, RunNumber),
    /// One task's result. A task whose turn has not come has none.
    Task(Uid, RunNumber, TaskIndex),
}

/// One stored value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Where it is kept.
    pub key: Key,
    /// JSON.
    pub body: Vec<u8>,
    /// It must be encrypted at rest.
    pub sensitive: bool,
}

impl Record {
    pub(crate) fn new(key: Key, value: &impl Serialize, sensitive: bool) -> Self {
        let mut body = Vec::with_capacity(USUAL_BYTES);
        serde_json::to_writer(&mut body, value).expect("stored types have only text keys");
        Self { key, body, sensitive }
    }

    pub(crate) fn decode<T: DeserializeOwned>(&self) -> Result<T, Damaged> {
        // The parser's own message can quote the record, which may be a Secret.
        serde_json::from_slice(&self.body).map_err(|error| {
            Damaged::new(&self.key, format!("it cannot be read at byte {}", error.column()))
        })
    }
}

/// One step of a commit. The steps are made in order, and all or none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Adds or replaces a record.
    Put(Record),
    /// Removes a record, if it is there.
    Delete(Key),
    /// Removes old runs with their tasks and logs.
    PruneRuns {
        /// The resource.
        uid: Uid,
        /// Runs with lower numbers go.
        below: RunNumber,
        /// But this one stays.
        except: Option<RunNumber>,
    },
    /// Removes a resource with its specs, runs, tasks and logs.
    DeleteResource(Uid),
}

/// What a fleet is loaded from.
pub trait Stored {
    /// Why reading failed.
    type Error;

    /// Every record but those of runs and tasks, in any order.
    fn state(&mut self) -> Result<Vec<Record>, Self::Error>;

    /// The record of one run and those of its tasks, in any order.
    fn run(&mut self, uid: Uid, number: RunNumber) -> Result<Vec<Record>, Self::Error>;
}

/// A record that is missing or makes no sense.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the stored record {key:?} is damaged: {cause}")]
pub struct Damaged {
    key: Key,
    cause: String,
}

impl Damaged {
    pub(crate) fn new(key: &Key, cause: impl Into<String>) -> Self {
        Self { key: key.clone(), cause: cause.into() }
    }

    pub(crate) fn missing(key: &Key) -> Self {
        Self::new(key, "it is missing")
    }
}

/// Why a fleet could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError<E> {
    /// The store could not be read.
    #[error(transparent)]
    Store(E),
    /// What it holds makes no sense.
    #[error(transparent)]
    Damaged(#[from] Damaged),
}
