//! Tasks take their turns, change state, and halt the run.

use windlass_spec::format_duration;

use super::{
    Execution, Run, Scope,
    table::{AttemptOutcome, Failure, Section, StopReason, TaskRow, TaskState},
};
use crate::{
    AttemptId, Milestone, Purpose, TaskIndex, Time, Verb,
    fleet::{Need, Timer, World},
};

impl Run {
    /// Gives their turn to all tasks that are due, and ends the run if none is left.
    pub fn advance(&mut self, scope: &mut Scope) {
        while let Some(index) = self.execution.tree.next_due() {
            self.enter(index, scope);
        }
        if self.execution.tree.is_done() {
            self.table.header.ended = Some(scope.world.now);
            self.header_changed = true;
            self.execution = Execution::default();
            scope.world.milestones.push(Milestone::RunEnded(self.uid, self.number()));
        }
    }

    fn enter(&mut self, index: TaskIndex, scope: &mut Scope) {
        match self.table.rows.get(&index).map(|row| &row.state) {
            Some(state) if state.has_ended() => return self.execution.tree.finish(index),
            None if !self.may_start(index) => return self.execution.tree.finish(index),
            None => self.table.rows.insert(index, TaskRow::new(TaskState::Ahead, Time(0))),
            Some(TaskState::Ahead) => {}
            Some(_) => {
                // A loaded run: the task was under way.
                if let Some((runner, attempt)) = self.open_attempt(index) {
                    scope.world.runners.hold(&runner, attempt);
                }
                return self.track(index, true, scope.world);
            }
        }
        self.edit(index).entered = scope.world.now;
        if !self.may_start(index) {
            return self.set_state(index, TaskState::NotStarted, scope.world);
        }
        let task = self.task(index);
        let instance = self.instance(index);
        if instance.section.is_inventory_action() && self.is_owned(index) {
            let moves = matches!(instance.verb, Verb::Start | Verb::Stop);
            let failed_here = || {
                self.tasks().any(|(other, row)| {
                    other.name == instance.name
                        && other.verb == Verb::Apply
                        && row.is_some_and(|row| row.state == TaskState::Failed)
                })
            };
            let needless = match scope.inventory.get(&instance.name) {
                None => Some("it has not been made"),
                Some(item) if moves && !item.task.verbs().start_stop => {
                    Some("its task cannot start or stop it")
                }
                Some(item)
                    if instance.verb == Verb::Start && !item.record.made && failed_here() =>
                {
                    Some("its launch has just failed")
                }
                Some(_) => None,
            };
            return match needless {
                Some(why) => self.set_state(index, TaskState::Skipped(why.into()), scope.world),
                None => self.enqueue(index, scope.world),
            };
        }
        let enabled = match task.when {
            None => Ok(true),
            Some(_) => self.context(index, scope).and_then(|context| {
                let enabled = task.enabled(&context.values);
                enabled.map_err(|error| scope.outputs.advise(error.to_string(), task.references()))
            }),
        };
        match enabled {
            Err(cause) => self.fail(index, Failure::fatal(cause), scope.world),
            Ok(false) => {
                // What it made before is still owned, but is no longer held to the spec.
                if self.table.header.purpose == Purpose::Apply
                    && let Some(item) = scope.inventory.edit(&task.name)
                {
                    item.attempted.plan = None;
                }
                self.set_state(index, TaskState::Skipped("`when` is false".into()), scope.world);
            }
            Ok(true) if task.kind.facts().approval => self.ask(index, scope),
            Ok(true) => self.enqueue(index, scope.world),
        }
    }

    /// Whether a task may make another attempt. After a halt only the `finally` tasks of a plan
    /// that had begun may, and those that start or stop things at the end.
    pub(super) fn may_start(&self, index: TaskIndex) -> bool {
        let (header, instance) = (&self.table.header, self.instance(index));
        match instance.section {
            Section::Lifecycle => !header.lifecycle_dropped,
            _ if header.stop_reason.is_none() => true,
            Section::Finally => {
                !header.finally_cancelled && self.execution.begun.contains(&instance.plan)
            }
            _ => false,
        }
    }

    /// Queues a task's next attempt, unless the run has been halted meanwhile.
    pub(super) fn enqueue(&mut self, index: TaskIndex, world: &mut World) {
        if !self.may_start(index) && !self.has_remote_job(index) {
            return self.withdraw(index, world);
        }
        let need = self.need(index);
        let unmatched = (!world.queue.is_met(&need, self.spec.namespace(), &world.runners))
            .then(|| need.describe(self.spec.namespace(), &world.runners));
        let turn = self.execution.turn.filter(|turn| world.now < turn.until);
        let since = turn.filter(|_| self.row(index).attempts.is_empty()).map(|turn| turn.place);
        let since = since.unwrap_or(world.now);
        self.set_state(index, TaskState::Queued { since, unmatched }, world);
    }

    /// Notes that the first runner that matches a queued task has come, or the last has gone.
    pub fn rematch(&mut self, index: TaskIndex, world: &mut World) {
        if let TaskState::Queued { since, unmatched } = &self.row(index).state {
            let need = self.need(index);
            let met = world.queue.is_met(&need, self.spec.namespace(), &world.runners);
            if met == unmatched.is_some() {
                let unmatched =
                    (!met).then(|| need.describe(self.spec.namespace(), &world.runners));
                self.set_state(index, TaskState::Queued { since: *since, unmatched }, world);
            }
        }
    }

    /// Whether a task is between runners while its work goes on without them. It must be taken up
    /// again even after a halt, to see that work end or to cancel it.
    pub(super) fn has_remote_job(&self, index: TaskIndex) -> bool {
        let row = self.row(index);
        let last = row.attempts.last().and_then(|attempt| attempt.end);
        self.instance(index).kind.facts().remote
            && row.checkpoint.is_some()
            && last.is_some_and(|end| end.outcome == AttemptOutcome::Interrupted)
    }

    /// Ends a task that is between attempts.
    pub(super) fn withdraw(&mut self, index: TaskIndex, world: &mut World) {
        let row = self.row(index);
        let asked = matches!(row.state, TaskState::Approval { .. });
        let state = match row.attempts.is_empty() && !asked {
            true => TaskState::NotStarted,
            false => TaskState::Cancelled,
        };
        self.set_state(index, state, world);
    }

    /// Fails a task for good, and with it the run unless the task has `continueOnError`.
    pub(super) fn fail(&mut self, index: TaskIndex, failure: Failure, world: &mut World) {
        let (task, row) = (self.task(index), self.row(index));
        let last = row.attempts.last().and_then(|attempt| attempt.end);
        // What follows a refused approval, or an attempt of unknown outcome, must not run.
        let tolerated = task.continue_on_error
            && !self.instance(index).section.is_inventory_action()
            && !task.kind.facts().approval
            && last.is_none_or(|end| end.outcome != AttemptOutcome::Abandoned);
        let row = self.edit(index);
        row.failure = Some(Box::new(failure.clone()));
        row.tolerated = tolerated;
        self.set_state(index, TaskState::Failed, world);
        if !tolerated {
            self.halt(StopReason::Failed(index, Box::new(failure)), world);
        }
    }

    /// A task's back-off, pause or wait to be moved is over.
    pub fn wake(&mut self, index: TaskIndex, world: &mut World) {
        match self.row(index).state {
            TaskState::Moving(_) => self.move_on(index, None, world),
            _ => self.enqueue(index, world),
        }
    }

    /// A `finally` task has used up its time, and is not running.
    pub fn time_out(&mut self, index: TaskIndex, world: &mut World) {
        let (timeout, waiting) = (self.task(index).timeout, self.row(index).message());
        let message = format!("timed out after {} ({waiting})", format_duration(timeout));
        self.fail(index, Failure::fatal(message), world);
    }

    /// When the time is over of a task that runs however a run ends. For these tasks waiting counts
    /// too, or else a run could never end.
    pub(super) fn deadline(&self, index: TaskIndex) -> Option<Time> {
        (self.instance(index).section >= Section::Finally)
            .then(|| self.row(index).entered + self.task(index).timeout)
    }

    /// The one place where a task's state changes, so that all that is derived from it follows.
    pub(super) fn set_state(&mut self, index: TaskIndex, state: TaskState, world: &mut World) {
        self.track(index, false, world);
        let ended = state.has_ended();
        let row = self.edit(index);
        row.state = state;
        row.ended = ended.then_some(world.now);
        row.proposal.take_if(|_| ended);
        self.note_start(index);
        self.track(index, true, world);
        if ended {
            self.execution.tree.finish(index);
        }
    }

    pub(super) fn note_start(&mut self, index: TaskIndex) {
        let (row, plan) = (self.row(index), &self.instance(index).plan);
        let started = !row.attempts.is_empty()
            || matches!(row.state, TaskState::Failed | TaskState::Approved(_));
        if started && row.kept_from.is_none() && !self.execution.begun.contains(plan) {
            self.execution.begun.insert(plan.clone());
        }
    }

    /// Lets later tasks see what a task has made.
    pub(super) fn publish(&mut self, index: TaskIndex, scope: &mut Scope) {
        let row = &self.table.rows[&index];
        self.execution.output_bytes += row.outputs.as_ref().map_or(0, |outputs| outputs.size());
        if row.state == TaskState::Succeeded && !self.instance(index).section.is_inventory_action()
        {
            let rank = (self.number(), index);
            scope.outputs.set(&self.instance(index).name, rank, row.outputs.clone());
            row.outputs.iter().for_each(|outputs| self.execution.secrets.learn_outputs(outputs));
            self.execution.artifacts.extend(row.artifacts.clone().map(|digest| (index, digest)));
        }
    }

    /// Enters a task in the sets, the queue and the timers that its state calls for, or takes it
    /// out of them.
    fn track(&mut self, index: TaskIndex, present: bool, world: &mut World) {
        let (id, deadline) = (self.id(index), self.deadline(index));
        let state = &self.table.rows[&index].state;
        if let TaskState::Queued { since, .. } = state {
            match present {
                true => world.queue.add(
                    self.need(index),
                    self.spec.namespace(),
                    *since,
                    id,
                    &world.runners,
                ),
                false => world.queue.remove(&self.need(index), self.spec.namespace(), *since, id),
            }
        }
        let Execution { busy, idle, asking, lost, .. } = &mut self.execution;
        let (set, wake, between_attempts) = match state {
            TaskState::Queued { unmatched: None, .. } => (busy, None, true),
            TaskState::Queued { .. } | TaskState::Approval { .. } => (idle, None, true),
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
        if present {
            set.insert(index);
            asking.extend(matches!(state, TaskState::Approval { .. }).then_some(index));
            world.timers.extend(wake.into_iter().chain(deadline));
        } else {
            set.remove(&index);
            asking.remove(&index);
            for timer in wake.iter().chain(&deadline) {
                world.timers.remove(timer);
            }
        }
    }

    pub(super) fn need(&self, index: TaskIndex) -> Need {
        let task = &self.execution.tasks[index.position()];
        Need {
            kind: task.kind,
            capabilities: task.capabilities.clone(),
            selector: self.spec.selector(&task.runner_selector),
            background: false,
        }
    }

    pub(super) fn open_attempt(&self, index: TaskIndex) -> Option<(crate::RunnerId, AttemptId)> {
        let attempt = self.table.rows.get(&index)?.open_attempt()?;
        Some((attempt.runner.clone(), AttemptId { task: self.id(index), nonce: attempt.nonce }))
    }
}
