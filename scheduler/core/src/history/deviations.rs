//! Where what is deployed is not the baseline.

use std::collections::{BTreeMap, BTreeSet};

use windlass_spec::Task;

use crate::{
    inventory::{Inventory, Item},
    model::{Purpose, RunNumber, Verb},
    revision::{CLEANUP, DEPLOYING, Difference, Inputs, ROLLBACK, Revision, Spec},
    run::Run,
};

/// What plans and tasks last ran with, as far as that is not the baseline. For most resources it is
/// empty, so it costs them nothing to keep or to store.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Deviations {
    /// The plans that were last run by hand with other inputs.
    pub triggered: BTreeMap<String, TriggeredRun>,
    /// The plans whose last run by hand failed, and that have not succeeded since.
    pub failed_triggers: BTreeMap<String, RunNumber>,
    /// The tasks that have not run as the baseline has them.
    pub tasks: BTreeMap<String, Lag>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct TriggeredRun {
    pub number: RunNumber,
    pub inputs: Inputs,
}

/// Why a task is behind.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lag {
    /// `retry --skip` has left it out.
    Skipped,
    /// It has read an output that a correction or a run by hand has replaced since.
    StaleOutput,
    /// It is new or has changed, and no plan that ran for that change has it; or it has failed under
    /// `continueOnError`. It may declare parts that another task has dropped.
    Edited,
}

impl Deviations {
    /// The tasks that are behind for this reason, by name.
    pub fn lagging(&self, lag: Lag) -> impl Iterator<Item = &String> {
        self.tasks.iter().filter(move |(_, it)| **it == lag).map(|(task, _)| task)
    }

    /// Takes in a run that has ended, and that leaves this `baseline`. An edit stays noted if it came
    /// with a spec that was `acknowledged` during the run.
    pub(super) fn note_run(
        &mut self,
        run: &Run,
        baseline: Option<&Inputs>,
        acknowledged: Option<&Spec>,
    ) {
        let header = run.header();
        let newer = acknowledged.filter(|it| it.generation > header.generation());
        let is_outdated = |task| newer.is_some_and(|it| it.task(task) != run.spec().task(task));
        for (instance, row) in run.tasks().filter(|(instance, _)| instance.verb == Verb::Apply) {
            let deploys = header.purpose == Purpose::Apply || DEPLOYING.contains(&&*instance.plan);
            match row {
                Some(row) if row.is_left_out() && deploys => {
                    self.tasks.insert(instance.name.clone(), Lag::Skipped);
                }
                Some(row) if row.is_up_to_date() => {
                    let is_edited = self.tasks.get(&instance.name) == Some(&Lag::Edited);
                    if !(is_edited && is_outdated(&instance.name)) {
                        self.tasks.remove(&instance.name);
                    }
                }
                Some(row) if row.tolerated && run.spec().owned(&instance.name).is_some() => {
                    self.tasks.entry(instance.name.clone()).or_insert(Lag::Edited);
                }
                _ => {}
            }
        }
        for plan in &header.plans {
            if run.has_succeeded() {
                self.failed_triggers.remove(plan);
            }
            if header.purpose != Purpose::Trigger {
                continue;
            }
            if run.failed_instance().is_some() {
                self.failed_triggers.insert(plan.clone(), header.number);
            }
            if baseline != Some(&header.inputs) && run.has_attempts() {
                let inputs = header.inputs.clone();
                self.triggered.insert(plan.clone(), TriggeredRun { number: header.number, inputs });
            } else if run.has_succeeded() {
                self.triggered.remove(plan);
            }
        }
    }

    /// Notes the tasks that may have gained parts from one revision to the next, beyond the plans
    /// that `ran`. In the first, all are new.
    pub(super) fn note_edits(
        &mut self,
        old: Option<Revision>,
        new: Revision,
        ran: &[String],
        inventory: &Inventory,
    ) {
        let is_left_aside =
            |name: &String| name == CLEANUP || name == ROLLBACK && !ran.contains(name);
        let plans = || new.spec.resolved.plans.iter().filter(|(name, _)| !is_left_aside(name));
        let tasks = |has_run| {
            let plans = plans().filter(move |(name, _)| ran.contains(name) == has_run);
            plans.flat_map(|(_, plan)| plan.tasks()).filter(|task| task.verbs().destroy)
        };
        if tasks(false).next().is_none() {
            return;
        }
        let has_new_files = old.is_some_and(|old| Difference::between(old, new).source);
        let is_edited = |task: &Task| match old.and_then(|it| it.spec.owned(&task.name)) {
            None => true,
            Some(_) if !task.verbs().prune => false,
            Some(before) => {
                **before != *task
                    || has_new_files && inventory.get(&task.name).is_some_and(Item::is_declared)
            }
        };
        let done: BTreeSet<_> = tasks(true).map(|task| &task.name).collect();
        for task in tasks(false).filter(|task| !done.contains(&task.name) && is_edited(task)) {
            self.tasks.entry(task.name.clone()).or_insert(Lag::Edited);
        }
    }

    /// Takes in a new baseline. The choice that led to it has allowed for the triggered runs.
    pub(super) fn note_baseline(&mut self, spec: &Spec) {
        self.triggered.clear();
        self.failed_triggers.retain(|plan, _| spec.resolved.plans.contains_key(plan));
        self.tasks.retain(|task, _| spec.task(task).is_some());
    }
}
