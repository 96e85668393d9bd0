//! A run as it is stored and shown: an outline, and a table of results.

mod header;
mod row;
mod rows;

pub use self::{header::*, row::*, rows::Rows};

/// One run, active or ended.
#[derive(Clone, Debug, PartialEq)]
pub struct RunTable {
    /// What it is, and how it ended.
    pub header: RunHeader,
    /// The results so far. A task with no row is Pending, or Skipped once the run has ended.
    pub rows: Rows,
}
