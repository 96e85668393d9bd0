//! How far a run has come.

use super::{
    Run, Walk,
    table::{Halt, Leaf, RunState, Section, TaskRow},
};

impl Run {
    pub fn is_active(&self) -> bool {
        self.table.header.ended.is_none()
    }

    pub fn has_succeeded(&self) -> bool {
        !self.is_active() && self.table.header.halt.is_none()
    }

    /// Whether it has ended with all its plans done. A thing that it could not start or stop at its
    /// end is at fault by itself, and may come right without a retry.
    pub fn has_applied(&self) -> bool {
        !self.is_active() && self.plans_are_done()
    }

    /// Whether nothing has halted it before its last section, which it is in or has passed.
    pub fn plans_are_done(&self) -> bool {
        let past = !self.is_active()
            || self.open().all(|index| self.leaf(index).section == Section::Lifecycle);
        past && match &self.table.header.halt {
            None => true,
            Some(Halt::Failed(..)) => {
                self.failed_leaf().is_some_and(|leaf| leaf.section == Section::Lifecycle)
            }
            Some(_) => false,
        }
    }

    /// Whether it has begun and makes progress, with nothing for a person to do. For as long as
    /// that holds, its resource's status stays the same, and nothing can supersede it.
    pub fn is_steady(&self) -> bool {
        let Walk { busy, asking, lost, begun, .. } = &self.walk;
        let under_way = !busy.is_empty() && !begun.is_empty();
        under_way && self.table.header.halt.is_none() && asking.is_empty() && lost.is_empty()
    }

    pub fn pending_approvals(&self) -> u32 {
        self.walk.asking.len() as u32
    }

    pub fn lost_tasks(&self) -> u32 {
        self.walk.lost.len() as u32
    }

    pub fn has_lost_tasks(&self) -> bool {
        !self.walk.lost.is_empty()
    }

    /// Whether a change may replace it: it only waits, and not for a lost task or in `finally`.
    pub fn is_supersedable(&self) -> bool {
        let Walk { busy, idle, lost, .. } = &self.walk;
        let waits = idle.first().is_some_and(|index| match self.leaf(*index).section {
            Section::Lifecycle => true,
            Section::Finally => false,
            _ => self.table.header.halt.is_none(),
        });
        waits && busy.is_empty() && lost.is_empty()
    }

    /// Whether all that comes before the posthooks is behind it.
    pub fn phases_passed(&self) -> bool {
        self.tasks().all(|(leaf, row)| {
            leaf.section > Section::Phases || row.is_some_and(TaskRow::is_cleared)
        })
    }

    /// Whether the first task that is not behind it is a posthook or a `finally` task.
    pub fn is_at_hooks(&self) -> bool {
        let undone = self.tasks().find(|(_, row)| !row.is_some_and(TaskRow::is_cleared));
        undone.is_some_and(|(leaf, _)| matches!(leaf.section, Section::Posthook | Section::Finally))
    }

    /// The task whose failure ended it.
    pub fn failed_leaf(&self) -> Option<&Leaf> {
        match self.table.header.halt {
            Some(Halt::Failed(index, _)) => self.table.header.leaves.get(index.position()),
            _ => None,
        }
    }

    /// The state of an active run, and what it waits for.
    pub fn progress(&self) -> (RunState, String) {
        let Walk { busy, idle, lost, begun, .. } = &self.walk;
        let state = match (busy.is_empty(), begun.is_empty()) {
            (true, _) => RunState::Waiting,
            (false, true) => RunState::Pending,
            (false, false) => RunState::Running,
        };
        let waiting = lost.first().or(idle.first().filter(|_| busy.is_empty()));
        let message = waiting.map_or_else(String::new, |index| {
            format!("task `{}`: {}", self.leaf(*index).name, self.row(*index).message())
        });
        (state, message)
    }
}
