//! A run as it is stored and shown: an outline, and a table of results.

mod header;
mod instance;
mod row;
mod rows;

pub use self::{header::*, instance::*, row::*, rows::Rows};

use crate::{Damaged, Key, Record, TaskIndex, Uid};

/// One run, active or ended.
#[derive(Clone, Debug, PartialEq)]
pub struct RunTable {
    /// What it is, and how it ended.
    pub header: RunHeader,
    /// The results so far. A task with no row is Pending, or Skipped once the run has ended.
    pub rows: Rows,
}

impl RunTable {
    /// Reads what [`crate::Stored::run`] gives; `None` if there is no such run.
    pub fn decode(records: &[Record]) -> Result<Option<Self>, Damaged> {
        let (mut header, mut rows) = (None::<RunHeader>, Rows::default());
        for record in records {
            match record.key {
                Key::Task(_, _, index) => {
                    let mut row: TaskRow = record.decode()?;
                    // Not `shrink_to_fit`, which may leave it where it is.
                    row.attempts = row.attempts.to_vec();
                    rows.insert(index, row);
                }
                _ => header = Some(record.decode()?),
            }
        }
        Ok(header.map(|header| Self { header, rows }))
    }

    pub(crate) fn header_record(&self, uid: Uid) -> Record {
        let header = &self.header;
        Record::new(Key::Run(uid, header.number), header, header.inputs.is_sensitive())
    }

    pub(crate) fn task_record(&self, uid: Uid, index: TaskIndex) -> Option<Record> {
        let row = self.rows.get(&index)?;
        let sensitive = row.checkpoint.is_some()
            || !row.secrets.is_empty()
            || row.proposal.is_some()
            || row.outputs.as_ref().is_some_and(|outputs| outputs.is_sensitive());
        Some(Record::new(Key::Task(uid, self.header.number, index), row, sensitive))
    }
}
