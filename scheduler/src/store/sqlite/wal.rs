//! The database's write-ahead log.

use std::{
    fs::OpenOptions,
    io::{self, Write},
    path::Path,
};

use rusqlite::{Connection, config::DbConfig};

use crate::store::StoreError;

pub(super) const FILE: &str = "windlass.db-wal";

/// A checkpoint holds up the commit that makes it, so each is kept short.
const CHECKPOINT_PAGES: u32 = 500;

/// Those pages with their headers, and those of the commit that goes over.
const USUAL_BYTES: u64 = 2304 << 10;

/// Has a database that was found sound write through its log from now on.
pub(super) fn start(db: &Connection, dir: &Path) -> Result<(), StoreError> {
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    db.pragma_update(None, "journal_mode", "WAL")?;
    db.pragma_update(None, "journal_size_limit", 16 << 20)?;
    db.pragma_update(None, "wal_autocheckpoint", CHECKPOINT_PAGES)?;
    // The first read makes the file.
    super::commits(db)?;
    if let Err(error) = grow(&dir.join(FILE)) {
        tracing::debug!(%error, "cannot grow the write-ahead log ahead of its use");
    }
    Ok(())
}

/// A sync takes twice as long while the file grows, since the file system has to commit too. SQLite
/// reads no further than the last frame whose checksum fits, and so never sees these zeros.
fn grow(path: &Path) -> io::Result<()> {
    const PAGE: [u8; 4096] = [0; 4096];
    let mut file = OpenOptions::new().append(true).open(path)?;
    for _ in (file.metadata()?.len()..USUAL_BYTES).step_by(PAGE.len()) {
        file.write_all(&PAGE)?;
    }
    file.sync_data()
}
