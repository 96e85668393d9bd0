//! A count of commits, kept outside the database.
//!
//! SQLite takes a missing file for a new database, and a missing write-ahead log for one that was
//! never written. The counter tells both from the truth. It is written after each commit and not
//! synced, so it may be behind the database, but is never ahead of an intact one.

use std::{
    fs::{self, File, OpenOptions},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use crate::store::StoreError;

pub(super) struct CommitCounter(File);

impl CommitCounter {
    pub fn path(dir: &Path) -> PathBuf {
        dir.join("scheduler.commits")
    }

    /// Checks that a database with `commits` commits has lost none.
    pub fn open(dir: &Path, commits: i64) -> Result<Self, StoreError> {
        let path = Self::path(dir);
        let file =
            OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(&path)?;
        // A power cut can leave a file that was never synced with any content, which proves nothing.
        let seen = String::from_utf8_lossy(&fs::read(&path)?).trim().parse();
        match seen {
            Ok(seen) if commits < seen => {
                Err(StoreError::Behind { lost: seen - commits, commit_counter: path })
            }
            _ => Ok(Self(file)),
        }
    }

    pub fn note(&self, commits: i64) -> io::Result<()> {
        self.0.write_all_at(format!("{commits:020}\n").as_bytes(), 0)
    }
}
