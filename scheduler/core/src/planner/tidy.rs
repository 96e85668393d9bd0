//! Changes to the inventory that need no runner.

use windlass_spec::Disposal;

use super::{
    input::ResourceView,
    step::{Step, Tidying},
};
use crate::{inventory::Item, model::Verb};

/// Carries out `previousName` and `removed: orphan`, and then clears the faults that are moot.
/// While a run is active, its own spec holds.
pub(super) fn tidy(resource: ResourceView) -> Option<Step> {
    if resource.history.active().is_some() {
        return None;
    }
    let items = || resource.inventory.iter();
    let mut changes: Vec<_> =
        items().filter_map(|(task, item)| disown(resource, task, item)).collect();
    if changes.is_empty() {
        let moot = items().filter(|(task, item)| has_moot_fault(resource, task, item));
        changes.extend(moot.map(|(task, _)| Tidying::ClearFault(task.clone())));
    }
    (!changes.is_empty()).then_some(Step::Tidy(changes))
}

fn disown(resource: ResourceView, task: &str, item: &Item) -> Option<Tidying> {
    let ResourceView { spec, inventory, .. } = resource;
    if spec.owned(task).is_some() {
        return None;
    }
    if let Some(successor) = spec.successor(task).filter(|it| inventory.get(&it.name).is_none()) {
        return Some(Tidying::Rename { from: task.into(), to: successor.name.clone() });
    }
    let is_orphan = spec.resolved.removed.get(task) == Some(&Disposal::Orphan);
    (is_orphan || !item.task.verbs().destroy).then(|| Tidying::Forget(task.into()))
}

/// What is no longer asked for cannot be at fault.
fn has_moot_fault(resource: ResourceView, task: &str, item: &Item) -> bool {
    item.record.fault.as_ref().is_some_and(|fault| match fault.verb {
        Verb::Destroy => resource.spec.owned(task).is_some() && !resource.is_deleting(),
        Verb::Apply | Verb::Prune => false,
        _ => resource.started().is_none(),
    })
}
