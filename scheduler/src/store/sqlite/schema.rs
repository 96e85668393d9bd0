//! The database's format: making it, recognising it, and bringing it up to date.

use rusqlite::Connection;

use crate::store::{Seal, StoreError, seal::KeyId};

/// "WNDL", in the file's header.
const APPLICATION_ID: i64 = 0x574e_444c;

/// Entry N takes a database from version N to N + 1. A released entry never changes.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];

/// Up to this size every page is checked at the start. Beyond it that would delay a restart for
/// too long, and only the records are.
const FULL_CHECK_BYTES: i64 = 256 << 20;

/// Lays out an empty database, which is tied to no key yet.
pub(in crate::store) fn create(db: &mut Connection) -> Result<(), StoreError> {
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    migrate(db)
}

/// Notes the key that encrypts from now on, and gives those that are on their way out.
pub(super) fn adopt_key(db: &Connection, seal: &Seal) -> Result<Vec<KeyId>, StoreError> {
    db.execute("INSERT OR IGNORE INTO keys VALUES (?)", [seal.current().0])?;
    seal.outgoing(keys(db)?)
}

fn keys(db: &Connection) -> Result<Vec<KeyId>, StoreError> {
    let mut select = db.prepare("SELECT id FROM keys")?;
    let ids = select.query_map([], |row| row.get(0).map(KeyId))?;
    Ok(ids.collect::<Result<_, _>>()?)
}

pub(super) fn migrate(db: &mut Connection) -> Result<(), StoreError> {
    let current = version(db)?;
    for (next, migration) in (1..).zip(MIGRATIONS).filter(|(next, _)| *next > current) {
        let transaction = db.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", next)?;
        transaction.commit()?;
    }
    Ok(())
}

/// Checks, without writing, that this build and this key can use the database.
pub(super) fn verify(db: &Connection, seal: &Seal) -> Result<(), StoreError> {
    if db.pragma_query_one::<i64>(None, "application_id")? != APPLICATION_ID {
        return Err(StoreError::Damaged("it is not a Windlass database".into()));
    }
    let (found, supported) = (version(db)?, MIGRATIONS.len() as i64);
    if found > supported {
        return Err(StoreError::Newer { found, supported });
    }
    if bytes_of(db, "page_count")? <= FULL_CHECK_BYTES {
        check_all(db)?;
    } else {
        check(db, "PRAGMA integrity_check(records)")?;
    }
    seal.outgoing(keys(db)?).map(drop)
}

/// Checks the structure of every table and index.
pub(super) fn check_all(db: &Connection) -> Result<(), StoreError> {
    check(db, "PRAGMA integrity_check(1)")
}

/// The size of the pages that a pragma counts.
pub(super) fn bytes_of(db: &Connection, pragma: &str) -> Result<i64, StoreError> {
    let pages: i64 = db.pragma_query_one(None, pragma)?;
    Ok(pages * db.pragma_query_one::<i64>(None, "page_size")?)
}

fn check(db: &Connection, pragma: &str) -> Result<(), StoreError> {
    let verdict: String = db.query_row(pragma, [], |row| row.get(0))?;
    if verdict == "ok" {
        return Ok(());
    }
    let finding = verdict.lines().find(|line| !line.starts_with("***"));
    Err(StoreError::Damaged(finding.unwrap_or(&verdict).to_owned()))
}

fn version(db: &Connection) -> Result<i64, StoreError> {
    Ok(db.pragma_query_one(None, "user_version")?)
}
