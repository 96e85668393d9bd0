//! Reading, on connections of its own, for as long as this scheduler leads.

use std::{
    fs::File,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use windlass_core::{AttemptId, Generation, Record, RunNumber, Uid};

use super::{
    Server, blobs,
    connection::{AnswerTimeout, Connection},
    logs, records,
    tenure::Tenure,
    transfer,
};
use crate::store::{BlobPart, LogPage, Reader, Seal, StoreError};

/// Connections kept open between reads.
const IDLE_CONNECTIONS: usize = 4;
/// Few reads run at once, so those that get no answer must give way.
const READ_TIME: Duration = Duration::from_secs(30);

pub(super) struct PostgresReader {
    server: Server,
    seal: Seal,
    pool: Mutex<Option<Pool>>,
}

/// The connections of one epoch. What ended the last one has likely broken its connections too.
struct Pool {
    tenure: Arc<Tenure>,
    idle: Vec<Connection>,
}

impl PostgresReader {
    pub fn new(server: Server, seal: Seal) -> Self {
        Self { server, seal, pool: Mutex::default() }
    }

    pub fn serve(&self, tenure: Option<Arc<Tenure>>) {
        *self.pool() = tenure.map(|tenure| Pool { tenure, idle: Vec::new() });
    }

    /// The tenure that it serves, if any.
    pub fn tenure(&self) -> Option<Arc<Tenure>> {
        self.pool().as_ref().map(|pool| pool.tenure.clone())
    }

    fn pool(&self) -> MutexGuard<'_, Option<Pool>> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn connect<T>(
        &self,
        read: impl FnOnce(&mut Connection) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let taken = self.pool().as_mut().map(|pool| (pool.tenure.clone(), pool.idle.pop()));
        let (tenure, idle) = taken.ok_or(StoreError::Standby)?;
        let mut db = match idle {
            Some(db) => db,
            None => {
                Connection::open(&self.server, AnswerTimeout::While(tenure.clone(), READ_TIME))?
            }
        };
        let value = read(&mut db)?;
        if let Some(pool) = self.pool().as_mut()
            && pool.tenure.epoch == tenure.epoch
            && pool.idle.len() < IDLE_CONNECTIONS
        {
            pool.idle.push(db);
        }
        Ok(value)
    }
}

impl Reader for PostgresReader {
    fn run(&self, uid: Uid, number: RunNumber) -> Result<Vec<Record>, StoreError> {
        self.connect(|db| records::run(db, &self.seal, uid, number))
    }

    fn run_headers(
        &self,
        uid: Uid,
        below: RunNumber,
        limit: u32,
    ) -> Result<Vec<Record>, StoreError> {
        self.connect(|db| records::run_headers(db, &self.seal, uid, below, limit))
    }

    fn run_spec(&self, uid: Uid, generation: Generation) -> Result<Option<Record>, StoreError> {
        self.connect(|db| records::run_spec(db, &self.seal, uid, generation))
    }

    fn log(&self, attempt: &AttemptId, from: u64, bytes: usize) -> Result<LogPage, StoreError> {
        self.connect(|db| logs::page(db, attempt, from, bytes))
    }

    fn blob_part(&self, digest: &str, index: u32) -> Result<Option<BlobPart>, StoreError> {
        self.connect(|db| blobs::part(db, &self.seal, digest, index))
    }

    fn backup(&self) -> Result<File, StoreError> {
        self.connect(transfer::export)
    }
}
