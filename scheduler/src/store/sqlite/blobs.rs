//! Blobs: one row for each, and one sealed row for each of its parts.

use rusqlite::{Connection, OptionalExtension, Params, params};

use crate::store::{BlobPart, BlobWrite, Seal, StoreError};

pub(super) fn list(db: &Connection) -> Result<Vec<(String, i64)>, StoreError> {
    let mut select = db.prepare("SELECT digest, touched FROM blobs WHERE digest IS NOT NULL")?;
    let rows = select.query_map([], |row| row.try_into())?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub(super) fn write(db: &Connection, seal: &Seal, write: &BlobWrite) -> Result<(), StoreError> {
    match write {
        BlobWrite::Part { upload, index, data, time } => {
            db.prepare_cached(
                "INSERT INTO blobs (id, parts, touched) VALUES (?1, ?2 + 1, ?3)
                 ON CONFLICT (id) DO UPDATE SET parts = ?2 + 1, touched = ?3",
            )?
            .execute(params![upload.0, index, time])?;
            let sealed = seal.seal(&place(upload.0, *index), data)?;
            db.prepare_cached("INSERT INTO blob_parts (blob, part, body) VALUES (?, ?, ?)")?
                .execute(params![upload.0, index, sealed])?;
        }
        BlobWrite::Finish { upload, digest, time } => {
            db.prepare_cached("UPDATE OR IGNORE blobs SET digest = ? WHERE id = ?")?
                .execute(params![digest, upload.0])?;
            remove(db, UNFINISHED, [upload.0])?;
            touch(db, digest, *time)?;
        }
        BlobWrite::Abandon(upload) => remove(db, UNFINISHED, [upload.0])?,
        BlobWrite::AbandonIdle { since } => {
            let idle = "DELETE FROM blobs WHERE digest IS NULL AND touched < ? RETURNING id";
            remove(db, idle, [since])?;
        }
        BlobWrite::Touch { digest, time } => touch(db, digest, *time)?,
        BlobWrite::Remove(digest) => {
            remove(db, "DELETE FROM blobs WHERE digest = ? RETURNING id", [digest])?;
        }
    }
    Ok(())
}

pub(super) fn part(
    db: &Connection,
    seal: &Seal,
    digest: &str,
    index: u32,
) -> Result<Option<BlobPart>, StoreError> {
    let row: Option<(i64, bool, Vec<u8>)> = db
        .prepare_cached(
            "SELECT blob, part + 1 = parts, body FROM blobs JOIN blob_parts ON blob = blobs.id
             WHERE digest = ? AND part = ?",
        )?
        .query_one(params![digest, index], |row| row.try_into())
        .optional()?;
    let Some((blob, last, sealed)) = row else {
        return Ok(None);
    };
    let data = seal
        .open(&place(blob, index), sealed)
        .ok_or_else(|| StoreError::Damaged(format!("the archive {digest} was altered")))?;
    Ok(Some(BlobPart { data, last }))
}

fn touch(db: &Connection, digest: &str, time: i64) -> Result<(), StoreError> {
    db.prepare_cached("UPDATE blobs SET touched = ? WHERE digest = ?")?
        .execute(params![time, digest])?;
    Ok(())
}

const UNFINISHED: &str = "DELETE FROM blobs WHERE id = ? AND digest IS NULL RETURNING id";

/// Runs a statement that deletes blobs and returns their ids, and deletes their parts too.
fn remove(db: &Connection, delete: &str, params: impl Params) -> Result<(), StoreError> {
    let ids: Vec<i64> = db
        .prepare_cached(delete)?
        .query_map(params, |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    for id in ids {
        db.prepare_cached("DELETE FROM blob_parts WHERE blob = ?")?.execute([id])?;
    }
    Ok(())
}

fn place(blob: i64, index: u32) -> String {
    format!("blob/{blob}/{index}")
}
