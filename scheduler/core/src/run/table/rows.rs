//! A run's results, by task.

use std::{collections::BTreeMap, ops::Index};

use super::row::TaskRow;
use crate::model::TaskIndex;

/// A map whose rows are boxed. A tree's node has room for eleven entries, so with the rows in it a
/// short run would pay for many that it does not have, for as long as its resource exists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows(BTreeMap<TaskIndex, Box<TaskRow>>);

impl Rows {
    /// A task's row, if its turn has come.
    pub fn get(&self, index: &TaskIndex) -> Option<&TaskRow> {
        self.0.get(index).map(|row| &**row)
    }

    /// The tasks that have a row, with it, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&TaskIndex, &TaskRow)> + Clone {
        self.0.iter().map(|(index, row)| (index, &**row))
    }

    /// Those tasks.
    pub fn keys(&self) -> impl Iterator<Item = &TaskIndex> {
        self.0.keys()
    }

    /// Their rows.
    pub fn values(&self) -> impl Iterator<Item = &TaskRow> {
        self.iter().map(|(_, row)| row)
    }

    pub(crate) fn get_mut(&mut self, index: &TaskIndex) -> Option<&mut TaskRow> {
        self.0.get_mut(index).map(|row| &mut **row)
    }

    pub(crate) fn insert(&mut self, index: TaskIndex, row: TaskRow) {
        self.0.insert(index, Box::new(row));
    }
}

impl Index<&TaskIndex> for Rows {
    type Output = TaskRow;

    fn index(&self, index: &TaskIndex) -> &TaskRow {
        &self.0[index]
    }
}

impl Extend<(TaskIndex, TaskRow)> for Rows {
    fn extend<I: IntoIterator<Item = (TaskIndex, TaskRow)>>(&mut self, rows: I) {
        rows.into_iter().for_each(|(index, row)| self.insert(index, row));
    }
}
