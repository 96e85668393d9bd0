//! What a run does to managed objects beside its plans, and what comes of that.

use std::{collections::BTreeMap, sync::Arc};

use windlass_spec::{Disposal, Task};

use super::{
    correction::corrected_tasks, handover::has_handed_over, input::ResourceView,
    order::in_plan_order,
};
use crate::{
    inventory::{Fault, Inventory, Item},
    model::{Purpose, Section, Verb},
    run::{InventoryAction, Run, TaskState},
};

/// The inventory actions of a run of these `plans`.
pub(super) fn inventory_actions(
    resource: ResourceView,
    purpose: Purpose,
    plans: &[String],
) -> Vec<InventoryAction> {
    let (spec, resolved) = (resource.spec, &resource.spec.resolved);
    let plans = || plans.iter().filter_map(|plan| resolved.plans.get(plan));
    let of_spec = |section, verb, task: &String| InventoryAction {
        section,
        verb,
        task: task.clone(),
        definition: (spec.generation, task.clone()),
    };
    // Its time-outs and its runner are those of the spec, if that still has the task.
    let on_item = |section, verb, (task, item): (&String, &Item)| {
        let (mut action, attempted) = (of_spec(section, verb, task), &item.record.attempted);
        if spec.owned(task).is_none_or(|own| own.verbs() != item.task.verbs()) {
            action.definition = (attempted.generation, attempted.task.clone());
        }
        action
    };
    let items = resource.inventory.oldest_first();
    let mut actions = Vec::new();

    let may_prune = purpose == Purpose::Removal && !items.is_empty() && has_handed_over(resource);
    let mut doomed = BTreeMap::new();
    for &(task, item) in items.iter().filter(|(_, item)| item.task.verbs().destroy) {
        let verb = match purpose {
            Purpose::Deletion => Some(Verb::Destroy),
            Purpose::Removal if !resolved.lifecycle.prevent_destroy => {
                removal(resource, task, item, may_prune)
            }
            _ => None,
        };
        doomed.extend(verb.map(|verb| (task, on_item(Section::Destroy, verb, (task, item)))));
    }
    let oldest_first = items.iter().map(|(task, _)| *task).filter(|task| doomed.contains_key(task));
    let order = in_plan_order(resource, oldest_first.collect());
    actions.extend(order.into_iter().rev().filter_map(|task| doomed.remove(task)));

    let kept = || items.iter().copied().filter(|(task, _)| spec.owned(task).is_some());
    if purpose == Purpose::Correction {
        let correct = |task: &String| match resource.inventory.get(task) {
            Some(item) => on_item(Section::Correct, Verb::Apply, (task, item)),
            None => of_spec(Section::Correct, Verb::Apply, task),
        };
        actions.extend(corrected_tasks(resource).into_iter().map(correct));
    }

    let movable = || kept().filter(|(_, item)| item.task.verbs().start_stop);
    if plans().any(|plan| plan.needs_running) {
        actions.extend(movable().map(|item| on_item(Section::Start, Verb::Start, item)));
    }
    if let Some(started) = resolved.lifecycle.started.filter(|_| purpose != Purpose::Deletion) {
        let verb = if started { Verb::Start } else { Verb::Stop };
        let mut last: Vec<_> =
            movable().map(|item| on_item(Section::Lifecycle, verb, item)).collect();
        for task in plans().flat_map(|plan| plan.tasks()).filter(|task| task.verbs().start_stop) {
            if !last.iter().any(|action| action.task == task.name) {
                last.push(of_spec(Section::Lifecycle, verb, &task.name));
            }
        }
        if !started {
            last.reverse();
        }
        actions.append(&mut last);
    }
    actions
}

/// What is to be removed of an object, now that the spec has been applied. Parts go no earlier,
/// so that one which passes from task to task is never deleted on the way.
fn removal(resource: ResourceView, task: &str, item: &Item, may_prune: bool) -> Option<Verb> {
    let spec = resource.spec;
    match spec.resolved.removed.get(task) {
        Some(disposal) => (*disposal == Disposal::Destroy).then_some(Verb::Destroy),
        None if !may_prune => None,
        None if spec.owned(task).is_some() => {
            item.record.seen.as_ref().filter(|(_, seen)| seen.surplus).map(|_| Verb::Prune)
        }
        None => (item.task.verbs().prune && has_run_without(resource, task, item))
            .then_some(Verb::Destroy),
    }
}

/// Whether a plan that had a dropped task has been applied without it, or no such plan is left.
/// Until then, the tasks that take its parts over may not have run.
fn has_run_without(resource: ResourceView, task: &str, item: &Item) -> bool {
    let is_left = |plan| resource.spec.resolved.plans.contains_key(plan);
    item.record.left_behind
        || resource.history.applied().is_some_and(|run| {
            lacks(run, task, item) || run.spec().owned(task).is_none() && !item.plans().any(is_left)
        })
}

/// The dropped tasks whose parts stay until one of their plans has run.
pub(super) fn lingering(resource: ResourceView<'_>) -> impl Iterator<Item = &String> {
    let spec = resource.spec;
    let dropped = resource.inventory.iter().filter(move |(task, item)| {
        item.task.verbs().prune
            && spec.owned(task).is_none()
            && !spec.resolved.removed.contains_key(*task)
    });
    dropped.filter(move |(task, item)| !has_run_without(resource, task, item)).map(|it| it.0)
}

/// Whether `run` is of a plan that had an object's task, and of a spec that has dropped it.
fn lacks(run: &Run, task: &str, item: &Item) -> bool {
    run.spec().owned(task).is_none() && item.plans().any(|plan| run.header().plans.contains(plan))
}

/// The dropped tasks without which `run` has run their plan.
pub(crate) fn left_behind(inventory: &Inventory, run: &Run) -> Vec<String> {
    let items =
        inventory.iter().filter(|(task, it)| !it.record.left_behind && lacks(run, task, it));
    items.map(|(task, _)| task.clone()).collect()
}

/// The tasks, as they are written now, whose objects the latest run failed to start, stop or
/// destroy. The next run uses these, or a mistake in a script could never be fixed. A deletion
/// takes only an edit that was made after it had failed.
pub(crate) fn fixed_definitions(resource: ResourceView) -> Vec<Arc<Task>> {
    let Some(run) = resource.history.latest() else {
        return Vec::new();
    };
    let failed = run.tasks().filter(|(instance, row)| {
        instance.verb != Verb::Apply && row.is_some_and(|row| row.state == TaskState::Failed)
    });
    let fixed = failed.filter_map(|(instance, _)| {
        let task = resource.spec.owned(&instance.name)?;
        let edited =
            instance.section != Section::Destroy || run.spec().owned(&instance.name) != Some(task);
        (edited && resource.inventory.get(&instance.name)?.task != *task).then(|| task.clone())
    });
    fixed.collect()
}

/// The task of each inventory action of an ended run, and the fault that it leaves, if any.
pub(crate) fn faults(run: &Run) -> impl Iterator<Item = (&str, Option<Fault>)> {
    let actions = run.tasks().filter(|(instance, _)| {
        instance.section.is_inventory_action() && instance.section != Section::Start
    });
    actions.map(|(instance, row)| {
        let cause = match row.map(|row| (&row.state, &row.failure)) {
            Some((TaskState::Failed, Some(failure))) => Some(failure.summary()),
            // Or else it would be begun again at once.
            Some((state, _)) if state.has_passed() => None,
            _ if run.is_cancelled() && instance.section == Section::Lifecycle => {
                Some(format!("run {} was cancelled", run.number()))
            }
            _ if instance.section == Section::Destroy && !run.is_superseded() => {
                Some(format!("run {} ended first", run.number()))
            }
            _ => None,
        };
        let done = match instance.verb {
            Verb::Start => "started",
            Verb::Stop => "stopped",
            Verb::Destroy => "destroyed",
            Verb::Prune => "pruned",
            _ => "corrected",
        };
        let fault = cause.map(|cause| Fault {
            verb: instance.verb,
            message: format!("`{}` could not be {done}: {cause}", instance.name),
        });
        (instance.name.as_str(), fault)
    })
}
