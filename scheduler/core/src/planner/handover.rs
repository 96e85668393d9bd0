//! Parts that one task has dropped, and that another may be about to take over.

use std::{cell::LazyCell, collections::BTreeMap};

use super::input::{Input, ResourceView};
use crate::{history::Lag, inventory::Item, model::Verb, revision::DEPLOYING, run::TaskState};

/// Whether a task has dropped parts, or the spec has dropped a task that owns some.
pub(super) fn has_dropped_parts(resource: ResourceView) -> bool {
    resource.inventory.iter().any(|(task, item)| match resource.spec.owned(task) {
        Some(_) => item.record.seen.as_ref().is_some_and(|(_, seen)| seen.surplus),
        None => item.task.verbs().prune,
    })
}

/// The same, or the spec has dropped a task that owns its object as a whole.
pub(crate) fn has_dropped_objects(resource: ResourceView) -> bool {
    let mut items = resource.inventory.iter();
    items.any(|(task, _)| resource.spec.owned(task).is_none()) || has_dropped_parts(resource)
}

/// Whether it has dropped parts, or may yet in a run that is active or due.
pub(crate) fn may_give(resource: ResourceView) -> bool {
    let ResourceView { spec, history, inventory, .. } = resource;
    let is_behind = history.baseline().map(|inputs| inputs.generation) != Some(spec.generation);
    let may_yet = history.active().is_some() || is_behind && !inventory.is_empty();
    !resource.is_deleting() && (may_yet || has_dropped_parts(resource))
}

/// The objects that it declares, and that their tasks did not create.
pub(crate) fn adopted(resource: ResourceView<'_>) -> impl Iterator<Item = (&String, &Item)> {
    let items = resource.inventory.iter().filter(|(_, it)| it.record.adopted.is_some());
    items.filter(move |(task, _)| resource.spec.owned(task).is_some())
}

/// Those of them that were adopted in its latest revision, or in failed ones that led up to that.
pub(crate) fn adopted_lately(resource: ResourceView<'_>) -> impl Iterator<Item = (&String, &Item)> {
    let began = LazyCell::new(move || {
        let mut revisions = resource.history.revisions();
        let latest = revisions.pop()?;
        Some(
            revisions
                .iter()
                .rev()
                .take_while(|it| it.ready.is_none())
                .last()
                .unwrap_or(&latest)
                .started,
        )
    });
    adopted(resource).filter(move |(_, it)| it.record.adopted >= *began)
}

/// Whether some task has been edited, and has not run since.
pub(crate) fn has_edits(resource: ResourceView) -> bool {
    resource.history.deviations().lagging(Lag::Edited).next().is_some()
}

/// Whether those tasks have taken nothing over: a run has applied the spec since, and neither the
/// resource nor another of its apply has dropped a part.
pub(super) fn are_edits_moot(input: &Input) -> bool {
    let (resource, history) = (input.resource, input.resource.history);
    let applied = history.applied().filter(|run| run.has_applied()).map(|run| &run.header().inputs);
    has_edits(resource)
        && !input.external.may_inherit
        && applied.is_some_and(|it| {
            history.baseline() == Some(it) && it.generation == resource.spec.generation
        })
        && !has_dropped_parts(resource)
        && !may_have_surplus(resource)
        // A task that was left out has not told what it has dropped.
        && failed_takers(resource).next().is_none()
}

/// Whether a deployed task has been edited while only a plan such as `backup` has run.
fn may_have_surplus(resource: ResourceView) -> bool {
    let deploys = |plan: &String| DEPLOYING.contains(&plan.as_str());
    let edited = resource.history.deviations().lagging(Lag::Edited);
    resource.history.applied().is_some_and(|run| !run.header().plans.iter().any(deploys))
        && edited.filter_map(|task| resource.inventory.get(task)).any(|it| it.plans().any(deploys))
}

/// Whether it has yet to run its current spec, which may take over another resource's objects.
pub(crate) fn owes_spec(resource: ResourceView) -> bool {
    let baseline = resource.history.baseline().map(|inputs| inputs.generation);
    !resource.is_deleting()
        && (baseline != Some(resource.spec.generation) || has_lagging_taker(resource))
}

/// The same of what its git ref names, which is not known while a fetch is due.
pub(crate) fn owes_source(resource: ResourceView) -> bool {
    let ResourceView { spec, source, history, .. } = resource;
    let deployed = history.baseline().and_then(|it| it.source.as_ref()).map(|it| &it.digest);
    let is_behind = source.is_stale() || deployed != source.resolved().map(|it| &it.digest);
    !resource.is_deleting()
        && spec.owned_tasks().next().is_some()
        && (is_behind || has_lagging_taker(resource))
}

/// Whether its baseline has moved on without a task that could take parts over.
fn has_lagging_taker(resource: ResourceView) -> bool {
    let history = resource.history;
    let of_baseline = history.applied().filter(|run| run.is_active() || run.phases_passed());
    awaited_takers(resource).next().is_some()
        || of_baseline.is_some_and(|run| run.is_active() || !has_handed_over(resource))
}

/// The tasks that could take parts over, and that have not run as the spec has them.
pub(super) fn awaited_takers(resource: ResourceView<'_>) -> impl Iterator<Item = &String> {
    // A task has one lag at a time, so a stale output may stand in the place of an edit.
    let lagging = resource.history.deviations().tasks.keys();
    lagging.filter(move |task| resource.spec.owned(task).is_some())
}

/// The tasks that own something and that the last applying run has not carried out, though it may
/// have succeeded. One that owns its object as a whole counts, as it may adopt a part too.
pub(super) fn failed_takers(resource: ResourceView<'_>) -> impl Iterator<Item = &String> {
    let applied = resource.history.applied().into_iter();
    let tasks = applied.flat_map(|run| {
        run.tasks().filter(|(it, _)| it.verb == Verb::Apply).filter_map(|(instance, row)| {
            let task = run.spec().owned(&instance.name)?;
            let is_done = match row.map(|row| &row.state) {
                Some(TaskState::Skipped(_)) => task.when.is_some(),
                state => state == Some(&TaskState::Succeeded),
            };
            Some((&task.name, is_done))
        })
    });
    // A task may be in several plans of the run, and its last use decides.
    let last: BTreeMap<_, _> = tasks.collect();
    last.into_iter().filter(|(_, is_done)| !is_done).map(|(task, _)| task)
}

/// Whether every task that could take parts over has done so.
pub(super) fn has_handed_over(resource: ResourceView) -> bool {
    resource.history.applied().is_some()
        && awaited_takers(resource).chain(failed_takers(resource)).next().is_none()
}
