//! Which tasks a correction runs.

use std::collections::BTreeSet;

use windlass_spec::{Plan, Reference, Task};

use super::{input::ResourceView, order::in_plan_order};
use crate::{history::Lag, inventory::Item, model::spells, revision::owns};

/// The tasks whose objects have drifted and those that have a stale output, in the order of their
/// plans. The approvals that a plan puts before such a task stand before its correction too.
pub(super) fn corrected_tasks(resource: ResourceView<'_>) -> Vec<&String> {
    let stale: BTreeSet<_> = following_tasks(resource).collect();
    let items = resource.inventory.oldest_first().into_iter();
    let drifted = items.filter(|(task, item)| {
        item.needs_apply() && resource.spec.owned(task).is_some() && !stale.contains(task)
    });
    let tasks = drifted.map(|(task, _)| task).chain(stale.iter().copied()).collect();

    let (deployed, mut all) = (deployed_plans(resource), Vec::new());
    for task in in_plan_order(resource, tasks) {
        let plan = match resource.inventory.get(task) {
            Some(item) => plan_of(resource, item),
            None => deployed.iter().copied().find(|plan| plan.tasks().any(|it| it.name == *task)),
        };
        let before = plan.into_iter().flat_map(Plan::tasks).take_while(|it| it.name != *task);
        for approval in before.filter(|other| other.kind.facts().approval) {
            if !all.contains(&&approval.name) {
                all.push(&approval.name);
            }
        }
        all.push(task);
    }
    all
}

/// The tasks of the spec that have read an output which has been replaced since.
pub(super) fn stale_tasks(resource: ResourceView<'_>) -> impl Iterator<Item = &String> {
    let stale = resource.history.deviations().lagging(Lag::StaleOutput);
    stale.filter(move |name| resource.spec.task(name).is_some_and(|it| may_follow(resource, it)))
}

/// Those of the stale tasks that a correction may run. One that owns nothing would run as the spec
/// has it now, and so carry out a change that is withheld.
pub(super) fn following_tasks(resource: ResourceView<'_>) -> impl Iterator<Item = &String> {
    stale_tasks(resource)
        .filter(move |task| !resource.is_withheld() || resource.inventory.get(task).is_some())
}

pub(super) fn stale_message(task: &str) -> String {
    format!("`{task}` has read an output that has been replaced since")
}

/// The tasks of deployed plans that run after `provider`, and read one of these of its outputs.
/// Hooks are left out, as a correction runs none.
pub(crate) fn readers(
    resource: ResourceView,
    provider: &str,
    keys: &BTreeSet<String>,
) -> Vec<String> {
    let reads = |Reference(path): &Reference| {
        let has = |at: usize| path.get(at).is_none_or(|key| keys.contains(key));
        match path.first().map(String::as_str) {
            Some("outputs") => has(1),
            Some("tasks") => path.get(1).is_none_or(|task| spells(task, provider)) && has(3),
            _ => false,
        }
    };
    let later = deployed_plans(resource).into_iter().flat_map(|plan| {
        let tasks = || plan.setup.iter().chain(plan.work());
        tasks().skip(tasks().position(|task| task.name == provider).unwrap_or(0))
    });
    later
        .filter(|task| task.name != provider && may_follow(resource, task))
        .filter(|task| task.references().iter().any(reads))
        .map(|task| task.name.clone())
        .collect()
}

fn may_follow(resource: ResourceView, task: &Task) -> bool {
    match resource.inventory.get(&task.name) {
        Some(item) => owns(task) && item.is_declared(),
        None => !owns(task) && !task.kind.facts().approval,
    }
}

fn plan_of<'a>(resource: ResourceView<'a>, item: &Item) -> Option<&'a Plan> {
    Some(resource.spec.resolved.plans.get(item.record.attempted.plan.as_ref()?)?)
}

/// The plans that have made the resource's objects, and those that last applied its spec. `deploy`
/// stands for one that the spec has dropped.
fn deployed_plans(resource: ResourceView<'_>) -> Vec<&Plan> {
    let latest = resource.history.applied().into_iter().flat_map(|run| &run.header().plans);
    let names: BTreeSet<_> =
        resource.kept().flat_map(|it| &it.record.attempted.plan).chain(latest).collect();
    let plans = &resource.spec.resolved.plans;
    names.into_iter().filter_map(|name| Some(&**plans.get(name).or(plans.get("deploy"))?)).collect()
}
