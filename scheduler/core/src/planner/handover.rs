//! Parts that one task has dropped, and that another may be about to take over.

use super::input::ResourceView;
use crate::{history::Lag, model::Verb, run::TaskState};

/// Whether a task has dropped parts, or the spec has dropped a task that owns some.
pub(crate) fn has_dropped_parts(resource: ResourceView) -> bool {
    resource.inventory.iter().any(|(task, item)| match resource.spec.owned(task) {
        Some(_) => item.record.seen.as_ref().is_some_and(|(_, seen)| seen.surplus),
        None => item.task.verbs().prune,
    })
}

/// The tasks that could take parts over, and that have not run as the spec has them.
pub(super) fn awaited_takers(resource: ResourceView<'_>) -> impl Iterator<Item = &String> {
    let deviations = resource.history.deviations();
    let lagging = deviations.lagging(Lag::Edited).chain(deviations.lagging(Lag::Skipped));
    lagging.filter(move |task| resource.spec.owned(task).is_some())
}

/// Whether every task that could take parts over has done so. The run that applied the spec
/// may have succeeded though one failed, or was passed over by a retry. Any owning task
/// counts, as one that owns its object as a whole may adopt a part too.
pub(super) fn has_handed_over(resource: ResourceView) -> bool {
    let Some(run) = resource.history.applied() else {
        return false;
    };
    awaited_takers(resource).next().is_none()
        && run.tasks().filter(|(instance, _)| instance.verb == Verb::Apply).all(
            |(instance, row)| {
                let taker = run.spec().owned(&instance.name);
                taker.is_none_or(|task| match row.map(|row| &row.state) {
                    Some(TaskState::Skipped(_)) => task.when.is_some(),
                    state => state == Some(&TaskState::Succeeded),
                })
            },
        )
}
