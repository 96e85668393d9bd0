//! How a task changes state, and what follows from that in its run, the queue and the timers.

use windlass_spec::format_duration;

use super::{
    Execution, Run,
    scope::Scope,
    stop,
    table::{AttemptEnd, StopReason, TaskRow, TaskState},
    task::TaskRef,
};
use crate::model::{
    AttemptOutcome, Directive, Effect, Failure, Milestone, QueueEntry, TaskIndex, Timer,
};

/// A task of an active run, with what its resource lends that run.
pub(crate) struct TaskMut<'a, 's> {
    pub(super) run: &'a mut Run,
    pub(super) index: TaskIndex,
    pub(super) scope: &'a mut Scope<'s>,
}

impl TaskMut<'_, '_> {
    pub(super) fn get(&self) -> TaskRef<'_> {
        self.run.task(self.index)
    }

    /// Its row, for all but the state.
    pub(super) fn edit(&mut self) -> &mut TaskRow {
        self.run.rows_changed.insert(self.index);
        self.run.table.rows.get_mut(&self.index).expect("a task has a row once its turn has come")
    }

    /// Queues a task's next attempt, unless the run has been halted meanwhile.
    pub(super) fn enqueue(&mut self) {
        if !self.get().may_start() && !self.get().has_remote_job() {
            return self.withdraw();
        }
        if self.get().holds_back() {
            return self.set_state(TaskState::Held);
        }
        let unmatched =
            self.scope.env.runners.unmet(&self.get().need(), self.run.spec().namespace());
        let priority = (self.run.execution.priority).filter(|priority| {
            self.scope.env.now < priority.until && self.get().row().attempts.is_empty()
        });
        let since = priority.map_or(self.scope.env.now, |priority| priority.place);
        self.set_state(TaskState::Queued { since, unmatched });
    }

    /// Ends a task that is between attempts.
    pub(super) fn withdraw(&mut self) {
        let row = self.get().row();
        let asked = matches!(row.state, TaskState::Approval { .. });
        let state = match row.attempts.is_empty() && !asked {
            true => TaskState::NotStarted,
            false => TaskState::Cancelled,
        };
        self.set_state(state);
    }

    /// Fails a task for good, and with it the run unless the task has `continueOnError`.
    pub(super) fn fail(&mut self, failure: Failure) {
        let (task, row) = (self.get().definition(), self.get().row());
        let last = row.attempts.last().and_then(|attempt| attempt.end);
        // What follows a refused approval, or an attempt of unknown outcome, must not run.
        let tolerated = task.continue_on_error
            && !self.get().instance().section.is_inventory_action()
            && !task.kind.facts().approval
            && last.is_none_or(|end| end.outcome != AttemptOutcome::Abandoned);
        let row = self.edit();
        row.failure = Some(Box::new(failure.clone()));
        row.tolerated = tolerated;
        self.set_state(TaskState::Failed);
        if !tolerated {
            stop::halt(self.run, StopReason::Failed(self.index, Box::new(failure)), self.scope);
        }
    }

    /// The one place where a task's state changes, so that all that is derived from it follows.
    pub(super) fn set_state(&mut self, state: TaskState) {
        self.track(false);
        let (ended, calendar) = (state.has_ended(), self.scope.env.calendar);
        let row = self.edit();
        row.state = state;
        row.ended = ended.then_some(calendar);
        row.proposal.take_if(|_| ended);
        self.note_start();
        self.track(true);
        if ended {
            self.run.execution.tree.finish(self.index);
        }
    }

    pub(super) fn note_start(&mut self) {
        let (row, plan) = (self.get().row(), &self.get().instance().plan);
        let started = !row.attempts.is_empty()
            || matches!(row.state, TaskState::Failed | TaskState::Approved(_));
        let is_tried = started && row.fingerprint.is_some();
        if started && row.kept_from.is_none() && !self.run.execution.begun.contains(plan) {
            let plan = plan.clone();
            self.run.execution.begun.insert(plan);
        }
        if is_tried {
            let name = self.get().instance().name.clone();
            self.run.execution.tried.insert(name);
        }
    }

    /// Lets later tasks see what a task has made.
    pub(super) fn publish(&mut self) {
        let row = &self.run.table.rows[&self.index];
        self.run.execution.output_bytes += row.outputs.as_ref().map_or(0, |outputs| outputs.size());
        if row.state == TaskState::Succeeded && !self.get().instance().section.is_inventory_action()
        {
            let rank = (self.run.number(), self.index);
            self.scope.outputs.set(
                &self.run.task(self.index).instance().name,
                rank,
                row.outputs.clone(),
            );
            row.outputs
                .iter()
                .for_each(|outputs| self.run.execution.secrets.learn_outputs(outputs));
            self.run
                .execution
                .artifacts
                .extend(row.artifacts.clone().map(|digest| (self.index, digest)));
        }
    }

    /// Records the end of a task's open attempt. No report of it counts after this.
    pub(super) fn close(&mut self, outcome: AttemptOutcome, log_lines: Option<u64>) {
        let Some((runner, id)) = self.get().open_attempt() else {
            return;
        };
        self.scope.out.push(Directive::Release(runner, id));
        let time = self.scope.env.calendar;
        let row = self.edit();
        row.cancelling &= outcome == AttemptOutcome::Interrupted;
        row.in_doubt = false;
        if let Some(attempt) = row.attempts.last_mut() {
            attempt.end = Some(AttemptEnd { time, outcome, log_lines });
            attempt.instance = None;
            let took = time.since(attempt.started);
            self.scope.out.push(Directive::Note(Milestone::AttemptEnded { id, outcome, took }));
        }
    }

    /// Ends an attempt that is safe to make again, at no cost to its task.
    pub(super) fn move_on(&mut self, log_lines: Option<u64>) {
        // A cancel would reach a remote job, which its next runner is to take up.
        let unheard = log_lines.is_none() && !self.get().instance().kind.facts().remote;
        if let Some((runner, attempt)) = self.get().open_attempt().filter(|_| unheard) {
            self.scope.out.send(&runner, Effect::Cancel(attempt));
        }
        self.close(AttemptOutcome::Interrupted, log_lines);
        // An attempt that was not heard of may have used its approval.
        self.edit().proposal.take_if(|_| log_lines.is_none());
        self.enqueue();
    }

    /// Notes that the first runner that matches a queued task has come, or the last has gone.
    pub fn rematch(&mut self) {
        if let TaskState::Queued { since, unmatched: before } = &self.get().row().state {
            let unmatched =
                self.scope.env.runners.unmet(&self.get().need(), self.run.spec().namespace());
            if unmatched.is_some() != before.is_some() {
                self.set_state(TaskState::Queued { since: *since, unmatched });
            }
        }
    }

    /// A task's back-off, pause or wait to be moved is over.
    pub fn wake(&mut self) {
        match self.get().row().state {
            TaskState::Moving(_) => self.move_on(None),
            _ => self.enqueue(),
        }
    }

    /// A `finally` task has used up its time, and is not running.
    pub fn time_out(&mut self) {
        let (timeout, waiting) = (self.get().definition().timeout, self.get().row().message());
        let message = format!("timed out after {} ({waiting})", format_duration(timeout));
        self.fail(Failure::fatal(message));
    }

    /// Enters a task in the sets, the queue and the timers that its state calls for, or takes it
    /// out of them.
    pub(super) fn track(&mut self, present: bool) {
        let (id, deadline) = (self.get().id(), self.get().deadline());
        let state = &self.run.table.rows[&self.index].state;
        if let TaskState::Queued { since, .. } = *state {
            let namespace = self.run.spec().namespace().clone();
            let entry = QueueEntry { need: self.get().need(), namespace, since, task: id };
            self.scope.out.push(if present {
                Directive::Enqueue(entry)
            } else {
                Directive::Dequeue(entry)
            });
        }
        let Execution { busy, idle, asking, unmatched, lost, .. } = &mut *self.run.execution;
        let (set, wake, between_attempts) = match state {
            TaskState::Queued { unmatched: None, .. } => (busy, None, true),
            TaskState::Queued { .. } | TaskState::Approval { .. } | TaskState::Held => {
                (idle, None, true)
            }
            TaskState::Retrying(at) | TaskState::Yielded { until: at, .. } => {
                (idle, Some(*at), true)
            }
            TaskState::Running => (busy, None, false),
            TaskState::Moving(at) => (busy, Some(*at), false),
            TaskState::Lost { .. } => (lost, None, false),
            _ => return,
        };
        let wake = wake.map(|at| (at, Timer::Task(id)));
        let deadline = deadline.filter(|_| between_attempts).map(|at| (at, Timer::Deadline(id)));
        let timers = wake.into_iter().chain(deadline);
        if present {
            set.insert(self.index);
            asking.extend(matches!(state, TaskState::Approval { .. }).then_some(self.index));
            let is_unmatched = matches!(state, TaskState::Queued { unmatched: Some(_), .. });
            unmatched.extend(is_unmatched.then_some(self.index));
            timers.for_each(|(at, timer)| self.scope.out.push(Directive::SetTimer(at, timer)));
        } else {
            set.remove(&self.index);
            asking.remove(&self.index);
            unmatched.remove(&self.index);
            timers.for_each(|(at, timer)| self.scope.out.push(Directive::ClearTimer(at, timer)));
        }
    }
}
