//! Reading, on connections of its own, while the writer goes on.

use std::{
    fs::File,
    io,
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
};

use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;
use windlass_core::{AttemptId, Generation, Record, RunNumber, Uid};

use super::{blobs, free_disk, logs, records, schema};
use crate::store::{BlobPart, LogPage, Reader, Seal, StoreError, log_rows::signed};

/// Connections kept open between reads.
const IDLE_CONNECTIONS: usize = 4;

pub(super) struct SqliteReader {
    path: PathBuf,
    scratch: PathBuf,
    seal: Seal,
    /// `None` once the store is closed, when its files may be another process's.
    idle: Mutex<Option<Vec<Connection>>>,
}

impl SqliteReader {
    pub fn new(path: PathBuf, scratch: PathBuf, seal: Seal) -> Self {
        Self { path, scratch, seal, idle: Mutex::new(Some(Vec::new())) }
    }

    pub fn close(&self) {
        *self.idle() = None;
    }

    fn idle(&self) -> MutexGuard<'_, Option<Vec<Connection>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn connect<T>(
        &self,
        read: impl FnOnce(&mut Connection) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let idle = self.idle().as_mut().map(Vec::pop);
        let mut db = match idle.ok_or_else(|| io::Error::other("the scheduler is stopping"))? {
            Some(db) => db,
            None => {
                let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
                let db = Connection::open_with_flags(&self.path, flags)?;
                db.pragma_update(None, "cache_size", -512)?;
                db
            }
        };
        let value = read(&mut db)?;
        if let Some(idle) = self.idle().as_mut()
            && idle.len() < IDLE_CONNECTIONS
        {
            idle.push(db);
        }
        Ok(value)
    }
}

impl Reader for SqliteReader {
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
        self.connect(|db| logs::page(&*db.transaction()?, attempt, from, bytes))
    }

    fn blob_part(&self, digest: &str, index: u32) -> Result<Option<BlobPart>, StoreError> {
        self.connect(|db| blobs::part(db, &self.seal, digest, index))
    }

    fn backup(&self) -> Result<File, StoreError> {
        self.connect(|db| {
            let size =
                schema::bytes_of(db, "page_count")? - schema::bytes_of(db, "freelist_count")?;
            if signed(free_disk(&self.scratch)?) < size + BACKUP_MARGIN {
                let need = format!("a backup needs {size} bytes free in the data directory");
                return Err(StoreError::Full(need));
            }
            let copy = NamedTempFile::new_in(&self.scratch)?;
            // Bound as bytes, because a path need not be UTF-8.
            let path = copy.path().as_os_str().as_encoded_bytes();
            db.execute("VACUUM INTO CAST(? AS TEXT)", [path])?;
            Ok(copy.into_file())
        })
    }
}

/// What a backup leaves free, so that commits go on while it is made.
const BACKUP_MARGIN: i64 = 8 << 20;
