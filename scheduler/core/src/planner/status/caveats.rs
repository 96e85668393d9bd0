//! What a resource that is Ready has left undone on purpose.

use crate::{history::Lag, planner::input::ResourceView};

/// What to add to the message of Ready.
pub(super) fn caveats(resource: ResourceView) -> impl Iterator<Item = String> {
    let history = resource.history;
    let skipped = listed(history.deviations().lagging(Lag::Skipped))
        .map(|tasks| format!("left out by `retry --skip`: {tasks}"));
    let is_withheld =
        !resource.spec.resolved.automatic && history.baseline() != history.acknowledged();
    let withheld =
        is_withheld.then(|| "a change has not run, as `spec.automatic` is false".to_owned());
    skipped.into_iter().chain(withheld)
}

/// The first few of some tasks; `None` if there are none.
fn listed<'a>(tasks: impl Iterator<Item = &'a String>) -> Option<String> {
    let mut names: Vec<_> = tasks.take(6).map(|task| format!("`{task}`")).collect();
    if let Some(sixth) = names.get_mut(5) {
        *sixth = "and more".into();
    }
    (!names.is_empty()).then(|| names.join(", "))
}
