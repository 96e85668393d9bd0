//! An attempt's life: given out, checkpointed, ended.

use std::{collections::BTreeSet, mem, sync::Arc, time::Duration};

use windlass_spec::{JsonMap, Retry, limits::RUN_OUTPUTS_BYTES};

use super::{
    QueuePriority, approval, assignment, lost,
    objects::ObjectEvent,
    scope::Scope,
    table::{Attempt, Proposal, TaskState},
    task::TaskRef,
    transitions::TaskMut,
    unchanged,
};
use crate::{
    model::{
        AttemptId, AttemptOutcome, Directive, Effect, Ending, Failure, Milestone, ObjectIdentity,
        Outputs, Purpose, RunnerId, Section, TaskInstance, Verb,
    },
    render::encode_checkpoint,
    revision::DEPLOYING,
};

/// A gate may yield for days; its row must not grow with it.
const KEPT_ATTEMPTS: usize = 20;

/// Gives a queued task to a runner, or fails it. `claimed` is what [`assignment::claim`] has said.
pub(crate) fn dispatch(task: &mut TaskMut, runner: &RunnerId, claimed: Result<(), String>) {
    let id = AttemptId { task: task.get().id(), nonce: task.scope.out.nonce() };
    let mut assignment = match claimed.and_then(|()| assignment::make(task.get(), id, task.scope)) {
        Ok(assignment) => assignment,
        Err(cause) => {
            let cause = task.scope.outputs.advise(cause, task.get().definition().references());
            return task.fail(Failure::fatal(cause));
        }
    };
    if !assignment.artifacts.is_empty() {
        task.edit().secrets.clone_from(&assignment.masked);
    }
    unchanged::note_given(task, &mut assignment);
    task.run.execution.secrets.share(&mut assignment.masked);
    if let TaskState::Queued { since, .. } = task.get().row().state {
        let now = task.scope.env.now;
        if task.run.execution.priority.is_none_or(|it| it.place < since && it.until <= now) {
            task.run.execution.priority =
                Some(QueuePriority { place: since, until: now + QueuePriority::LENGTH });
        }
        let waited = now.since(since.max(task.get().row().entered));
        let selector = task.get().need().selector;
        task.scope.out.push(Directive::Note(Milestone::AttemptBegan { id, selector, waited }));
    }
    let (started, instance) = (task.scope.env.calendar, task.scope.env.runners.instance(runner));
    let attempts = &mut task.edit().attempts;
    let number = attempts.last().map_or(1, |last| last.number + 1);
    if attempts.len() == KEPT_ATTEMPTS {
        attempts.remove(1);
    }
    attempts.reserve_exact(1);
    attempts.push(Attempt {
        nonce: id.nonce,
        number,
        runner: runner.clone(),
        started,
        end: None,
        checkpoint_sequence: None,
        instance,
    });
    task.set_state(TaskState::Running);
    task.scope.out.push(Directive::Hold(runner.clone(), id));
    task.scope.out.send(runner, Effect::Assign(assignment));
}

/// Stores a checkpoint of a task's open attempt, unless a later one is stored.
pub(crate) fn checkpoint(
    task: &mut TaskMut,
    sequence: u64,
    data: &[u8],
    outputs: Option<(JsonMap, Vec<String>)>,
    identity: Option<Box<ObjectIdentity>>,
) {
    if task.get().row().open_attempt().is_none_or(|open| open.checkpoint_sequence >= Some(sequence))
    {
        return;
    }
    if let Some(attempt) = task.edit().attempts.last_mut() {
        attempt.checkpoint_sequence = Some(sequence);
    }
    let checkpoint = encode_checkpoint(data);
    if !task.get().is_owned() {
        task.edit().checkpoint = Some(checkpoint);
        return;
    }
    let name = task.get().instance().name.clone();
    task.scope.events.push(ObjectEvent::Checkpointed { task: name.clone(), checkpoint, identity });
    if let Some((values, tainted)) = outputs {
        let outputs = outputs_of(task.get(), values, &tainted);
        task.scope.events.push(ObjectEvent::OutputsReported { task: name, outputs });
    }
}

/// Fails a task whose open attempt has done nothing yet, and is about to be cancelled.
pub(crate) fn refuse(task: &mut TaskMut, why: &str) {
    task.edit().proposal = None;
    task.close(AttemptOutcome::Failed, None);
    task.fail(Failure::fatal(why));
}

/// Takes the result of a task's open attempt.
pub(crate) fn settle(task: &mut TaskMut, ending: Ending, log_lines: u64) {
    let (definition, lines) = (task.get().definition().clone(), Some(log_lines));
    // An approval is used up by the first attempt that starts, however that ends.
    let started = !matches!(ending, Ending::Declined);
    let used = task.edit().proposal.take_if(|_| started);
    match ending {
        Ending::Done { outputs, tainted, artifacts, mut observation, inputs_digest } => {
            let deleted = observation.as_mut().map(|seen| mem::take(&mut seen.deleted_parts));
            if let Some(parts) = deleted.filter(|parts| !parts.is_empty()) {
                task.scope
                    .events
                    .push(ObjectEvent::PartsDeleted { task: definition.name.clone(), parts });
            }
            let outputs = outputs_of(task.get(), outputs, &tainted);
            let earlier = task.run.execution.output_bytes;
            if outputs.as_ref().is_some_and(|it| earlier + it.size() > RUN_OUTPUTS_BYTES) {
                let cause = "its outputs take those of the run over the limit of 64 MiB; pass \
                                 large data as artifacts";
                task.close(AttemptOutcome::Failed, lines);
                return task.fail(Failure::fatal(cause));
            }
            task.close(AttemptOutcome::Succeeded, lines);
            let row = task.edit();
            row.outputs = outputs;
            row.fingerprint.iter_mut().for_each(|it| it.inputs.clone_from(&inputs_digest));
            // Of an object that has states, the detail is about its state.
            let told = observation.as_ref().filter(|seen| seen.state.is_none());
            row.summary = told.map(|seen| seen.detail.as_str().into()).unwrap_or_default();
            if let Some(granted) = used.and_then(|proposal| proposal.granted) {
                row.summary = format!("{} ({granted})", row.summary).into();
            }
            (row.artifacts, row.failure, row.checkpoint) = (artifacts, None, None);
            task.set_state(TaskState::Succeeded);
            let replaced = replaced_outputs(task.get(), task.scope);
            task.publish();
            if !replaced.is_empty() {
                let (name, outputs) = (definition.name.clone(), task.get().row().outputs.clone());
                task.scope.outputs.refresh(&name, (task.run.number(), task.index), outputs);
                task.scope.events.push(ObjectEvent::OutputsReplaced { task: name, keys: replaced });
            }
            if task.get().is_owned() {
                task.scope.events.push(ObjectEvent::Succeeded {
                    instance: task.get().instance().clone(),
                    rank: (task.run.number(), task.index),
                    outputs: task.get().row().outputs.clone(),
                    observation,
                });
            }
        }
        Ending::Unchanged => {
            task.close(AttemptOutcome::Succeeded, lines);
            unchanged::end(task);
        }
        Ending::Failed { failure, retry_after } => {
            task.close(AttemptOutcome::Failed, lines);
            task.edit().spent += 1;
            let in_a_row = task.get().row().spent - task.get().row().outlasted;
            if failure.fatal || in_a_row >= definition.retry.attempts || !task.get().may_start() {
                return task.fail(failure);
            }
            task.edit().failure = Some(Box::new(failure));
            let pause =
                backoff(definition.retry, in_a_row, task.scope.out.jitter()).max(retry_after);
            task.set_state(TaskState::Retrying(task.scope.env.now + pause));
        }
        Ending::Yielded { after, message } => {
            task.close(AttemptOutcome::Yielded, lines);
            let row = task.edit();
            row.outlasted = row.spent;
            let state = match task.get().may_start() {
                true => TaskState::Yielded { until: task.scope.env.now + after, message },
                false => TaskState::Cancelled,
            };
            task.set_state(state);
        }
        Ending::Proposed { message, text, plan } => {
            task.close(AttemptOutcome::Yielded, lines);
            let proposal = Proposal { text, plan, granted: None };
            approval::propose(task, message, proposal);
        }
        Ending::Cancelled if task.get().row().cancelling => {
            task.close(AttemptOutcome::Cancelled, lines);
            task.set_state(TaskState::Cancelled);
        }
        Ending::Cancelled => lost::interrupt(task, "its runner stopped it".into(), lines),
        Ending::Interrupted(cause) => lost::interrupt(task, cause, lines),
        Ending::Unknown(cause) => {
            task.close(AttemptOutcome::Interrupted, lines);
            task.set_state(TaskState::Lost { cause });
        }
        Ending::Previewed(_) => {
            task.close(AttemptOutcome::Failed, lines);
            task.fail(Failure::fatal("its runner only previewed it"));
        }
        Ending::Declined => task.move_on(lines),
    }
}

fn outputs_of(task: TaskRef, values: JsonMap, tainted: &[String]) -> Option<Arc<Outputs>> {
    let sensitive = task.definition().sensitive.iter().chain(tainted);
    (!values.is_empty()).then(|| Arc::new(Outputs::new(values, sensitive)))
}

/// The outputs of a deployed object that a correction or a run by hand has changed.
fn replaced_outputs(task: TaskRef, scope: &Scope) -> BTreeSet<String> {
    let TaskInstance { name, section, verb, .. } = task.instance();
    let keys = || scope.outputs.differences(name, task.row().outputs.as_deref());
    let is_deployed = || {
        let plans = DEPLOYING.iter().filter_map(|it| task.run.spec().resolved.plans.get(*it));
        plans.flat_map(|plan| plan.tasks()).any(|it| it.name == *name)
    };
    match task.run.header().purpose {
        _ if *section == Section::Correct => keys(),
        Purpose::Trigger if *verb == Verb::Apply && task.is_owned() => {
            Some(keys()).filter(|it| !it.is_empty() && is_deployed()).unwrap_or_default()
        }
        _ => BTreeSet::new(),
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
