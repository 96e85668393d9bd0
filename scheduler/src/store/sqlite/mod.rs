//! The store in one SQLite file.

mod blobs;
mod commit_counter;
mod logs;
mod reader;
mod records;
pub(super) mod schema;
mod transaction;
mod wal;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig, ffi};
use tempfile::NamedTempFile;
use windlass_core::{Name, Record, RunNumber, Stored, Uid};

use self::{commit_counter::CommitCounter, reader::SqliteReader, transaction::Transaction};
use super::{Batch, LogLimits, Reader, Seal, Store, StoreError, log_rows::signed, seal::KeyId};
use crate::{data_dir::DataDir, states::StatesByTask};

pub(super) const DATABASE: &str = "windlass.db";

pub(crate) struct Sqlite {
    pub(super) db: Connection,
    dir: PathBuf,
    seal: Seal,
    /// The keys that rows may still be sealed with, besides the current one.
    outgoing: Vec<KeyId>,
    limits: LogLimits,
    /// The size of all logs, as of the last commit.
    log_bytes: i64,
    /// How many commits there have been.
    commits: i64,
    /// Absent while a backup is being restored.
    commit_counter: Option<CommitCounter>,
    reader: Arc<SqliteReader>,
}

/// Whether the directory has a database. One that had a database and lost it is an error.
pub(crate) fn exists(dir: &DataDir) -> Result<bool, StoreError> {
    let path = dir.path().join(DATABASE);
    if path.try_exists()? {
        return Ok(true);
    }
    if CommitCounter::path(dir.path()).try_exists()? || dir.path().join(wal::FILE).try_exists()? {
        return Err(StoreError::Missing(path));
    }
    Ok(false)
}

/// Makes an empty database. It gets its name only once it is whole.
pub(crate) fn create(dir: &DataDir, seal: &Seal) -> Result<(), StoreError> {
    let file = NamedTempFile::new_in(dir.scratch())?;
    let mut db = Connection::open(file.path())?;
    db.pragma_update(None, "synchronous", "OFF")?;
    schema::create(&mut db)?;
    schema::adopt_key(&db, seal)?;
    drop(db);
    Ok(dir.install(file, &dir.path().join(DATABASE))?)
}

/// Opens the directory's database. If that fails, the database is as it was.
pub(crate) fn open(dir: &DataDir, seal: Seal, limits: LogLimits) -> Result<Sqlite, StoreError> {
    let path = dir.path().join(DATABASE);
    let mut db = connect(&path, &seal)?;
    let commit_counter = CommitCounter::open(dir.path(), commits(&db)?)?;
    wal::start(&db, dir.path())?;
    // In KiB. With less, a large apply writes its pages twice.
    db.pragma_update(None, "cache_size", -8192)?;
    schema::migrate(&mut db)?;
    Sqlite::new(db, path, dir, seal, limits, Some(commit_counter))
}

/// Whether a restore would replace nothing.
pub(crate) fn is_vacant(dir: &DataDir) -> io::Result<bool> {
    let holds = |name| dir.path().join(name).try_exists();
    Ok(!holds(DATABASE)? && !holds(wal::FILE)?)
}

/// Checks a copy of `backup`, lets `amend` change it, and only then makes it the database.
pub(crate) fn restore(
    dir: &DataDir,
    seal: Seal,
    limits: LogLimits,
    mut backup: File,
    amend: impl FnOnce(&mut Sqlite) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    let mut copy = NamedTempFile::new_in(dir.scratch())?;
    io::copy(&mut backup, copy.as_file_mut())?;
    let mut db = connect(copy.path(), &seal)?;
    schema::check_all(&db)?;
    // With no write-ahead log, all that is committed is in the one file that is renamed.
    db.pragma_update(None, "journal_mode", "DELETE")?;
    schema::migrate(&mut db)?;
    amend(&mut Sqlite::new(db, copy.path().to_owned(), dir, seal, limits, None)?)?;
    // Emptied and not removed, so that after a crash here the directory still misses a database.
    File::create(CommitCounter::path(dir.path()))?.sync_all()?;
    Ok(dir.install(copy, &dir.path().join(DATABASE))?)
}

fn commits(db: &Connection) -> rusqlite::Result<i64> {
    db.query_one("SELECT commits FROM meta", [], |row| row.get(0))
}

fn connect(path: &Path, seal: &Seal) -> Result<Connection, StoreError> {
    // SQLite would take an empty file for a new database, and delete its write-ahead log.
    if fs::metadata(path)?.len() == 0 {
        return Err(StoreError::Damaged("its file is empty".into()));
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(path, flags)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.set_prepared_statement_cache_capacity(48);
    db.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY",
    )?;
    schema::verify(&db, seal)?;
    Ok(db)
}

impl Sqlite {
    fn new(
        db: Connection,
        path: PathBuf,
        dir: &DataDir,
        seal: Seal,
        limits: LogLimits,
        commit_counter: Option<CommitCounter>,
    ) -> Result<Self, StoreError> {
        Ok(Self {
            outgoing: schema::adopt_key(&db, &seal)?,
            log_bytes: logs::total(&db)?,
            commits: commits(&db)?,
            reader: Arc::new(SqliteReader::new(path, dir.scratch(), seal.clone())),
            dir: dir.path().to_owned(),
            db,
            seal,
            limits,
            commit_counter,
        })
    }
}

impl Stored for Sqlite {
    type Error = StoreError;

    fn state(&mut self) -> Result<Vec<Record>, StoreError> {
        records::all_but_runs(&self.db, &self.seal)
    }

    fn run(&mut self, uid: Uid, number: RunNumber) -> Result<Vec<Record>, StoreError> {
        records::run(&self.db, &self.seal, uid, number)
    }
}

impl Store for Sqlite {
    fn blobs(&mut self) -> Result<Vec<(String, i64)>, StoreError> {
        blobs::list(&self.db)
    }

    fn states(&mut self) -> Result<Vec<(Name, StatesByTask)>, StoreError> {
        records::states(&self.db, &self.seal)
    }

    fn set_loading(&mut self, is_loading: bool) -> Result<(), StoreError> {
        Ok(self.db.execute_batch(if is_loading { "BEGIN" } else { "ROLLBACK" })?)
    }

    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError> {
        let commits = self.commits + 1;
        let db = Transaction::begin(&self.db)?;
        let mut log_bytes = self.log_bytes - records::write(&db, &self.seal, batch)?;
        for write in &batch.logs {
            log_bytes += logs::append(&db, write, self.limits)?;
        }
        log_bytes -= logs::evict(&db, log_bytes - signed(self.limits.total))?;
        for write in &batch.blobs {
            blobs::write(&db, &self.seal, write)?;
        }
        db.prepare_cached("UPDATE meta SET commits = ?")?.execute([commits])?;
        db.commit()?;
        (self.log_bytes, self.commits) = (log_bytes, commits);
        if let Some(Err(error)) =
            self.commit_counter.as_ref().map(|commit_counter| commit_counter.note(commits))
        {
            // The commit stands, and a counter that is behind raises no false alarm.
            tracing::debug!(%error, "cannot note a commit");
        }
        Ok(())
    }

    fn is_rotating(&self) -> bool {
        !self.outgoing.is_empty()
    }

    fn rotate(&mut self) -> Result<(), StoreError> {
        let Some(&key) = self.outgoing.last() else { return Ok(()) };
        let db = Transaction::begin(&self.db)?;
        if records::reseal(&db, &self.seal, key)? || blobs::reseal(&db, &self.seal, key)? {
            return Ok(db.commit()?);
        }
        db.execute("DELETE FROM keys WHERE id = ?", [key.0])?;
        db.commit()?;
        self.outgoing.pop();
        Ok(())
    }

    fn check_lead(&self) -> Result<(), StoreError> {
        // The data directory's lock keeps every other scheduler away.
        Ok(())
    }

    fn recover(&mut self) -> Result<(), StoreError> {
        if !self.db.is_autocommit() {
            self.db.execute_batch("ROLLBACK")?;
        }
        // After a checkpoint the write-ahead log starts over, in space that it already has.
        if let Err(error) = self.db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)") {
            tracing::debug!(%error, "cannot checkpoint");
        }
        self.log_bytes = logs::total(&self.db)?;
        self.commits = commits(&self.db)?;
        Ok(())
    }

    fn room(&mut self) -> Result<u64, StoreError> {
        let reusable = schema::bytes_of(&self.db, "freelist_count")?;
        Ok(free_disk(&self.dir)?.saturating_add_signed(reusable))
    }

    fn reader(&self) -> Arc<dyn Reader> {
        self.reader.clone()
    }
}

impl Drop for Sqlite {
    /// Makes the writer the last connection, which folds the write-ahead log into the file.
    fn drop(&mut self) {
        self.reader.close();
    }
}

#[allow(clippy::useless_conversion, reason = "the widths differ between systems")]
fn free_disk(dir: &Path) -> io::Result<u64> {
    let disk = nix::sys::statvfs::statvfs(dir)?;
    Ok(u64::from(disk.blocks_available()).saturating_mul(u64::from(disk.fragment_size())))
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{
            IntegralValueOutOfRange, InvalidColumnType, QueryReturnedNoRows, Utf8Error,
        };
        // A quota or a limit on file size shows as a failed write.
        let unwritten = error.sqlite_extended_error_code() == Some(ffi::SQLITE_IOERR_WRITE);
        match (error.sqlite_error_code(), &error) {
            (code, _) if unwritten || code == Some(ErrorCode::DiskFull) => {
                Self::Full(error.to_string())
            }
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _)
            | (
                _,
                IntegralValueOutOfRange(..)
                | InvalidColumnType(..)
                | QueryReturnedNoRows
                | Utf8Error(..),
            ) => Self::Damaged(error.to_string()),
            _ => Self::Database(error.to_string().into()),
        }
    }
}
