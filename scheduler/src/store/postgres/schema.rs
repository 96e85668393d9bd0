//! The database's format: making it, recognising it, and bringing it up to date.

use super::connection::{Connection, query};
use crate::store::{Seal, StoreError, seal::KeyId};

/// Entry N takes a database from version N to N + 1. A released entry never changes.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];

pub(super) fn exists(db: &mut Connection) -> Result<bool, StoreError> {
    db.value(query!(
        "SELECT EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = ('windlass', 'format'))"
    ))
}

/// Within a transaction, makes the tables unless they exist, and says whether it did.
pub(super) fn create(db: &mut Connection) -> Result<bool, StoreError> {
    // Several schedulers may start at once. The number is "WNDL".
    db.script("SELECT pg_advisory_xact_lock(x'574e444c'::bigint)")?;
    if exists(db)? {
        return Ok(false);
    }
    // `IF NOT EXISTS` would ask for the right to make a schema even if there is one.
    if db
        .value(query!("SELECT NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'windlass')"))?
    {
        db.script("CREATE SCHEMA windlass")?;
    }
    db.script("CREATE TABLE format (version bigint NOT NULL); INSERT INTO format VALUES (0)")?;
    migrate(db)?;
    Ok(true)
}

/// Within a transaction, brings the format up to date.
pub(super) fn migrate(db: &mut Connection) -> Result<(), StoreError> {
    let current = version(db)?;
    for (next, migration) in (1_i64..).zip(MIGRATIONS).filter(|(next, _)| *next > current) {
        db.script(migration)?;
        db.pipeline(&[query!("UPDATE format SET version = $1", next)])?;
    }
    Ok(())
}

/// Checks that this build and these keys can use the database, and gives the keys that are on
/// their way out.
pub(super) fn verify(db: &mut Connection, seal: &Seal) -> Result<Vec<KeyId>, StoreError> {
    let (found, supported) = (version(db)?, MIGRATIONS.len() as i64);
    if found > supported {
        return Err(StoreError::Newer { found, supported });
    }
    seal.outgoing(db.collect(query!("SELECT id FROM keys"), |row| Ok(KeyId(row.try_get(0)?)))?)
}

/// Within a transaction, notes the key that encrypts from now on.
pub(super) fn adopt_key(db: &mut Connection, seal: &Seal) -> Result<(), StoreError> {
    let insert = query!("INSERT INTO keys VALUES ($1) ON CONFLICT DO NOTHING", seal.current().0);
    db.pipeline(&[insert]).map(drop)
}

fn version(db: &mut Connection) -> Result<i64, StoreError> {
    db.value(query!("SELECT version FROM format"))
}
