//! What resources share: the time, Secrets, runners, the queue and the timers.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use windlass_spec::{Labels, Metadata};

use super::{Settings, blueprints::Blueprints, groups::Groups, queue::Queue, runners::Runners};
use crate::{Effect, JobId, Key, Milestone, Name, Profile, Record, RunnerId, TaskId, Time, Uid};

pub(crate) struct World {
    pub now: Time,
    pub lease: Duration,
    /// By this time every runner that is alive has been heard since the load.
    pub listening: Time,
    /// A backup has been restored, and no one has resumed yet.
    pub restored: bool,
    pub rng: fastrand::Rng,
    pub secrets: BTreeMap<Name, Secret>,
    /// See [`super::Fleet::set_conflict`]. It is not stored here.
    pub conflicts: BTreeMap<Name, String>,
    pub blueprints: Blueprints,
    pub runners: Runners,
    pub queue: Queue,
    pub groups: Groups,
    pub timers: BTreeSet<(Time, Timer)>,
    /// The resources to reconcile.
    pub pending: BTreeSet<Uid>,
    /// The resources that may have something to flush.
    pub touched: BTreeSet<Uid>,
    /// The resources whose dependants must look again.
    pub news: BTreeSet<Uid>,
    /// The resources that have a job for which there was no runner.
    pub unplaced: BTreeSet<Uid>,
    pub effects: Vec<(RunnerId, Effect)>,
    pub milestones: Vec<Milestone>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    /// A task's back-off, pause or wait to be moved ends.
    Task(TaskId),
    /// A `finally` task's time is over.
    Deadline(TaskId),
    /// A check's time is over, or a git ref is due.
    Resource(Uid),
    /// A runner's lease may have ended.
    Lease(RunnerId),
    /// The oldest receipt may be forgotten.
    Receipts,
}

#[derive(Clone)]
pub(crate) struct Secret {
    pub metadata: Metadata,
    pub data: BTreeMap<String, String>,
    /// Changes with `data`, and is never used again.
    pub version: u64,
}

impl Secret {
    pub fn record(&self) -> Record {
        Record::new(
            Key::Secret(Name::new(&self.metadata.namespace, &self.metadata.name)),
            self,
            true,
        )
    }
}

impl World {
    pub(super) fn new(settings: Settings, now: Time) -> Self {
        Self {
            now,
            lease: settings.lease,
            listening: now,
            restored: false,
            rng: fastrand::Rng::with_seed(settings.seed),
            secrets: BTreeMap::new(),
            conflicts: BTreeMap::new(),
            blueprints: Blueprints::default(),
            runners: Runners::default(),
            queue: Queue::default(),
            groups: Groups::default(),
            timers: BTreeSet::new(),
            pending: BTreeSet::new(),
            touched: BTreeSet::new(),
            news: BTreeSet::new(),
            unplaced: BTreeSet::new(),
            effects: Vec::new(),
            milestones: Vec::new(),
        }
    }

    pub(super) fn set_time(&mut self, now: Time) {
        self.now = self.now.max(now);
    }

    pub(super) fn due_timer(&mut self) -> Option<Timer> {
        self.timers.first().filter(|(at, _)| *at <= self.now)?;
        self.timers.pop_first().map(|(_, timer)| timer)
    }

    pub(super) fn next_dispatch(&mut self) -> Option<(TaskId, RunnerId)> {
        self.runners.rank();
        if self.restored { None } else { self.queue.next(&self.runners) }
    }

    /// Sends something to a runner that has a stream. One that has none is told what it needs
    /// when it says hello.
    pub fn send(&mut self, runner: &RunnerId, effect: Effect) {
        if self.runners.get(runner).is_some_and(|runner| runner.connected) {
            self.effects.push((runner.clone(), effect));
        }
    }

    /// Finds a runner for a check or a resolution. If there is none, the resource is reconciled
    /// again when one comes.
    pub fn place_job(
        &mut self,
        resource: Uid,
        namespace: &str,
        selector: &Labels,
        able: impl Fn(&Profile) -> bool,
    ) -> Option<(RunnerId, JobId)> {
        let able = |profile: &Profile| profile.namespaces.covers(namespace) && able(profile);
        let Some(runner) = self.runners.for_job(selector, able).filter(|_| !self.restored) else {
            self.unplaced.insert(resource);
            return None;
        };
        let job = JobId { resource, nonce: self.rng.u64(..) };
        self.runners.add_job(&runner, job);
        Some((runner, job))
    }
}
