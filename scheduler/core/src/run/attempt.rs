//! An attempt's life: given out, checkpointed, ended.

use std::{mem, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use windlass_spec::{JsonMap, Retry, limits::RUN_OUTPUTS_BYTES};

use super::{
    QueuePriority, Run, Scope,
    table::{Attempt, AttemptEnd, AttemptOutcome, Failure, Proposal, TaskState},
};
use crate::{
    AttemptId, Effect, Ending, Milestone, ObjectState, Observation, Outputs, RunnerId, TaskIndex,
    Verb, fleet::World,
};

/// A gate may yield for days; its row must not grow with it.
const KEPT_ATTEMPTS: usize = 20;

impl Run {
    /// Gives a queued task to a runner.
    pub fn dispatch(&mut self, index: TaskIndex, runner: &RunnerId, scope: &mut Scope) {
        let id = AttemptId { task: self.id(index), nonce: scope.world.rng.u64(..) };
        let mut assignment =
            match self.take_ownership(index, scope).and_then(|()| self.assignment(id, scope)) {
                Ok(assignment) => assignment,
                Err(cause) => {
                    let cause = scope.outputs.advise(cause, self.task(index).references());
                    return self.fail(index, Failure::fatal(cause), scope.world);
                }
            };
        if !assignment.artifacts.is_empty() {
            self.edit(index).secrets.clone_from(&assignment.masked);
        }
        self.execution.secrets.share(&mut assignment.masked);
        if let TaskState::Queued { since, .. } = self.row(index).state {
            let now = scope.world.now;
            if self.execution.turn.is_none_or(|turn| turn.place < since && turn.until <= now) {
                self.execution.turn =
                    Some(QueuePriority { place: since, until: now + QueuePriority::LENGTH });
            }
            let waited = now.since(since.max(self.row(index).entered));
            let selector = self.need(index).selector;
            scope.world.milestones.push(Milestone::AttemptBegan { id, selector, waited });
        }
        let attempts = &mut self.edit(index).attempts;
        let number = attempts.last().map_or(1, |last| last.number + 1);
        if attempts.len() == KEPT_ATTEMPTS {
            attempts.remove(1);
        }
        attempts.reserve_exact(1);
        attempts.push(Attempt {
            nonce: id.nonce,
            number,
            runner: runner.clone(),
            started: scope.world.now,
            end: None,
            checkpoint_sequence: None,
            instance: scope.world.runners.get(runner).and_then(|it| it.profile.instance),
        });
        self.set_state(index, TaskState::Running, scope.world);
        scope.world.runners.hold(runner, id);
        scope.world.send(runner, Effect::Assign(assignment));
    }

    /// Whether `attempt` is one that `runner` was given, and whose end is not yet known.
    pub fn awaits(&self, runner: &RunnerId, attempt: AttemptId) -> bool {
        self.open_attempt(attempt.task.index)
            .is_some_and(|open| open.0 == *runner && open.1 == attempt)
    }

    /// Stores a checkpoint of a task's open attempt, unless a later one is stored.
    pub fn checkpoint(
        &mut self,
        index: TaskIndex,
        sequence: u64,
        data: &[u8],
        outputs: Option<(JsonMap, Vec<String>)>,
        scope: &mut Scope,
    ) {
        if self
            .row(index)
            .open_attempt()
            .is_none_or(|open| open.checkpoint_sequence >= Some(sequence))
        {
            return;
        }
        if let Some(attempt) = self.edit(index).attempts.last_mut() {
            attempt.checkpoint_sequence = Some(sequence);
        }
        let checkpoint = Some(BASE64_STANDARD.encode(data));
        if !self.is_owned(index) {
            self.edit(index).checkpoint = checkpoint;
        } else if let Some(item) = scope.inventory.edit(&self.instance(index).name) {
            item.checkpoint = checkpoint;
            if let Some((values, tainted)) = outputs {
                item.outputs = self.outputs(index, values, &tainted);
            }
        }
    }

    fn outputs(
        &self,
        index: TaskIndex,
        values: JsonMap,
        tainted: &[String],
    ) -> Option<Arc<Outputs>> {
        let sensitive = self.execution.tasks[index.position()].sensitive.iter().chain(tainted);
        (!values.is_empty()).then(|| Arc::new(Outputs::new(values, sensitive)))
    }

    /// Tells the inventory of a task that has succeeded on its thing.
    fn account(&self, index: TaskIndex, observation: Option<Observation>, scope: &mut Scope) {
        let (instance, outputs) = (self.instance(index), &self.row(index).outputs);
        if instance.verb == Verb::Destroy {
            scope.inventory.remove(&instance.name);
            return scope.outputs.remove(&instance.name);
        }
        let Some(item) = scope.inventory.edit(&instance.name) else {
            return;
        };
        item.made |= instance.verb == Verb::Apply;
        item.left_stopped =
            observation.as_ref().is_some_and(|seen| seen.state == Some(ObjectState::Stopped));
        item.seen = Some((scope.world.now, observation.unwrap_or_default()));
        (item.check_error, item.fault) = (None, None);
        if instance.verb == Verb::Apply || outputs.is_some() {
            item.outputs.clone_from(outputs);
            if instance.section.is_inventory_action() {
                scope.outputs.refresh(&instance.name, (self.number(), index), outputs.clone());
            }
        }
    }

    /// Takes the result of a task's open attempt.
    pub fn settle(&mut self, index: TaskIndex, ending: Ending, log_lines: u64, scope: &mut Scope) {
        let (task, lines) = (self.task(index), Some(log_lines));
        let world = &mut *scope.world;
        // An approval is used up by the first attempt that starts, however that ends.
        let started = !matches!(ending, Ending::Declined);
        let used = self.edit(index).proposal.take_if(|_| started);
        match ending {
            Ending::Done { outputs, tainted, artifacts, mut observation } => {
                let deleted = observation.as_mut().map(|seen| mem::take(&mut seen.deleted_parts));
                if let Some(parts) = deleted.filter(|parts| !parts.is_empty()) {
                    scope.inventory.note_deleted(&task.name, &parts);
                }
                let outputs = self.outputs(index, outputs, &tainted);
                let earlier = self.execution.output_bytes;
                if outputs.as_ref().is_some_and(|it| earlier + it.size() > RUN_OUTPUTS_BYTES) {
                    let cause = "its outputs take those of the run over the limit of 64 MiB; pass \
                                 large data as artifacts";
                    self.close(index, AttemptOutcome::Failed, lines, world);
                    return self.fail(index, Failure::fatal(cause), world);
                }
                self.close(index, AttemptOutcome::Succeeded, lines, world);
                let row = self.edit(index);
                row.outputs = outputs;
                // Of a thing that has states, the detail is about its state.
                let told = observation.as_ref().filter(|seen| seen.state.is_none());
                row.summary = told.map(|seen| seen.detail.clone()).unwrap_or_default();
                if let Some(granted) = used.and_then(|proposal| proposal.granted) {
                    row.summary = format!("{} ({granted})", row.summary);
                }
                (row.artifacts, row.failure, row.checkpoint) = (artifacts, None, None);
                self.set_state(index, TaskState::Succeeded, world);
                self.publish(index, scope);
                if self.is_owned(index) {
                    self.account(index, observation, scope);
                }
            }
            Ending::Failed { failure, retry_after } => {
                self.close(index, AttemptOutcome::Failed, lines, world);
                self.edit(index).spent += 1;
                let in_a_row = self.row(index).spent - self.row(index).outlasted;
                if failure.fatal || in_a_row >= task.retry.attempts || !self.may_start(index) {
                    return self.fail(index, failure, world);
                }
                self.edit(index).failure = Some(Box::new(failure));
                let pause = backoff(task.retry, in_a_row, world.rng.f64()).max(retry_after);
                self.set_state(index, TaskState::Retrying(world.now + pause), world);
            }
            Ending::Yielded { after, message } => {
                self.close(index, AttemptOutcome::Yielded, lines, world);
                let row = self.edit(index);
                row.outlasted = row.spent;
                let state = match self.may_start(index) {
                    true => TaskState::Yielded { until: world.now + after, message },
                    false => TaskState::Cancelled,
                };
                self.set_state(index, state, world);
            }
            Ending::Proposed { message, text, plan } => {
                self.close(index, AttemptOutcome::Yielded, lines, world);
                let proposal = Proposal { text, plan, granted: None };
                self.propose(index, message, proposal, world);
            }
            Ending::Cancelled if self.row(index).cancelling => {
                self.close(index, AttemptOutcome::Cancelled, lines, world);
                self.set_state(index, TaskState::Cancelled, world);
            }
            Ending::Cancelled => {
                self.interrupt(index, "its runner stopped it".into(), lines, world)
            }
            Ending::Interrupted(cause) => self.interrupt(index, cause, lines, world),
            Ending::Unknown(cause) => {
                self.close(index, AttemptOutcome::Interrupted, lines, world);
                self.set_state(index, TaskState::Lost { cause }, world);
            }
            Ending::Declined => self.move_on(index, lines, world),
        }
    }

    /// Records the end of a task's open attempt. No report of it counts after this.
    pub(super) fn close(
        &mut self,
        index: TaskIndex,
        outcome: AttemptOutcome,
        log_lines: Option<u64>,
        world: &mut World,
    ) {
        let Some((runner, id)) = self.open_attempt(index) else {
            return;
        };
        world.runners.release(&runner, id);
        let row = self.edit(index);
        row.cancelling &= outcome == AttemptOutcome::Interrupted;
        row.in_doubt = false;
        if let Some(attempt) = row.attempts.last_mut() {
            attempt.end = Some(AttemptEnd { time: world.now, outcome, log_lines });
            attempt.instance = None;
            let took = world.now.since(attempt.started);
            world.milestones.push(Milestone::AttemptEnded { id, outcome, took });
        }
    }
}

/// The pause after `failures` failed attempts: doubled each time up to the longest, and then cut
/// by up to a quarter, as `jitter` (0 to 1) says.
fn backoff(retry: Retry, failures: u32, jitter: f64) -> Duration {
    let doubled = retry.backoff.saturating_mul(2_u32.saturating_pow(failures - 1));
    let pause = doubled.min(retry.max_backoff.max(retry.backoff));
    pause - (pause / 4).mul_f64(jitter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_up_to_the_longest() {
        let (backoff_s, max) = (Duration::from_secs(2), Duration::from_secs(60));
        let retry = Retry { attempts: 100, backoff: backoff_s, max_backoff: max };
        let pauses = [1, 2, 3, 6, 99].map(|failures| backoff(retry, failures, 0.0).as_secs());
        assert_eq!(pauses, [2, 4, 8, 60, 60]);
        assert_eq!(backoff(retry, 99, 1.0), Duration::from_secs(45));
    }
}
