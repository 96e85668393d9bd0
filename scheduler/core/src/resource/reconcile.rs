//! Bringing one resource up to date after anything has happened to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Inputs, Outputs, Readiness, Resource, ResourceRecord, Spec,
    choice::{Choice, History, choose},
    difference::Revision,
    upkeep::DriftRequest,
};
use crate::{
    Purpose, StopReason,
    fleet::{Timer, World},
    run::Run,
};

/// What a resource needs to know of the rest of the fleet.
#[derive(Default)]
pub(crate) struct ExternalInputs {
    /// Those of its dependencies that exist.
    pub deps: BTreeMap<String, Dependency>,
    /// The versions of those of its watched Secrets that exist.
    pub secrets: BTreeMap<String, u64>,
    /// If it is being deleted and so are some that depend on it: Stuck once all of those are.
    pub dependants: Option<Readiness>,
}

pub(crate) struct Dependency {
    pub readiness: Readiness,
    /// Those that are in use.
    pub outputs: Outputs,
}

/// Why a run that is due has not started.
pub(super) enum Hold {
    /// A run is active.
    Run,
    /// A look at what it owns has yet to end.
    Look,
    /// Those that depend on it are being deleted too, and go first.
    Dependants(Readiness),
    Restored,
    Suspended,
    Source,
    /// A dependency, and its standing if it exists.
    Dependency(String, Option<Readiness>),
    GroupFull,
    /// `mending` says that a run in the group may yet lift the halt.
    GroupHalted {
        mending: bool,
    },
}

impl Resource {
    /// Takes every step that can be taken now. Doing it again changes nothing.
    pub(crate) fn reconcile(&mut self, around: &ExternalInputs, world: &mut World) {
        let hold = loop {
            self.conclude(world);
            self.align_checks(world);
            self.update_place(world);
            match self.step(around, world) {
                Ok(true) => {}
                Ok(false) => break None,
                Err(hold) => break Some(hold),
            }
        };
        self.tend_source(world);
        self.align_checks(world);
        self.tend_checks(world);
        self.update_place(world);
        self.update_queue(hold.as_ref(), world);
        self.update_status(hold.as_ref(), world);
        let wake = self
            .resolution
            .wake()
            .into_iter()
            .chain(self.checks_wake(world))
            .chain(self.round.wake())
            .min();
        self.set_wake(wake, world);
    }

    /// Starts or supersedes one run, and says whether it did; or says what holds back the run
    /// that would apply the spec.
    fn step(&mut self, around: &ExternalInputs, world: &mut World) -> Result<bool, Hold> {
        if self.record.deleting.is_some() {
            return self.step_deletion(around, world);
        }
        if self.drop_outdated_chores(world) {
            return Ok(true);
        }
        let applying = self.applied.as_ref().is_some_and(Run::is_active);
        // A change waits for a run that makes progress.
        if applying && !self.active().is_some_and(Run::is_supersedable) {
            return Ok(false);
        }
        if self.active().is_none() {
            self.tidy_inventory(world);
        }
        let desired = self.record.inputs(self.current(), around);
        let hopeful = self.active().is_some_and(Run::plans_are_done);
        let choice = match self.record.git.stale {
            true => None,
            false => self.assess(&self.record, self.current(), &desired, hopeful),
        };
        let choice = match choice {
            Some(Choice::Nothing(_)) if applying => None,
            Some(Choice::Nothing(_)) => {
                self.accept(desired.clone(), world);
                self.update_place(world);
                None
            }
            choice => choice,
        };
        let due = choice.is_some() || self.record.retry.is_some();

        if let Some(run) = self.active() {
            let outdated = choice.is_some() && run.header().inputs != desired;
            if outdated && run.is_supersedable() && !self.is_suspended() && !world.restored {
                self.with_run(run.number(), world, |run, scope| run.supersede(scope.world));
                return Ok(true);
            }
        }
        let gate = match (self.record.git.stale, due) {
            (true, _) => Err(Hold::Source),
            (_, false) => Ok(()),
            _ if self.active().is_some() => Err(Hold::Run),
            _ if world.restored => Err(Hold::Restored),
            _ if self.is_suspended() => Err(Hold::Suspended),
            _ => self.gate(around, world),
        };
        if self.active().is_some() || world.restored {
            self.rest_round();
            return gate.map(|()| false);
        }

        // Tasks could not be given the outputs of a dependency that has never been Ready.
        let fed = self.current().task_reads.iter().all(|(name, _)| desired.deps.contains_key(name));
        let by_hand =
            !self.record.by_hand.is_empty() && !self.is_suspended() && !self.record.git.stale;
        let apply = due && gate.is_ok();
        if !(apply || by_hand && fed) {
            return match self.keep_up(&desired, gate.is_ok(), world) {
                true => Ok(true),
                false if by_hand => gate.and(self.dependencies_ready(around)).map(|()| false),
                false => gate.map(|()| false),
            };
        }
        self.stop_round(false, world);
        match (self.round.is_open(), apply) {
            (true, true) => return Err(Hold::Look),
            (true, false) => return gate.map(|()| false),
            (false, true) => self.launch(choice, desired, world),
            (false, false) => self.launch_by_hand(desired, world),
        }
        Ok(true)
    }

    /// What the difference between `desired` and what has been considered calls for; `None` if
    /// there is none. With `hopeful`, an active run is taken to succeed.
    pub(super) fn assess(
        &self,
        record: &ResourceRecord,
        spec: &Spec,
        desired: &Inputs,
        hopeful: bool,
    ) -> Option<Choice> {
        let run = self.applied.as_ref();
        let superseded =
            run.is_some_and(|run| run.header().stop_reason == Some(StopReason::Superseded));
        if record.considered.as_ref() == Some(desired) && !superseded {
            return None;
        }
        let active = run.filter(|run| run.is_active());
        let succeeding = hopeful
            && active.is_some_and(|run| run.header().stop_reason.is_none() || run.plans_are_done());
        let baseline = match active.filter(|run| succeeding || run.phases_passed()) {
            Some(run) => Some(&run.header().inputs),
            None => record.baseline.as_ref(),
        };
        let history = History {
            baseline: baseline.map(|inputs| self.version(inputs)),
            unfinished: run.filter(|run| !run.has_applied() && !succeeding),
            plan_requested: record.plan_requested,
        };
        Some(choose(&history, Revision { spec, inputs: desired }))
    }

    pub(super) fn version<'a>(&'a self, inputs: &'a Inputs) -> Revision<'a> {
        Revision { spec: &self.specs[&inputs.generation], inputs }
    }

    /// Takes in a change that needs no run.
    fn accept(&mut self, desired: Inputs, world: &mut World) {
        let passed = self.applied.as_ref().is_some_and(Run::phases_passed);
        let record = self.edit();
        if passed {
            record.baseline = Some(desired.clone());
        }
        record.considered = Some(desired);
        self.sync_checks(world);
    }

    /// Deals with the end of the latest run, once.
    fn conclude(&mut self, world: &mut World) {
        if !self.record.running || self.active().is_some() {
            return;
        }
        self.edit().running = false;
        world.news.insert(self.uid);
        let attempted = |run: &Run| run.table().rows.values().any(|row| !row.attempts.is_empty());
        self.record.ever_started = self.record.ever_started || self.latest().is_some_and(attempted);
        self.take_faults();
        // What has been destroyed may be what another task had adopted.
        if self.latest().is_some_and(|run| run.header().purpose == Purpose::Removal)
            && self.record.deleting.is_none()
        {
            self.record.upkeep.get_or_insert(DriftRequest::Check);
        }
        let Some(run) = self.applied.as_ref().filter(|_| self.aside.is_none()) else {
            return self.redirect_checks(world);
        };
        if run.phases_passed() {
            self.record.baseline = Some(run.header().inputs.clone());
        }
        if run.has_applied() && !self.outputs.by_task().is_empty() {
            let spec = Arc::clone(run.spec());
            let tasks = spec.resolved.plans.values().flat_map(|plan| plan.tasks());
            let defined: BTreeSet<_> = tasks.map(|task| &task.name).collect();
            let gone = self
                .outputs
                .by_task()
                .keys()
                .filter(|task| !defined.contains(task) && self.inventory.get(task).is_none());
            for task in gone.cloned().collect::<Vec<_>>() {
                self.outputs.remove(&task);
            }
        }
        self.record.operation = None;
    }

    pub(super) fn set_wake(&mut self, wake: Option<crate::Time>, world: &mut World) {
        let timer = |at| (at, Timer::Resource(self.uid));
        if let Some(old) = self.wake.filter(|old| Some(*old) != wake) {
            world.timers.remove(&timer(old));
        }
        world.timers.extend(wake.map(timer));
        self.wake = wake;
    }
}

impl ResourceRecord {
    /// What a run of `spec` would be given now. A dependency that is not Ready, and a Secret
    /// that is gone, count as they last were: neither is a change.
    pub(super) fn inputs(&self, spec: &Spec, around: &ExternalInputs) -> Inputs {
        let last = self.considered.as_ref();
        let reads = spec.task_reads.iter().chain(&spec.check_reads);
        let deps = reads.filter_map(|(name, _)| {
            let ready = around.deps.get(name).filter(|dep| dep.readiness == Readiness::Ready);
            let outputs = ready.map(|dep| &dep.outputs).or_else(|| last?.deps.get(name))?;
            Some((name.clone(), outputs.clone()))
        });
        let secrets = spec.watched_secrets.iter().map(|name| {
            let version = around.secrets.get(name).or_else(|| last?.secrets.get(name));
            (name.clone(), version.copied().unwrap_or(0))
        });
        Inputs {
            generation: spec.generation,
            source: self.source(spec),
            deps: deps.collect(),
            secrets: secrets.collect(),
        }
    }
}
