//! An attempt's life: given out, checkpointed, ended.

use std::{collections::BTreeSet, mem, sync::Arc, time::Duration};

use windlass_spec::{JsonMap, Retry, limits::RUN_OUTPUTS_BYTES};

use super::{
    QueuePriority, Run,
    objects::ObjectEvent,
    scope::Scope,
    table::{Attempt, AttemptEnd, Proposal, TaskState},
};
use crate::{
    model::{
        AttemptId, AttemptOutcome, Directive, Effect, Ending, Env, Failure, Milestone, Outbox,
        Outputs, Purpose, RunnerId, Section, TaskIndex, TaskInstance, Verb,
    },
    render::encode_checkpoint,
    revision::DEPLOYING,
};

/// A gate may yield for days; its row must not grow with it.
const KEPT_ATTEMPTS: usize = 20;

impl Run {
    /// Gives a queued task to a runner, or fails it. `claimed` is what [`Self::claim`] has said.
    pub fn dispatch(
        &mut self,
        index: TaskIndex,
        runner: &RunnerId,
        claimed: Result<(), String>,
        scope: &mut Scope,
    ) {
        let id = AttemptId { task: self.id(index), nonce: scope.out.nonce() };
        let mut assignment = match claimed.and_then(|()| self.assignment(id, scope)) {
            Ok(assignment) => assignment,
            Err(cause) => {
                let cause = scope.outputs.advise(cause, self.task(index).references());
                return self.fail(index, Failure::fatal(cause), scope.env, scope.out);
            }
        };
        if !assignment.artifacts.is_empty() {
            self.edit(index).secrets.clone_from(&assignment.masked);
        }
        self.note_given(index, &mut assignment, scope);
        self.execution.secrets.share(&mut assignment.masked);
        if let TaskState::Queued { since, .. } = self.row(index).state {
            let now = scope.env.now;
            if self.execution.priority.is_none_or(|it| it.place < since && it.until <= now) {
                self.execution.priority =
                    Some(QueuePriority { place: since, until: now + QueuePriority::LENGTH });
            }
            let waited = now.since(since.max(self.row(index).entered));
            let selector = self.need(index).selector;
            scope.out.push(Directive::Note(Milestone::AttemptBegan { id, selector, waited }));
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
            started: scope.env.calendar,
            end: None,
            checkpoint_sequence: None,
            instance: scope.env.runners.instance(runner),
        });
        self.set_state(index, TaskState::Running, scope.env, scope.out);
        scope.out.push(Directive::Hold(runner.clone(), id));
        scope.out.send(runner, Effect::Assign(assignment));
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
        let checkpoint = encode_checkpoint(data);
        if !self.is_owned(index) {
            self.edit(index).checkpoint = Some(checkpoint);
            return;
        }
        let task = &self.instance(index).name;
        scope.events.push(ObjectEvent::Checkpointed { task: task.clone(), checkpoint });
        if let Some((values, tainted)) = outputs {
            let outputs = self.outputs(index, values, &tainted);
            scope.events.push(ObjectEvent::OutputsReported { task: task.clone(), outputs });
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

    /// Takes the result of a task's open attempt.
    pub fn settle(&mut self, index: TaskIndex, ending: Ending, log_lines: u64, scope: &mut Scope) {
        let (task, lines) = (self.task(index), Some(log_lines));
        let (env, out) = (scope.env, &mut *scope.out);
        // An approval is used up by the first attempt that starts, however that ends.
        let started = !matches!(ending, Ending::Declined);
        let used = self.edit(index).proposal.take_if(|_| started);
        match ending {
            Ending::Done { outputs, tainted, artifacts, mut observation, inputs_digest } => {
                let deleted = observation.as_mut().map(|seen| mem::take(&mut seen.deleted_parts));
                if let Some(parts) = deleted.filter(|parts| !parts.is_empty()) {
                    scope.events.push(ObjectEvent::PartsDeleted { task: task.name.clone(), parts });
                }
                let outputs = self.outputs(index, outputs, &tainted);
                let earlier = self.execution.output_bytes;
                if outputs.as_ref().is_some_and(|it| earlier + it.size() > RUN_OUTPUTS_BYTES) {
                    let cause = "its outputs take those of the run over the limit of 64 MiB; pass \
                                 large data as artifacts";
                    self.close(index, AttemptOutcome::Failed, lines, env, out);
                    return self.fail(index, Failure::fatal(cause), env, out);
                }
                self.close(index, AttemptOutcome::Succeeded, lines, env, out);
                let row = self.edit(index);
                row.outputs = outputs;
                row.fingerprint.iter_mut().for_each(|it| it.inputs.clone_from(&inputs_digest));
                // Of an object that has states, the detail is about its state.
                let told = observation.as_ref().filter(|seen| seen.state.is_none());
                row.summary = told.map(|seen| seen.detail.as_str().into()).unwrap_or_default();
                if let Some(granted) = used.and_then(|proposal| proposal.granted) {
                    row.summary = format!("{} ({granted})", row.summary).into();
                }
                (row.artifacts, row.failure, row.checkpoint) = (artifacts, None, None);
                self.set_state(index, TaskState::Succeeded, env, out);
                let replaced = self.replaced_outputs(index, scope);
                self.publish(index, scope);
                if !replaced.is_empty() {
                    let (task, outputs) = (task.name.clone(), self.row(index).outputs.clone());
                    scope.outputs.refresh(&task, (self.number(), index), outputs);
                    scope.events.push(ObjectEvent::OutputsReplaced { task, keys: replaced });
                }
                if self.is_owned(index) {
                    scope.events.push(ObjectEvent::Succeeded {
                        instance: self.instance(index).clone(),
                        rank: (self.number(), index),
                        outputs: self.row(index).outputs.clone(),
                        observation,
                    });
                }
            }
            Ending::Unchanged => {
                self.close(index, AttemptOutcome::Succeeded, lines, env, out);
                self.end_unchanged(index, scope);
            }
            Ending::Failed { failure, retry_after } => {
                self.close(index, AttemptOutcome::Failed, lines, env, out);
                self.edit(index).spent += 1;
                let in_a_row = self.row(index).spent - self.row(index).outlasted;
                if failure.fatal || in_a_row >= task.retry.attempts || !self.may_start(index) {
                    return self.fail(index, failure, env, out);
                }
                self.edit(index).failure = Some(Box::new(failure));
                let pause = backoff(task.retry, in_a_row, out.jitter()).max(retry_after);
                self.set_state(index, TaskState::Retrying(env.now + pause), env, out);
            }
            Ending::Yielded { after, message } => {
                self.close(index, AttemptOutcome::Yielded, lines, env, out);
                let row = self.edit(index);
                row.outlasted = row.spent;
                let state = match self.may_start(index) {
                    true => TaskState::Yielded { until: env.now + after, message },
                    false => TaskState::Cancelled,
                };
                self.set_state(index, state, env, out);
            }
            Ending::Proposed { message, text, plan } => {
                self.close(index, AttemptOutcome::Yielded, lines, env, out);
                let proposal = Proposal { text, plan, granted: None };
                self.propose(index, message, proposal, env, out);
            }
            Ending::Cancelled if self.row(index).cancelling => {
                self.close(index, AttemptOutcome::Cancelled, lines, env, out);
                self.set_state(index, TaskState::Cancelled, env, out);
            }
            Ending::Cancelled => {
                self.interrupt(index, "its runner stopped it".into(), lines, env, out)
            }
            Ending::Interrupted(cause) => self.interrupt(index, cause, lines, env, out),
            Ending::Unknown(cause) => {
                self.close(index, AttemptOutcome::Interrupted, lines, env, out);
                self.set_state(index, TaskState::Lost { cause }, env, out);
            }
            Ending::Previewed(_) => {
                self.close(index, AttemptOutcome::Failed, lines, env, out);
                self.fail(index, Failure::fatal("its runner only previewed it"), env, out);
            }
            Ending::Declined => self.move_on(index, lines, env, out),
        }
    }

    /// The outputs of a deployed object that a correction or a run by hand has changed.
    fn replaced_outputs(&self, index: TaskIndex, scope: &Scope) -> BTreeSet<String> {
        let TaskInstance { name, section, verb, .. } = self.instance(index);
        let keys = || scope.outputs.differences(name, self.row(index).outputs.as_deref());
        let is_deployed = || {
            let plans = DEPLOYING.iter().filter_map(|it| self.spec().resolved.plans.get(*it));
            plans.flat_map(|plan| plan.tasks()).any(|task| task.name == *name)
        };
        match self.header().purpose {
            _ if *section == Section::Correct => keys(),
            Purpose::Trigger if *verb == Verb::Apply && self.is_owned(index) => {
                Some(keys()).filter(|it| !it.is_empty() && is_deployed()).unwrap_or_default()
            }
            _ => BTreeSet::new(),
        }
    }

    /// Records the end of a task's open attempt. No report of it counts after this.
    pub(super) fn close(
        &mut self,
        index: TaskIndex,
        outcome: AttemptOutcome,
        log_lines: Option<u64>,
        env: &Env,
        out: &mut Outbox,
    ) {
        let Some((runner, id)) = self.open_attempt(index) else {
            return;
        };
        out.push(Directive::Release(runner, id));
        let row = self.edit(index);
        row.cancelling &= outcome == AttemptOutcome::Interrupted;
        row.in_doubt = false;
        if let Some(attempt) = row.attempts.last_mut() {
            attempt.end = Some(AttemptEnd { time: env.calendar, outcome, log_lines });
            attempt.instance = None;
            let took = env.calendar.since(attempt.started);
            out.push(Directive::Note(Milestone::AttemptEnded { id, outcome, took }));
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
