//! The core's records and the Terraform states: one row each.

use rusqlite::{CachedStatement, Connection, Params, Row, params};
use windlass_core::{Change, Generation, Name, Record, RunNumber, Uid};

use super::logs;
use crate::{
    states::StatesByTask,
    store::{
        Batch, Seal, StoreError,
        row::{
            Address, ITEM, RESEALED_RECORDS, RESOURCE, REVISION, RUN, RUN_SPEC, RecordRow, SPEC,
            STATES, TASK, column,
        },
        seal::KeyId,
    },
};

/// Makes a batch's changes to the records, and returns the size of the logs that went with them.
pub(super) fn write(db: &Connection, seal: &Seal, batch: &Batch) -> Result<i64, StoreError> {
    let mut upsert = Upsert::prepare(db)?;
    let mut removed = 0;
    for change in &batch.changes {
        match *change {
            Change::Put(ref record) => upsert.put(&RecordRow::of_record(record, seal)?)?,
            Change::Delete(ref key) => delete(db, Address::of(key))?,
            Change::PruneRuns { uid, below, except } => {
                removed += remove_runs(db, uid, below.0.into(), except.map(|run| run.0))?;
            }
            Change::DeleteResource(uid) => {
                db.prepare_cached(
                    "DELETE FROM records WHERE kind IN (?, ?, ?, ?) AND resource = ?",
                )?
                .execute((RESOURCE, SPEC, ITEM, REVISION, column(uid)))?;
                removed += remove_runs(db, uid, i64::MAX, None)?;
            }
        }
    }
    for shelf in &batch.states {
        upsert.put(&RecordRow::of_states(shelf, seal)?)?;
    }
    Ok(removed)
}

struct Upsert<'a>(CachedStatement<'a>);

impl<'a> Upsert<'a> {
    fn prepare(db: &'a Connection) -> Result<Self, StoreError> {
        Ok(Self(db.prepare_cached(
            "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
             SET key = excluded.key, checksum = excluded.checksum, body = excluded.body",
        )?))
    }

    fn put(&mut self, row: &RecordRow) -> Result<(), StoreError> {
        let RecordRow { address, key, checksum, body } = row;
        let Address { kind, resource, number, task, scope, name } = address;
        self.0
            .execute(params![kind, resource, number, task, scope, name, key.0, checksum, body])?;
        Ok(())
    }
}

fn delete(db: &Connection, address: Address) -> Result<(), StoreError> {
    let Address { kind, resource, number, task, scope, name } = address;
    db.prepare_cached(
        "DELETE FROM records WHERE (kind, resource, number, task, scope, name) = (?, ?, ?, ?, ?, ?)",
    )?
    .execute((kind, resource, number, task, scope, name))?;
    Ok(())
}

fn remove_runs(
    db: &Connection,
    uid: Uid,
    below: i64,
    except: Option<u32>,
) -> Result<i64, StoreError> {
    db.prepare_cached(
        "DELETE FROM records
         WHERE kind IN (?, ?, ?) AND resource = ? AND number < ? AND number IS NOT ?",
    )?
    .execute((RUN, TASK, RUN_SPEC, column(uid), below, except))?;
    logs::remove(db, uid, below, except)
}

/// Encrypts some of the rows that `key` sealed again, and says whether there were any.
pub(super) fn reseal(db: &Connection, seal: &Seal, key: KeyId) -> Result<bool, StoreError> {
    let sql = "SELECT * FROM records WHERE key <> 0 AND key = ? LIMIT ?";
    let rows = select(db, sql, [key.0, RESEALED_RECORDS], |row| row.resealed(seal))?;
    let mut upsert = Upsert::prepare(db)?;
    rows.iter().try_for_each(|row| upsert.put(row))?;
    Ok(!rows.is_empty())
}

pub(super) fn all_but_runs(db: &Connection, seal: &Seal) -> Result<Vec<Record>, StoreError> {
    select(db, "SELECT * FROM records WHERE kind < ?", [RUN], |row| row.into_record(seal))
}

pub(super) fn states(
    db: &Connection,
    seal: &Seal,
) -> Result<Vec<(Name, StatesByTask)>, StoreError> {
    select(db, "SELECT * FROM records WHERE kind = ?", [STATES], |row| row.into_states(seal))
}

pub(super) fn run(
    db: &Connection,
    seal: &Seal,
    uid: Uid,
    number: RunNumber,
) -> Result<Vec<Record>, StoreError> {
    // With `IN`, each call would build a temporary index, and a start makes one for each resource.
    let sql = "SELECT * FROM records WHERE kind = ?1 AND resource = ?3 AND number = ?4 UNION ALL
               SELECT * FROM records WHERE kind = ?2 AND resource = ?3 AND number = ?4";
    select(db, sql, (RUN, TASK, column(uid), number.0), |row| row.into_record(seal))
}

pub(super) fn run_headers(
    db: &Connection,
    seal: &Seal,
    uid: Uid,
    below: RunNumber,
    limit: u32,
) -> Result<Vec<Record>, StoreError> {
    let sql = "SELECT * FROM records WHERE kind = ? AND resource = ? AND number < ?
               ORDER BY number DESC LIMIT ?";
    select(db, sql, (RUN, column(uid), below.0, limit), |row| row.into_record(seal))
}

pub(super) fn run_spec(
    db: &Connection,
    seal: &Seal,
    uid: Uid,
    generation: Generation,
) -> Result<Option<Record>, StoreError> {
    let sql = "SELECT * FROM records WHERE kind = ? AND resource = ? AND task = ? LIMIT 1";
    Ok(select(db, sql, (RUN_SPEC, column(uid), generation.0), |row| row.into_record(seal))?.pop())
}

pub(super) fn has_run(db: &Connection, uid: Uid, number: RunNumber) -> Result<bool, StoreError> {
    let mut select =
        db.prepare_cached("SELECT 1 FROM records WHERE kind = ? AND resource = ? AND number = ?")?;
    Ok(select.exists((RUN, column(uid), number.0))?)
}

fn select<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    open: impl Fn(RecordRow) -> Result<T, StoreError>,
) -> Result<Vec<T>, StoreError> {
    db.prepare_cached(sql)?.query_and_then(params, |row| open(read(row)?))?.collect()
}

fn read(row: &Row) -> rusqlite::Result<RecordRow> {
    let (kind, resource, number, task, scope, name, key, checksum, body) = row.try_into()?;
    let address = Address { kind, resource, number, task, scope, name };
    Ok(RecordRow { address, key: KeyId(key), checksum, body })
}
