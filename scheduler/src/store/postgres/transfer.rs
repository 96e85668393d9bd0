//! Copying all rows between PostgreSQL and a SQLite file, which is what a backup is.

use std::{fs::File, io, pin::pin};

use rusqlite::{params_from_iter, types::Value};
use tempfile::NamedTempFile;
use tokio_postgres::{
    Row,
    binary_copy::BinaryCopyInWriter,
    types::{ToSql, Type},
};

use super::{
    connection::{BEGIN, COMMIT, Connection, query},
    schema,
};
use crate::store::{StoreError, sqlite};

/// Every table that both stores have, each before those that refer to it, and how to read it.
const TABLES: [(&str, &str); 6] = [
    ("keys", "SELECT id FROM keys"),
    (
        "records",
        "SELECT kind, resource, number, task, scope, name, key, checksum, body FROM records",
    ),
    ("logs", "SELECT id, resource, run, task, nonce, received, bytes, head_end FROM logs"),
    ("log_chunks", "SELECT id, log, first_line, lines, unix_micros, bytes, body FROM log_chunks"),
    ("blobs", "SELECT id, digest, parts, touched FROM blobs"),
    ("blob_parts", "SELECT blob, part, key, body FROM blob_parts"),
];

const AFTER_IMPORT: &str = "
    SELECT setval(pg_get_serial_sequence('logs', 'id'), max(id)) FROM logs;
    SELECT setval(pg_get_serial_sequence('log_chunks', 'id'), max(id)) FROM log_chunks;
    ANALYZE keys, records, logs, log_chunks, blobs, blob_parts";

/// All that is stored at one moment, in a SQLite file that has no name.
pub(super) fn export(db: &mut Connection) -> Result<File, StoreError> {
    let file = NamedTempFile::with_prefix("windlass-backup-").map_err(|error| {
        io::Error::other(format!("a backup needs a TMPDIR that can be written: {error}"))
    })?;
    let mut copy = rusqlite::Connection::open(file.path())?;
    copy.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")?;
    sqlite::schema::create(&mut copy)?;

    let copying = copy.transaction()?;
    db.script("BEGIN ISOLATION LEVEL REPEATABLE READ")?;
    for (table, select) in TABLES {
        let marks = vec!["?"; copying.prepare(select)?.column_count()].join(", ");
        let mut insert = copying.prepare(&format!("INSERT INTO {table} VALUES ({marks})"))?;
        db.each(query!(select), |row| {
            let values = (0..row.len()).map(|index| to_sqlite(&row, index));
            insert.execute(params_from_iter(values.collect::<Result<Vec<_>, _>>()?))?;
            Ok(())
        })?;
    }
    db.script(COMMIT)?;
    copying.commit()?;
    drop(copy);
    Ok(file.into_file())
}

/// Makes the tables and fills them, in one transaction.
pub(super) fn import(db: &mut Connection, from: &rusqlite::Connection) -> Result<(), StoreError> {
    db.script(BEGIN)?;
    if !schema::create(db)? {
        return Err(StoreError::Occupied);
    }
    for (table, select) in TABLES {
        let mut source = from.prepare(select)?;
        let names = Vec::from_iter(source.column_names()).join(", ");
        db.wait(async {
            let shape = db.client.prepare(select).await?;
            let types: Vec<_> = shape.columns().iter().map(|it| it.type_().clone()).collect();
            let sink =
                db.client.copy_in(&format!("COPY {table} ({names}) FROM STDIN BINARY")).await?;
            let mut writer = pin!(BinaryCopyInWriter::new(sink, &types));
            let mut rows = source.query([])?;
            while let Some(row) = rows.next()? {
                let values = types.iter().enumerate().map(|(at, kind)| to_postgres(row, at, kind));
                let values = values.collect::<Result<Vec<_>, _>>()?;
                writer.as_mut().write_raw(values.iter().map(AsRef::as_ref)).await?;
                db.note_progress();
            }
            Ok(writer.finish().await?)
        })?;
    }
    db.script(AFTER_IMPORT)?;
    db.script(COMMIT)
}

fn to_sqlite(row: &Row, index: usize) -> Result<Value, tokio_postgres::Error> {
    Ok(match *row.columns()[index].type_() {
        Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.into(),
        Type::TEXT => row.try_get::<_, Option<String>>(index)?.into(),
        _ => row.try_get::<_, Option<i64>>(index)?.into(),
    })
}

fn to_postgres(row: &rusqlite::Row, index: usize, kind: &Type) -> rusqlite::Result<Box<dyn ToSql>> {
    Ok(match *kind {
        Type::BYTEA => Box::new(row.get::<_, Option<Vec<u8>>>(index)?),
        Type::TEXT => Box::new(row.get::<_, Option<String>>(index)?),
        _ => Box::new(row.get::<_, Option<i64>>(index)?),
    })
}
