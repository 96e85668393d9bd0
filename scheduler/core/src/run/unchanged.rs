//! `rerun: onChange`: a task whose last success stands.

use super::{Run, scope::Scope, table::TaskState, task::TaskRef, transitions::TaskMut};
use crate::{
    model::{Assignment, Cause, Purpose, Verb},
    render::{Comparison, Fingerprint, Success, Successes},
    revision::{CLEANUP, ROLLBACK},
};

const UNCHANGED: &str = "Unchanged";

/// Ends a task whose turn has come, if it is given what it last succeeded with.
pub(super) fn skip(task: &mut TaskMut) -> bool {
    let Some(last) = last_success(task.get(), task.scope) else { return false };
    let is_same = fingerprint(task.get(), task.scope)
        .is_some_and(|it| it.compare(&last.given) == Comparison::Same);
    if is_same {
        task.edit().fingerprint = Some(Box::new(last.given.clone()));
        end(task);
    }
    is_same
}

/// Notes what an attempt is given, and has its runner compare the files under its `inputs`.
pub(super) fn note_given(task: &mut TaskMut, assignment: &mut Assignment) {
    let Some(given) = fingerprint(task.get(), task.scope) else { return };
    assignment.inputs = task.get().definition().inputs.as_deref().cloned().unwrap_or_default();
    // An attempt that follows another goes on with work that has begun.
    assignment.unchanged_digest = (last_success(task.get(), task.scope))
        .filter(|last| given.compare(&last.given) == Comparison::InputsMayDiffer)
        .and_then(|last| last.given.inputs.clone());
    task.edit().fingerprint = Some(Box::new(given));
}

/// Lets the outputs and the artifacts of a task's last success stand for this use of it.
pub(super) fn end(task: &mut TaskMut) {
    let name = task.get().instance().name.clone();
    let outputs = task.scope.outputs.by_task().get(&name).map(|(_, outputs)| outputs.clone());
    let (last, row) = (task.scope.successes.get(&name), task.edit());
    row.outputs = outputs;
    (row.summary, row.unchanged) = (UNCHANGED.into(), true);
    if let Some((last, given)) = last.zip(row.fingerprint.as_mut()) {
        given.inputs.clone_from(&last.given.inputs);
        (row.artifacts, row.secrets) = (last.artifacts.clone(), last.secrets.clone());
        task.run.execution.secrets.learn(last.secrets.iter().cloned());
    }
    task.set_state(TaskState::Succeeded);
    task.publish();
}

/// The success that may stand for a task: only in a run for a change, only until the task has been
/// tried in that run, and only while its object is as the task left it.
fn last_success<'a>(task: TaskRef, scope: &Scope<'a>) -> Option<&'a Success> {
    let (header, instance) = (task.run.header(), task.instance());
    let last = scope.successes.get(&instance.name)?;
    let is_for_change = header.purpose == Purpose::Apply
        && matches!(header.cause, Cause::Changed | Cause::Rollback);
    let is_intact = || scope.objects.facts(&instance.name).is_some_and(|it| it.is_intact);
    (is_for_change
        && task.run.spec().skips_unchanged(instance, task.definition())
        && !task.run.execution.tried.contains(&instance.name)
        && task.row().inherited_key.is_none()
        && (!task.is_owned() || is_intact()))
    .then_some(last)
}

fn fingerprint(task: TaskRef, scope: &Scope) -> Option<Fingerprint> {
    let (definition, instance) = (task.definition(), task.instance());
    if !task.run.spec().skips_unchanged(instance, definition) {
        return None;
    }
    let run = task.run.header().template_value(Some(instance));
    let artifacts = task.run.execution.artifacts.range(..task.index).map(|(_, digest)| digest);
    Fingerprint::of(definition, &task.run.sources(&run, scope), artifacts)
}

/// Brings the last successes up to date with a run that has ended.
pub(crate) fn note_successes(run: &Run, successes: &mut Successes) {
    // These plans undo what other tasks have done.
    if run.header().plans.iter().any(|plan| plan == CLEANUP || plan == ROLLBACK) {
        return successes.clear();
    }
    for (instance, row) in run.tasks() {
        let Some(row) = row.filter(|it| it.kept_from.is_none()) else { continue };
        let has_succeeded = row.state == TaskState::Succeeded;
        // A correction, a start or a stop leaves the object with what the task gave it.
        let is_undone = match instance.section.is_inventory_action() {
            true => !row.attempts.is_empty() && (!has_succeeded || instance.verb == Verb::Destroy),
            false => !row.attempts.is_empty() || row.is_up_to_date(),
        };
        if let Some(given) = row.fingerprint.as_deref().filter(|_| has_succeeded) {
            let (given, artifacts, secrets) =
                (given.clone(), row.artifacts.clone(), row.secrets.clone());
            successes.insert(instance.name.clone(), Success { given, artifacts, secrets });
        } else if is_undone {
            successes.remove(&instance.name);
        }
    }
}
