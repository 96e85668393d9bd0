//! What a resource that is Ready has left undone on purpose.

use std::collections::BTreeSet;

use crate::{
    history::Lag,
    planner::{
        actions::lingering,
        admit::Blocker,
        handover::{awaited_takers, failed_takers, has_dropped_parts},
        input::{Handover, Input},
        maintenance::has_removals,
    },
};

/// What to add to the message of Ready.
pub(super) fn caveats(input: &Input) -> impl Iterator<Item = String> {
    let (resource, history) = (input.resource, input.resource.history);
    let skipped = listed(history.deviations().lagging(Lag::Skipped))
        .map(|tasks| format!("left out by `retry --skip`: {tasks}"));
    let withheld = resource
        .is_withheld()
        .then(|| "a change has not run, as `spec.automatic` is false".to_owned());
    let takers = (has_dropped_parts(resource) || input.external.may_inherit)
        .then(|| BTreeSet::from_iter(awaited_takers(resource).chain(failed_takers(resource))))
        .and_then(|tasks| listed(tasks.into_iter()))
        .map(|tasks| format!("pruning waits until these tasks have run: {tasks}"));
    let dropped = listed(lingering(resource)).map(|tasks| {
        format!("pruning waits until the plans that had these tasks have run: {tasks}")
    });
    let handover = awaited_handover(input).map(|handover| match handover {
        Handover::Progressing => Blocker::Handover.finding(resource).0.message,
        Handover::Stuck(name) => format!("pruning waits until {name} has carried out its changes"),
    });
    [skipped, withheld, takers, dropped, handover].into_iter().flatten()
}

/// What a removal that is due waits for. The resource is Ready meanwhile, as those that are to take
/// over may depend on it.
pub(super) fn awaited_handover<'a>(input: &Input<'a>) -> Option<&'a Handover> {
    input.external.handover.as_ref().filter(|_| has_removals(input.resource))
}

/// The first few of some tasks; `None` if there are none.
fn listed<'a>(tasks: impl Iterator<Item = &'a String>) -> Option<String> {
    let mut names: Vec<_> = tasks.take(6).map(|task| format!("`{task}`")).collect();
    if let Some(sixth) = names.get_mut(5) {
        *sixth = "and more".into();
    }
    (!names.is_empty()).then(|| names.join(", "))
}
