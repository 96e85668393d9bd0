//! The runners, and what each has been given.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    mem,
};

use windlass_spec::{GitSource, Labels, PREVIEW_CAPABILITY, SOURCES_CAPABILITY};

use crate::model::{AttemptId, JobId, JobRequest, JobWork, Need, Profile, RunnerId, Time, Uid};

/// They take no slot, so that none waits behind a run.
const PREVIEWS_AT_ONCE: usize = 4;

/// A runner, as users see it.
#[derive(Clone, Copy, Debug)]
pub struct RunnerStatus<'a> {
    /// Its identity.
    pub id: &'a RunnerId,
    /// What it has announced.
    pub profile: &'a Profile,
    /// The attempts that it has.
    pub busy: usize,
    /// The health checks that it tries, and any git refs that it is resolving.
    pub checks: usize,
    /// It has a stream open.
    pub connected: bool,
    /// Why it takes no work, if it takes none.
    pub paused: Option<&'a str>,
    /// When it was last heard, or the scheduler started.
    pub last_seen: Time,
}

/// A runner whose lease has not ended.
pub(crate) struct Runner {
    pub profile: Profile,
    pub connected: bool,
    pub paused: Option<String>,
    pub last_seen: Time,
    pub jobs: BTreeSet<JobId>,
    /// Its entry in [`Runners::free`].
    rank: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Runners {
    leased: BTreeMap<RunnerId, Runner>,
    /// The attempts whose end is not known. They outlast their runner's lease, as it may return.
    attempts: BTreeMap<RunnerId, BTreeSet<AttemptId>>,
    /// Those that can take one more attempt, by their load. Right after [`Self::rank`].
    free: BTreeSet<(u64, RunnerId)>,
    /// Those whose load may have changed since.
    unranked: BTreeSet<RunnerId>,
}

impl Runner {
    pub fn new(profile: Profile, now: Time) -> Self {
        let (jobs, rank) = Default::default();
        Self { profile, connected: false, paused: None, last_seen: now, jobs, rank }
    }

    pub fn has_labels(&self, selector: &Labels) -> bool {
        selector.iter().all(|(key, value)| self.profile.labels.get(key) == Some(value))
    }

    fn takes_work(&self) -> bool {
        self.connected && self.paused.is_none()
    }
}

impl Runners {
    pub fn get(&self, id: &RunnerId) -> Option<&Runner> {
        self.leased.get(id)
    }

    pub fn get_mut(&mut self, id: &RunnerId) -> Option<&mut Runner> {
        self.unranked.insert(id.clone());
        self.leased.get_mut(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&RunnerId, &Runner)> {
        self.leased.iter()
    }

    pub fn insert(&mut self, id: RunnerId, runner: Runner) -> Option<Runner> {
        let known = self.remove(&id);
        self.unranked.insert(id.clone());
        self.leased.insert(id, runner);
        known
    }

    pub fn remove(&mut self, id: &RunnerId) -> Option<Runner> {
        let runner = self.leased.remove(id)?;
        if let Some(load) = runner.rank {
            self.free.remove(&(load, id.clone()));
        }
        Some(runner)
    }

    pub fn hold(&mut self, id: &RunnerId, attempt: AttemptId) {
        self.unranked.insert(id.clone());
        self.attempts.entry(id.clone()).or_default().insert(attempt);
    }

    pub fn release(&mut self, id: &RunnerId, attempt: AttemptId) {
        self.unranked.insert(id.clone());
        if self.attempts.get_mut(id).is_some_and(|held| held.remove(&attempt) && held.is_empty()) {
            self.attempts.remove(id);
        }
    }

    pub fn attempts_of(&self, id: &RunnerId) -> BTreeSet<AttemptId> {
        self.attempts.get(id).cloned().unwrap_or_default()
    }

    pub fn holds(&self, id: &RunnerId, attempt: AttemptId) -> bool {
        self.attempts.get(id).is_some_and(|held| held.contains(&attempt))
    }

    /// The attempts of all runners that use a token of this name.
    pub fn attempts_of_token<'a>(&'a self, token: &'a str) -> impl Iterator<Item = AttemptId> + 'a {
        let from = self.attempts.range(RunnerId::new(token, "")..);
        from.take_while(move |(id, _)| id.token() == token).flat_map(|(_, held)| held).copied()
    }

    pub fn all_attempts(&self) -> impl Iterator<Item = AttemptId> {
        self.attempts.values().flatten().copied()
    }

    /// Brings the order of the free runners up to date.
    pub fn rank(&mut self) {
        while let Some(id) = self.unranked.pop_first() {
            let load = self.load(&id);
            let Some(runner) = self.leased.get_mut(&id).filter(|it| it.rank != load) else {
                continue;
            };
            if let Some(old) = mem::replace(&mut runner.rank, load) {
                self.free.remove(&(old, id.clone()));
            }
            self.free.extend(load.map(|load| (load, id)));
        }
    }

    /// Those of `matching` that can take one more attempt, the least loaded first.
    pub fn free<'a>(
        &'a self,
        matching: &'a BTreeSet<RunnerId>,
    ) -> impl Iterator<Item = (&'a RunnerId, &'a Runner)> {
        // Where many match, the first free ones soon have one. Where few do, they are sorted.
        let (mut few, mut many) = (Vec::new(), None);
        if matching.len().pow(2) < self.free.len() {
            few.extend(matching.iter().filter_map(|id| Some((self.get(id)?.rank?, id))));
            few.sort();
        } else {
            many = Some(self.free.iter().map(|(_, id)| id).filter(|id| matching.contains(*id)));
        }
        let ids = few.into_iter().map(|(_, id)| id).chain(many.into_iter().flatten());
        ids.filter_map(|id| Some((id, self.get(id)?)))
    }

    /// The share of a runner's slots that are taken, in millionths, if it can take one more.
    fn load(&self, id: &RunnerId) -> Option<u64> {
        let slots = u64::from(self.get(id).filter(|runner| runner.takes_work())?.profile.slots);
        let busy = self.busy(id) as u64;
        (busy < slots).then(|| busy * 1_000_000 / slots)
    }

    pub fn busy(&self, id: &RunnerId) -> usize {
        self.attempts.get(id).map_or(0, BTreeSet::len)
    }

    /// Whether a runner would take a preview, once it has room.
    pub fn could_take(&self, need: &Need, namespace: &str) -> bool {
        self.iter().any(|(_, it)| {
            it.takes_work() && need.is_met_by(it) && it.profile.namespaces.covers(namespace)
        })
    }

    /// The matching runner that has the fewest jobs.
    pub fn for_job(&self, job: &JobRequest) -> Option<RunnerId> {
        let able = |runner: &Runner| match (&job.work, &runner.profile) {
            (JobWork::Check { capabilities, .. }, it) => capabilities.is_subset(&it.capabilities),
            (JobWork::Fetch { order, .. }, it) => {
                // An older runner would ignore either, and give other files than are meant.
                let is_plain = !order.keeps_secrets && order.merge.is_none();
                let GitSource { registry, semver, submodules, .. } = &order.git;
                let is_newer = registry.is_some() || semver.is_some() || *submodules == Some(false);
                (it.git || registry.is_some())
                    && (is_plain || it.capabilities.contains(PREVIEW_CAPABILITY))
                    && (!is_newer || it.capabilities.contains(SOURCES_CAPABILITY))
            }
            (JobWork::Preview(need, _), _) => {
                let previews = runner.jobs.iter().take_while(|job| job.resource == Uid::NONE);
                need.is_met_by(runner) && previews.count() < PREVIEWS_AT_ONCE
            }
        };
        let fit = |runner: &Runner| {
            runner.takes_work()
                && runner.has_labels(&job.selector)
                && runner.profile.namespaces.covers(&job.namespace)
                && able(runner)
        };
        let matching = self.iter().filter(|(_, runner)| fit(runner));
        let JobWork::Fetch { order, failures } = &job.work else {
            return matching.min_by_key(|(_, runner)| runner.jobs.len()).map(|(id, _)| id.clone());
        };
        // One runner gets all of a repository, so that each commit is downloaded once. After a failure
        // the next one does, as that runner may have no way to the host.
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let mut ranked: Vec<_> = matching.map(|(id, _)| id).collect();
        ranked.sort_by_cached_key(|id| hasher.hash_one((&order.git.url, &id.0)));
        Some(ranked[failures.checked_rem(ranked.len())?].clone())
    }

    pub fn add_job(&mut self, id: &RunnerId, job: JobId) {
        if let Some(runner) = self.get_mut(id) {
            runner.jobs.insert(job);
        }
    }

    pub fn remove_job(&mut self, id: &RunnerId, job: JobId) {
        if let Some(runner) = self.get_mut(id) {
            runner.jobs.remove(&job);
        }
    }

    pub fn statuses(&self) -> impl Iterator<Item = RunnerStatus<'_>> {
        self.iter().map(|(id, runner)| RunnerStatus {
            id,
            profile: &runner.profile,
            busy: self.busy(id),
            checks: runner.jobs.len(),
            connected: runner.connected,
            paused: runner.paused.as_deref(),
            last_seen: runner.last_seen,
        })
    }
}
