//! The order of a resource's objects.

use std::collections::BTreeMap;

use super::input::ResourceView;
use crate::revision::{CLEANUP, Spec};

/// Brings `tasks` that share a plan into that plan's order, in the places that they have between
/// them. Where plans disagree the newest spec decides, and in it `deploy`.
pub(super) fn in_plan_order<'a>(
    resource: ResourceView,
    mut tasks: Vec<&'a String>,
) -> Vec<&'a String> {
    if tasks.len() < 2 {
        return tasks;
    }
    let items = tasks.iter().filter_map(|task| resource.inventory.get(task));
    let specs = items.map(|item| &*item.spec).chain([resource.spec]);
    let specs: BTreeMap<_, &Spec> = specs.map(|spec| (spec.generation, spec)).collect();
    for spec in specs.into_values() {
        let plans = &spec.resolved.plans;
        let others = plans.iter().filter(|(name, _)| ![CLEANUP, "deploy"].contains(&name.as_str()));
        for plan in others.map(|(_, plan)| plan).chain(plans.get("deploy")) {
            let mut places: BTreeMap<&String, usize> = tasks.iter().copied().zip(0..).collect();
            let (sorted, mut taken): (Vec<_>, Vec<_>) =
                plan.tasks().filter_map(|task| places.remove_entry(&task.name)).unzip();
            taken.sort_unstable();
            taken.into_iter().zip(sorted).for_each(|(place, task)| tasks[place] = task);
        }
    }
    tasks
}
