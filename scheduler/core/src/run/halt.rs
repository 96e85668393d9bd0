//! The ways in which a run is cut short.

use super::{
    Execution, Run,
    table::{AttemptOutcome, Section, StopReason, TaskState},
};
use crate::{Effect, TaskIndex, fleet::World};

impl Run {
    /// Lets running attempts finish, and starts nothing new but what runs however a run ends.
    pub(super) fn halt(&mut self, halt: StopReason, world: &mut World) {
        if self.table.header.stop_reason.is_none() {
            self.table.header.stop_reason = Some(halt);
            self.header_changed = true;
            self.stop_tasks(false, world);
        }
    }

    /// Makes way for a change, whose own run will start or stop things at its end.
    pub fn supersede(&mut self, world: &mut World) {
        if !self.is_in(Section::Lifecycle) {
            self.halt(StopReason::Superseded, world);
        }
        self.drop_lifecycle(false, world);
    }

    /// Leaves out the starts and stops at its end.
    pub fn drop_lifecycle(&mut self, attempts_too: bool, world: &mut World) {
        self.table.header.lifecycle_dropped = true;
        self.header_changed = true;
        self.stop_tasks(attempts_too, world);
    }

    /// Halts the run and stops its attempts. What runs however a run ends is stopped only if it is
    /// what is under way and `last_too` is set.
    pub fn cancel(&mut self, who: String, last_too: bool, world: &mut World) {
        self.table.header.finally_cancelled |= last_too && self.is_in(Section::Finally);
        self.table.header.lifecycle_dropped |= last_too && self.is_in(Section::Lifecycle);
        self.table.header.stop_reason.get_or_insert(StopReason::Cancelled(who));
        self.header_changed = true;
        self.stop_tasks(true, world);
    }

    /// Ends the run at once, without waiting to hear from its attempts: its resource is going.
    pub fn discard(&mut self, who: String, world: &mut World) {
        let header = &mut self.table.header;
        (header.finally_cancelled, header.lifecycle_dropped) = (true, true);
        self.cancel(who, true, world);
        for index in self.open().collect::<Vec<_>>() {
            self.close(index, AttemptOutcome::Abandoned, None, world);
            self.set_state(index, TaskState::Cancelled, world);
        }
    }

    fn stop_tasks(&mut self, attempts_too: bool, world: &mut World) {
        for index in self.open().filter(|index| !self.may_start(*index)).collect::<Vec<_>>() {
            let attempt = self.open_attempt(index);
            if attempt.is_none() && !self.has_remote_job(index) {
                if !self.execution.lost.contains(&index) {
                    self.withdraw(index, world);
                }
            } else if attempts_too {
                self.edit(index).cancelling = true;
                if let Some((runner, attempt)) = attempt {
                    world.send(&runner, Effect::Cancel(attempt));
                }
            }
        }
    }

    fn is_in(&self, section: Section) -> bool {
        self.open().any(|index| self.instance(index).section == section)
    }

    /// The tasks whose turn has come and that have not ended.
    pub(super) fn open(&self) -> impl Iterator<Item = TaskIndex> + '_ {
        let Execution { busy, idle, lost, .. } = &self.execution;
        busy.iter().chain(idle).chain(lost).copied()
    }
}
