//! Where what is deployed is not the baseline.

use std::collections::BTreeMap;

use crate::{
    model::{Purpose, RunNumber, Verb},
    revision::{Inputs, Spec},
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
    /// It has read an output that a correction has replaced since.
    StaleOutput,
}

impl Deviations {
    /// The tasks that are behind for this reason, by name.
    pub fn lagging(&self, lag: Lag) -> impl Iterator<Item = &String> {
        self.tasks.iter().filter(move |(_, it)| **it == lag).map(|(task, _)| task)
    }

    /// Takes in a run that has ended, and that leaves this `baseline`.
    pub(super) fn note_run(&mut self, run: &Run, baseline: Option<&Inputs>) {
        let header = run.header();
        for (instance, row) in run.tasks().filter(|(instance, _)| instance.verb == Verb::Apply) {
            match row {
                Some(row) if row.is_left_out() && header.purpose == Purpose::Apply => {
                    self.tasks.insert(instance.name.clone(), Lag::Skipped);
                }
                Some(row) if row.is_up_to_date() => _ = self.tasks.remove(&instance.name),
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

    /// Takes in a new baseline. The choice that led to it has allowed for the triggered runs.
    pub(super) fn note_baseline(&mut self, spec: &Spec) {
        self.triggered.clear();
        self.failed_triggers.retain(|plan, _| spec.resolved.plans.contains_key(plan));
        self.tasks.retain(|task, _| spec.task(task).is_some());
    }
}
