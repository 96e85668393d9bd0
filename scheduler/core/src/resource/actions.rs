//! What a run does to owned things beside its plans, and what comes of that.

use windlass_spec::{Disposal, Plan};

use super::{Fault, Item, Resource, Verb};
use crate::{
    Purpose, Section, StopReason, TaskState, fleet::World, run::Run, run::table::InventoryAction,
};

impl Resource {
    /// What a run does to owned things, beside its plans.
    pub(super) fn actions(&self, purpose: Purpose, plans: &[String]) -> Vec<InventoryAction> {
        let spec = self.current();
        let resolved = &spec.resolved;
        let plans = || plans.iter().filter_map(|plan| resolved.plans.get(plan));
        // Its time-outs and its runner are those of the spec, if that still has the task.
        let action = |section, verb, (task, item): (&String, &Item)| match spec
            .owned(task)
            .filter(|own| own.verbs() == item.task.verbs())
        {
            Some(_) => InventoryAction {
                section,
                verb,
                task: task.clone(),
                definition: (spec.generation, task.clone()),
            },
            None => {
                let attempted = &item.record.attempted;
                InventoryAction {
                    section,
                    verb,
                    task: task.clone(),
                    definition: (attempted.generation, attempted.task.clone()),
                }
            }
        };
        let own = |section, verb, task: &String| InventoryAction {
            section,
            verb,
            task: task.clone(),
            definition: (spec.generation, task.clone()),
        };
        let items = self.inventory.oldest_first();
        let mut actions = Vec::new();

        let may_prune = purpose == Purpose::Removal && self.has_handed_over();
        for &(task, item) in items.iter().rev().filter(|(_, item)| item.task.verbs().destroy) {
            let verb = match purpose {
                Purpose::Deletion => Some(Verb::Destroy),
                Purpose::Removal if !resolved.lifecycle.prevent_destroy => {
                    self.removal(task, item, may_prune)
                }
                _ => None,
            };
            actions.extend(verb.map(|verb| action(Section::Destroy, verb, (task, item))));
        }

        let kept = || items.iter().copied().filter(|(task, _)| spec.owned(task).is_some());
        for (task, item) in
            kept().filter(|(_, item)| purpose == Purpose::Correction && item.needs_apply())
        {
            // The approvals that its plan puts before it stand before its correction too.
            let plan =
                item.record.attempted.plan.as_ref().and_then(|plan| resolved.plans.get(plan));
            let before =
                plan.iter().flat_map(|plan| plan.tasks()).take_while(|other| other.name != *task);
            for approval in before.filter(|other| other.kind.facts().approval) {
                if !actions.iter().any(|action| action.task == approval.name) {
                    actions.push(own(Section::Correct, Verb::Apply, &approval.name));
                }
            }
            actions.push(action(Section::Correct, Verb::Apply, (task, item)));
        }

        let movable = || kept().filter(|(_, item)| item.task.verbs().start_stop);
        if plans().any(|plan| plan.needs_running) {
            actions.extend(movable().map(|item| action(Section::Start, Verb::Start, item)));
        }
        if let Some(started) = resolved.lifecycle.started.filter(|_| purpose != Purpose::Deletion) {
            let verb = if started { Verb::Start } else { Verb::Stop };
            let mut last: Vec<_> =
                movable().map(|item| action(Section::Lifecycle, verb, item)).collect();
            for task in plans().flat_map(|plan| plan.tasks()).filter(|task| task.verbs().start_stop)
            {
                if !last.iter().any(|action| action.task == task.name) {
                    last.push(own(Section::Lifecycle, verb, &task.name));
                }
            }
            if !started {
                last.reverse();
            }
            actions.append(&mut last);
        }
        actions
    }

    /// What is to be removed of a thing, now that the spec has been applied. Parts go no earlier,
    /// so that one which passes from task to task is never deleted on the way.
    fn removal(&self, task: &str, item: &Item, may_prune: bool) -> Option<Verb> {
        let spec = self.current();
        match spec.resolved.removed.get(task) {
            Some(disposal) => (*disposal == Disposal::Destroy).then_some(Verb::Destroy),
            None if !may_prune => None,
            None if spec.owned(task).is_some() => {
                item.record.seen.as_ref().filter(|(_, seen)| seen.surplus).map(|_| Verb::Prune)
            }
            None => (item.task.verbs().prune && self.has_run_without(task, item))
                .then_some(Verb::Destroy),
        }
    }

    /// Whether every task that could take parts over has done so in the run that applied the spec.
    /// That run may have succeeded though one failed, or was passed over by a retry.
    fn has_handed_over(&self) -> bool {
        let Some(run) = &self.applied else {
            return false;
        };
        run.tasks().filter(|(instance, _)| instance.verb == Verb::Apply).all(|(instance, row)| {
            let taker = run.spec().owned(&instance.name).filter(|task| task.verbs().prune);
            taker.is_none_or(|task| match row.map(|row| &row.state) {
                Some(TaskState::Skipped(_)) => task.when.is_some(),
                state => state == Some(&TaskState::Succeeded),
            })
        })
    }

    /// Whether a plan that had a dropped task has been applied without it, or no such plan is left.
    /// Until then, the tasks that take its parts over may not have run.
    fn has_run_without(&self, task: &str, item: &Item) -> bool {
        let had = |plan: &Plan| plan.tasks().any(|old| old.name == item.task.name);
        let plans = item.spec.resolved.plans.iter();
        let left: Vec<_> = plans
            .filter(|(name, plan)| had(plan) && self.current().resolved.plans.contains_key(*name))
            .collect();
        self.applied.as_ref().is_some_and(|run| {
            run.spec().owned(task).is_none()
                && (left.is_empty()
                    || left.iter().any(|(name, _)| run.header().plans.contains(name)))
        })
    }

    /// Keeps the active run from starting chores that a newer spec may have taken back, and says
    /// whether it did. Those that are still wanted are drawn up again when it has ended.
    pub(super) fn drop_outdated_chores(&mut self, world: &mut World) -> bool {
        let outdated = |run: &&Run| {
            !run.header().lifecycle_dropped && run.header().generation() != self.record.generation
        };
        let Some(run) = self.active().filter(outdated) else {
            return false;
        };
        let (number, whole) = (run.number(), self.upkeep_run().is_some());
        let stale = whole || run.spec().resolved.lifecycle.started != self.started();
        if stale {
            self.with_run(number, world, |run, scope| match whole {
                true => run.supersede(scope.world),
                false => run.drop_lifecycle(false, scope.world),
            });
        }
        stale
    }

    /// Lets a thing that the latest run failed to start, stop or destroy be tried with its task as
    /// that is written now, or a mistake in a script could never be mended. A deletion takes only
    /// an edit that was made after it had failed.
    pub(super) fn mend_definitions(&mut self) {
        let (Some(run), spec) = (self.latest(), self.current().clone()) else {
            return;
        };
        let failed = run.tasks().filter(|(instance, row)| {
            instance.verb != Verb::Apply && row.is_some_and(|row| row.state == TaskState::Failed)
        });
        let mended = failed.filter_map(|(instance, _)| {
            let task = spec.owned(&instance.name)?;
            let edited = instance.section != Section::Destroy
                || run.spec().owned(&instance.name) != Some(task);
            (edited && self.inventory.get(&instance.name)?.task != *task).then(|| task.clone())
        });
        for task in mended.collect::<Vec<_>>() {
            self.inventory.redefine(spec.clone(), task);
        }
    }

    /// Notes what the latest run, which has ended, has left undone of its chores.
    pub(super) fn take_faults(&mut self) {
        let Some(run) = self.latest().filter(|run| !run.header().actions.is_empty()) else {
            return;
        };
        let superseded = run.header().stop_reason == Some(StopReason::Superseded);
        let cancelled = matches!(run.header().stop_reason, Some(StopReason::Cancelled(_)));
        let actions = run.tasks().filter(|(instance, _)| {
            instance.section.is_inventory_action() && instance.section != Section::Start
        });
        let outcomes = actions.map(|(instance, row)| {
            let cause = match row.map(|row| (&row.state, &row.failure)) {
                Some((TaskState::Failed, Some(failure))) => Some(failure.summary()),
                // Or else it would be begun again at once.
                Some((state, _)) if state.has_passed() => None,
                _ if cancelled && instance.section == Section::Lifecycle => {
                    Some(format!("run {} was cancelled", run.number()))
                }
                _ if instance.section == Section::Destroy && !superseded => {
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
            (instance.name.clone(), fault)
        });
        for (task, fault) in outcomes.collect::<Vec<_>>() {
            match (fault, self.inventory.edit(&task)) {
                (Some(fault), Some(record)) => record.fault = Some(fault),
                _ => self.judge(&task),
            }
        }
    }
}
