//! `rerun: onChange`: a task whose last success stands.

use super::{Run, scope::Scope, table::TaskState};
use crate::{
    model::{Assignment, Cause, Purpose, TaskIndex, Verb},
    render::{Comparison, Fingerprint, Success, Successes},
    revision::{CLEANUP, ROLLBACK},
};

const UNCHANGED: &str = "Unchanged";

impl Run {
    /// Ends a task whose turn has come, if it is given what it last succeeded with.
    pub(super) fn skip_unchanged(&mut self, index: TaskIndex, scope: &mut Scope) -> bool {
        let Some(last) = self.last_success(index, scope) else { return false };
        let is_same = self
            .fingerprint(index, scope)
            .is_some_and(|it| it.compare(&last.given) == Comparison::Same);
        if is_same {
            self.edit(index).fingerprint = Some(Box::new(last.given.clone()));
            self.end_unchanged(index, scope);
        }
        is_same
    }

    /// Notes what an attempt is given, and has its runner compare the files under its `inputs`.
    pub(super) fn note_given(
        &mut self,
        index: TaskIndex,
        assignment: &mut Assignment,
        scope: &Scope,
    ) {
        let Some(given) = self.fingerprint(index, scope) else { return };
        assignment.inputs = self.task(index).inputs.as_deref().cloned().unwrap_or_default();
        // An attempt that follows another goes on with work that has begun.
        assignment.unchanged_digest = (self.last_success(index, scope))
            .filter(|last| given.compare(&last.given) == Comparison::InputsMayDiffer)
            .and_then(|last| last.given.inputs.clone());
        self.edit(index).fingerprint = Some(Box::new(given));
    }

    /// Lets the outputs and the artifacts of a task's last success stand for this use of it.
    pub(super) fn end_unchanged(&mut self, index: TaskIndex, scope: &mut Scope) {
        let name = self.instance(index).name.clone();
        let (last, row) = (scope.successes.get(&name), self.edit(index));
        row.outputs = scope.outputs.by_task().get(&name).map(|(_, outputs)| outputs.clone());
        (row.summary, row.unchanged) = (UNCHANGED.into(), true);
        if let Some((last, given)) = last.zip(row.fingerprint.as_mut()) {
            given.inputs.clone_from(&last.given.inputs);
            (row.artifacts, row.secrets) = (last.artifacts.clone(), last.secrets.clone());
            self.execution.secrets.learn(last.secrets.iter().cloned());
        }
        self.set_state(index, TaskState::Succeeded, scope.env, scope.out);
        self.publish(index, scope);
    }

    /// The success that may stand for a task: only in a run for a change, only until the task has been
    /// tried in that run, and only while its object is as the task left it.
    fn last_success<'a>(&self, index: TaskIndex, scope: &Scope<'a>) -> Option<&'a Success> {
        let (header, instance) = (self.header(), self.instance(index));
        let last = scope.successes.get(&instance.name)?;
        let is_for_change = header.purpose == Purpose::Apply
            && matches!(header.cause, Cause::Changed | Cause::Rollback);
        let is_intact = || scope.objects.facts(&instance.name).is_some_and(|it| it.is_intact);
        (is_for_change
            && self.spec.skips_unchanged(instance, &self.task(index))
            && !self.execution.tried.contains(&instance.name)
            && self.row(index).inherited_key.is_none()
            && (!self.is_owned(index) || is_intact()))
        .then_some(last)
    }

    fn fingerprint(&self, index: TaskIndex, scope: &Scope) -> Option<Fingerprint> {
        let (task, instance) = (self.task(index), self.instance(index));
        if !self.spec.skips_unchanged(instance, &task) {
            return None;
        }
        let run = self.header().template_value(Some(instance));
        let artifacts = self.execution.artifacts.range(..index).map(|(_, digest)| digest);
        Fingerprint::of(&task, &self.sources(&run, scope), artifacts)
    }

    /// Brings the last successes up to date with a run that has ended.
    pub fn note_successes(&self, successes: &mut Successes) {
        // These plans undo what other tasks have done.
        if self.header().plans.iter().any(|plan| plan == CLEANUP || plan == ROLLBACK) {
            return successes.clear();
        }
        for (instance, row) in self.tasks() {
            let Some(row) = row.filter(|it| it.kept_from.is_none()) else { continue };
            let has_succeeded = row.state == TaskState::Succeeded;
            // A correction, a start or a stop leaves the object with what the task gave it.
            let is_undone = match instance.section.is_inventory_action() {
                true => {
                    !row.attempts.is_empty() && (!has_succeeded || instance.verb == Verb::Destroy)
                }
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
}
