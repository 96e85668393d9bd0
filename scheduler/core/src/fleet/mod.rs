//! All resources and runners together.

mod apply;
mod attempts;
mod audit;
mod audit_events;
mod blueprints;
mod catalog;
mod commands;
mod diff;
mod groups;
mod links;
mod load;
mod queue;
mod reach;
mod receipts;
mod reports;
mod runners;
mod tokens;
mod world;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::Bound,
    time::Duration,
};

use windlass_spec::Labels;

pub use self::{
    attempts::{CurrentAttempt, RecordedAttempt},
    catalog::SecretOutline,
    queue::selector_text,
    runners::RunnerStatus,
};
pub(crate) use self::{
    blueprints::Blueprint,
    groups::{GroupSlot, Waiter},
    queue::{Need, describe_selector},
    receipts::Receipt,
    world::{Secret, Timer, World},
};
use crate::{
    Change, Decisions, Digest, Key, Name, Record, Refusal, Removal, Resource, RunNumber, TaskId,
    Time, Uid,
    run::{Run, Scope},
};

/// What a fleet is started with.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How long a runner may be silent.
    pub lease: Duration,
    /// Seeds ids and jitter. It must differ at each load.
    pub seed: u64,
}

/// The scheduler's whole state, and the rules by which it changes.
pub struct Fleet {
    resources: BTreeMap<Uid, Box<Resource>>,
    names: BTreeMap<Name, Uid>,
    links: links::Links,
    receipts: receipts::Receipts,
    tokens: tokens::Tokens,
    audit: audit::Audit,
    world: World,
    counters: Counters,
    /// The decisions so far, but for those that resources still hold.
    batch: Decisions,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counters {
    /// The highest uid ever given.
    pub last_uid: Uid,
    /// The highest revision ever given. The stored value may lag behind a resource's own.
    pub revision: u64,
    /// The revision up to which alerts have been delivered, while any are sent.
    pub alerted: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Globals {
    pub counters: Counters,
    /// The hold after a restore.
    pub restored: bool,
}

impl Fleet {
    /// Ends a batch of events: fires the timers that are due, gives out tasks, and hands over all
    /// that has been decided.
    pub fn decide(&mut self, now: Time) -> Decisions {
        self.world.set_time(now);
        loop {
            self.settle();
            if let Some(timer) = self.world.due_timer() {
                self.fire(timer);
            } else if let Some((task, runner)) = self.world.next_dispatch() {
                self.with_run(task, |run, scope| run.dispatch(task.index, &runner, scope));
                self.with_look(task, |resource, world| {
                    resource.dispatch_look(task.index, &runner, world)
                });
            } else {
                break;
            }
        }
        let mut decisions = mem::take(&mut self.batch);
        for uid in mem::take(&mut self.world.touched) {
            if let Some(resource) = self.resources.get_mut(&uid) {
                resource.flush(&mut self.counters.revision, &mut decisions);
            }
        }
        decisions.effects = mem::take(&mut self.world.effects);
        decisions.milestones = mem::take(&mut self.world.milestones);
        decisions
    }

    /// When [`Self::decide`] must be called next, if nothing happens before.
    pub fn next_timer(&self) -> Option<Time> {
        self.world.timers.first().map(|(at, _)| *at)
    }

    fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::Task(task) => {
                self.with_run(task, |run, scope| run.wake(task.index, scope.world))
            }
            Timer::Deadline(task) => {
                self.with_run(task, |run, scope| run.time_out(task.index, scope.world))
            }
            Timer::Resource(uid) => drop(self.world.pending.insert(uid)),
            Timer::Lease(runner) => self.check_lease(&runner),
            Timer::Receipts => self.receipts.expire(&mut self.world, &mut self.batch.changes),
        }
    }

    fn with_run(&mut self, task: TaskId, act: impl FnOnce(&mut Run, &mut Scope)) {
        if let Some(resource) = self.resources.get_mut(&task.resource) {
            resource.with_run(task.run, &mut self.world, act);
        }
    }

    /// Does something to a resource, if `task` is a look at what it owns and not a run's.
    fn with_look(&mut self, task: TaskId, act: impl FnOnce(&mut Resource, &mut World)) {
        if let Some(resource) =
            self.resources.get_mut(&task.resource).filter(|_| task.run == RunNumber::NONE)
        {
            self.world.pending.insert(task.resource);
            act(resource, &mut self.world);
        }
    }

    /// Reconciles every resource that something has happened to. Dependencies go first, so that
    /// no resource acts on a Ready that is about to be withdrawn.
    fn settle(&mut self) {
        let mut stack = Vec::new();
        while let Some(uid) = stack.pop().or_else(|| self.world.pending.pop_first()) {
            let Some(resource) = self.resources.get(&uid) else {
                continue;
            };
            if let Some(first) = self.pending_dependency(resource.current()) {
                self.world.pending.remove(&first);
                stack.extend([uid, first]);
                continue;
            }
            self.reconcile(uid);
        }
    }

    fn reconcile(&mut self, uid: Uid) {
        let resource = &self.resources[&uid];
        let mut around = self.surroundings(resource.current());
        around.dependants = self.awaited_dependants(resource);
        let Some(resource) = self.resources.get_mut(&uid) else {
            return;
        };
        resource.reconcile(&around, &mut self.world);
        self.world.touched.insert(uid);
        let is_removable = resource.is_removable();
        if self.world.news.remove(&uid) {
            self.world.pending.extend(self.links.dependants(&resource.name()));
            if resource.deleting().is_some() {
                self.stir_dependencies(uid);
            }
        }
        if is_removable {
            self.remove(uid);
        }
    }

    fn remove(&mut self, uid: Uid) {
        self.stir_dependencies(uid);
        let Some(mut resource) = self.resources.remove(&uid) else {
            return;
        };
        resource.release(&mut self.world);
        self.names.remove(&resource.name());
        self.links.unlink(uid, resource.current());
        self.world.unplaced.remove(&uid);
        self.world.pending.extend(self.links.dependants(&resource.name()));
        self.counters.revision += 1;
        let (metadata, revision) = (resource.metadata().clone(), self.counters.revision);
        self.batch.removed.push(Removal { uid, metadata, revision });
        self.batch.retired.extend(resource.last_run().map(|table| (uid, table.clone())));
        self.batch.changes.push(Change::DeleteResource(uid));
        self.save_globals();
    }

    fn globals_record(&self) -> Record {
        Record::new(
            Key::Globals,
            &Globals { counters: self.counters, restored: self.world.restored },
            false,
        )
    }

    fn save_globals(&mut self) {
        self.batch.changes.push(Change::Put(self.globals_record()));
    }

    /// The resource of that name.
    pub fn resource(&self, name: &Name) -> Result<&Resource, Refusal> {
        let found = self.names.get(name).and_then(|uid| self.by_uid(*uid));
        found.ok_or_else(|| {
            Refusal::NotFound(format!(
                "there is no resource `{}` in namespace `{}`",
                name.name, name.namespace
            ))
        })
    }

    /// The resource of that uid.
    pub fn by_uid(&self, uid: Uid) -> Option<&Resource> {
        self.resources.get(&uid).map(|resource| &**resource)
    }

    /// The resources from a name on, by namespace and name.
    pub fn resources(&self, from: Bound<&Name>) -> impl Iterator<Item = &Resource> + use<'_> {
        self.names.range((from, Bound::Unbounded)).filter_map(|(_, uid)| self.by_uid(*uid))
    }

    /// Rises with each change of any resource, across restarts too.
    pub fn revision(&self) -> u64 {
        self.counters.revision
    }

    /// The revision up to which alerts have been delivered; `None` if none are sent.
    pub fn alerted(&self) -> Option<u64> {
        self.counters.alerted
    }

    /// Has that revision stored with the next decisions.
    pub fn set_alerted(&mut self, revision: Option<u64>) {
        if mem::replace(&mut self.counters.alerted, revision) != revision {
            self.save_globals();
        }
    }

    /// How many tasks wait for a runner, by the labels that they ask for. A selector may repeat.
    pub fn queue_depths(&self) -> impl Iterator<Item = (&Labels, usize)> {
        self.world.queue.depths()
    }

    /// The runners whose lease has not ended.
    pub fn runners(&self) -> impl Iterator<Item = RunnerStatus<'_>> {
        self.world.runners.statuses()
    }

    /// The archives that must be kept. This visits every resource.
    pub fn blobs_in_use(&self) -> BTreeSet<Digest> {
        let of_resources = self.resources.values().flat_map(|resource| resource.blobs());
        of_resources.chain(self.world.blueprints.blobs()).cloned().collect()
    }
}
