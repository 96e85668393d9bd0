//! A write transaction. rusqlite's own parses `BEGIN` and `COMMIT` anew each time.

use std::ops::Deref;

use rusqlite::{Connection, Result};

/// Rolls back unless it is committed.
pub(super) struct Transaction<'a>(&'a Connection);

impl<'a> Transaction<'a> {
    pub fn begin(db: &'a Connection) -> Result<Self> {
        db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        Ok(Self(db))
    }

    pub fn commit(self) -> Result<()> {
        self.0.prepare_cached("COMMIT")?.execute([]).map(drop)
    }
}

impl Deref for Transaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            // If this fails, `Store::recover` tries again before anything else is written.
            let _ = self.0.execute_batch("ROLLBACK");
        }
    }
}
