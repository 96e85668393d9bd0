//! A run that has waited, and whose gates have closed meanwhile.

use super::{Run, table::TaskState};
use crate::model::{Env, Outbox, Section, TaskIndex};

impl Run {
    /// Whether it waits for a person, or has nothing to do but wait.
    pub fn is_waiting(&self) -> bool {
        !self.execution.asking.is_empty() || self.is_supersedable()
    }

    /// Whether all that it waits for is an object that it has begun to change, such as a rollout.
    pub fn is_amid_work(&self) -> bool {
        let is_at_work = |index: &TaskIndex| {
            self.is_owned(*index)
                && matches!(
                    self.row(*index).state,
                    TaskState::Yielded { .. } | TaskState::Retrying(_)
                )
        };
        !self.is_held()
            && self.execution.asking.is_empty()
            && self.execution.idle.iter().all(is_at_work)
            && self.has_attempts()
    }

    pub fn is_held(&self) -> bool {
        self.execution.held
    }

    /// Whether the hold keeps a task back, and no other is at work.
    pub fn is_stopped_by_hold(&self) -> bool {
        let mut idle = self.execution.idle.iter();
        self.is_held()
            && self.execution.busy.is_empty()
            && idle.any(|index| self.row(*index).state == TaskState::Held)
    }

    /// Keeps its tasks out of the queue from now on, or lets them in again.
    pub fn set_held(&mut self, held: bool, env: &Env, out: &mut Outbox) {
        self.execution.held = held;
        for index in &self.execution.idle | &self.execution.busy {
            if matches!(self.row(index).state, TaskState::Held | TaskState::Queued { .. }) {
                self.enqueue(index, env, out);
            }
        }
    }

    /// Whether a task's next attempt must wait. Work that is half done goes on, and so does what
    /// runs however a run ends.
    pub(super) fn holds_back(&self, index: TaskIndex) -> bool {
        let is_half_done = matches!(
            self.row(index).state,
            TaskState::Running | TaskState::Moving(_) | TaskState::Yielded { .. }
        );
        self.is_held()
            && !is_half_done
            && !self.has_remote_job(index)
            && self.instance(index).section < Section::Finally
    }
}
