//! The core's records: one row each.

use std::borrow::Cow;

use rusqlite::{Connection, Params, Row, params};
use windlass_core::{Change, Generation, Key, Name, Record, RunNumber, RunnerId, TaskIndex, Uid};

use super::logs;
use crate::store::{Seal, StoreError};

const GLOBALS: u8 = 0;
const SECRET: u8 = 1;
const BLUEPRINT: u8 = 2;
const RUNNER: u8 = 3;
const RECEIPT: u8 = 4;
const RESOURCE: u8 = 5;
const SPEC: u8 = 6;
const RUN: u8 = 100;
const TASK: u8 = 101;

/// A key, as the table holds it: kind, resource, number, task, scope and name.
type Columns<'a> = (u8, i64, u32, u32, &'a str, &'a str);

fn columns(key: &Key) -> Columns<'_> {
    match key {
        Key::Globals => (GLOBALS, 0, 0, 0, "", ""),
        Key::Secret(secret) => (SECRET, 0, 0, 0, &secret.namespace, &secret.name),
        Key::Blueprint(name, version) => (BLUEPRINT, 0, 0, 0, version, name),
        Key::Runner(runner) => (RUNNER, 0, 0, 0, "", &runner.0),
        Key::Receipt(id) => (RECEIPT, 0, 0, 0, "", id),
        Key::Resource(uid) => (RESOURCE, column(*uid), 0, 0, "", ""),
        Key::Spec(uid, generation) => (SPEC, column(*uid), generation.0, 0, "", ""),
        Key::Run(uid, run) => (RUN, column(*uid), run.0, 0, "", ""),
        Key::Task(uid, run, task) => (TASK, column(*uid), run.0, task.0, "", ""),
    }
}

fn key((kind, resource, number, task, scope, name): Columns) -> Option<Key> {
    let uid = Uid(resource.cast_unsigned());
    Some(match kind {
        GLOBALS => Key::Globals,
        SECRET => Key::Secret(Name::new(scope, name)),
        BLUEPRINT => Key::Blueprint(name.to_owned(), scope.to_owned()),
        RUNNER => Key::Runner(RunnerId(name.into())),
        RECEIPT => Key::Receipt(name.to_owned()),
        RESOURCE => Key::Resource(uid),
        SPEC => Key::Spec(uid, Generation(number)),
        RUN => Key::Run(uid, RunNumber(number)),
        TASK => Key::Task(uid, RunNumber(number), TaskIndex(task)),
        _ => return None,
    })
}

pub(super) fn column(uid: Uid) -> i64 {
    uid.0.cast_signed()
}

/// A text that no other key has, which ties a sealed body to its row.
fn place((kind, resource, number, task, scope, name): Columns) -> String {
    let split = scope.len();
    format!("record/{kind}/{resource}/{number}/{task}/{split}/{scope}{name}")
}

/// SQLite checks the structure of its pages, and not what they hold.
fn checksum(place: &str, sealed: bool, body: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(place.as_bytes());
    hasher.update(&[sealed.into()]);
    hasher.update(body);
    hasher.finalize()
}

/// Makes one change, and returns the size of the logs that went with it.
pub(super) fn apply(db: &Connection, seal: &Seal, change: &Change) -> Result<i64, StoreError> {
    match *change {
        Change::Put(ref record) => put(db, seal, record).map(|()| 0),
        Change::Delete(ref key) => {
            db.prepare_cached(
                "DELETE FROM records
                 WHERE (kind, resource, number, task, scope, name) = (?, ?, ?, ?, ?, ?)",
            )?
            .execute(columns(key))?;
            Ok(0)
        }
        Change::PruneRuns { uid, below, except } => {
            remove_runs(db, uid, below.0.into(), except.map(|run| run.0))
        }
        Change::DeleteResource(uid) => {
            db.prepare_cached("DELETE FROM records WHERE kind IN (?, ?) AND resource = ?")?
                .execute((RESOURCE, SPEC, column(uid)))?;
            remove_runs(db, uid, i64::MAX, None)
        }
    }
}

fn put(db: &Connection, seal: &Seal, record: &Record) -> Result<(), StoreError> {
    let columns @ (kind, resource, number, task, scope, name) = columns(&record.key);
    let (place, sealed) = (place(columns), record.sensitive);
    let body = if sealed {
        Cow::Owned(seal.seal(&place, &record.body)?)
    } else {
        Cow::Borrowed(&record.body[..])
    };
    let checksum = checksum(&place, sealed, &body);
    db.prepare_cached(
        "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
         SET sealed = excluded.sealed, checksum = excluded.checksum, body = excluded.body",
    )?
    .execute(params![kind, resource, number, task, scope, name, sealed, checksum, &*body])?;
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
         WHERE kind IN (?, ?) AND resource = ? AND number < ? AND number IS NOT ?",
    )?
    .execute((RUN, TASK, column(uid), below, except))?;
    logs::remove(db, uid, below, except)
}

pub(super) fn all_but_runs(db: &Connection, seal: &Seal) -> Result<Vec<Record>, StoreError> {
    select(db, seal, "SELECT * FROM records WHERE kind < ?", [RUN])
}

pub(super) fn run(
    db: &Connection,
    seal: &Seal,
    uid: Uid,
    number: RunNumber,
) -> Result<Vec<Record>, StoreError> {
    let sql = "SELECT * FROM records WHERE kind IN (?, ?) AND resource = ? AND number = ?";
    select(db, seal, sql, (RUN, TASK, column(uid), number.0))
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
    select(db, seal, sql, (RUN, column(uid), below.0, limit))
}

pub(super) fn has_run(db: &Connection, uid: Uid, number: RunNumber) -> Result<bool, StoreError> {
    let mut select =
        db.prepare_cached("SELECT 1 FROM records WHERE kind = ? AND resource = ? AND number = ?")?;
    Ok(select.exists((RUN, column(uid), number.0))?)
}

fn select(
    db: &Connection,
    seal: &Seal,
    sql: &str,
    params: impl Params,
) -> Result<Vec<Record>, StoreError> {
    db.prepare_cached(sql)?.query_and_then(params, |row| read(row, seal))?.collect()
}

fn read(row: &Row, seal: &Seal) -> Result<Record, StoreError> {
    let (scope, name): (String, String) = (row.get(4)?, row.get(5)?);
    let columns = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?, &*scope, &*name);
    let (sealed, sum, body): (bool, u32, Vec<u8>) = (row.get(6)?, row.get(7)?, row.get(8)?);
    let place = place(columns);
    let intact = || {
        let key = key(columns).filter(|_| checksum(&place, sealed, &body) == sum)?;
        Some(Record {
            key,
            body: if sealed { seal.open(&place, body)? } else { body },
            sensitive: sealed,
        })
    };
    intact().ok_or_else(|| StoreError::Damaged(format!("{place} is not as it was written")))
}
