//! Who gets which work, and when: the queue, the runners, their leases and the timers.

mod departures;
mod matching;
mod queue;
mod runners;
mod timers;

use std::{collections::BTreeSet, mem, num::NonZeroU64, time::Duration};

use windlass_spec::{Labels, format_duration};

pub use self::runners::RunnerStatus;
use self::{departures::Departures, queue::Queue, runners::Runner};
pub(crate) use self::{runners::Runners, timers::Timers};
use crate::model::{
    AttemptId, CheckOrder, Effect, Env, JobId, JobRequest, JobWork, Need, Placement, Profile,
    QueueEntry, RunnerId, RunnerPool, Secrets, TaskId, Time, Timer, Uid,
};

/// It knows work only by its id and its needs, and never what it is for.
pub(crate) struct Dispatcher {
    now: Time,
    /// The seconds by which the wall clock is ahead of `now`.
    skew: i64,
    lease: Duration,
    /// By this time every runner that is alive has been heard since the load.
    listening: Time,
    /// A backup has been restored, and nothing is given out until someone resumes.
    restored: bool,
    runners: Runners,
    departures: Departures,
    queue: Queue,
    timers: Timers,
    /// The resources that have a job for which there was no runner.
    unplaced: BTreeSet<Uid>,
    effects: Vec<(RunnerId, Effect)>,
}

impl Dispatcher {
    pub fn new(lease: Duration, now: Time) -> Self {
        Self {
            now,
            skew: 0,
            lease,
            listening: now,
            restored: false,
            runners: Runners::default(),
            departures: Departures::default(),
            queue: Queue::default(),
            timers: Timers::default(),
            unplaced: BTreeSet::new(),
            effects: Vec::new(),
        }
    }

    pub fn env<'a>(&'a self, secrets: &'a Secrets) -> Env<'a> {
        let Self { now, lease, listening, restored, .. } = *self;
        Env { now, calendar: self.calendar(), lease, listening, restored, secrets, runners: self }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn calendar(&self) -> Time {
        self.now.shifted(self.skew)
    }

    pub fn set_skew(&mut self, seconds: i64) {
        self.skew = seconds;
    }

    /// Time never goes back.
    pub fn set_time(&mut self, now: Time) {
        self.now = self.now.max(now);
    }

    pub fn timers(&mut self) -> &mut Timers {
        &mut self.timers
    }

    pub fn next_timer(&self) -> Option<Time> {
        self.timers.next()
    }

    pub fn due_timer(&mut self) -> Option<Timer> {
        self.timers.pop_due(self.now)
    }

    pub fn is_restored(&self) -> bool {
        self.restored
    }

    pub fn hold_after_restore(&mut self) {
        self.restored = true;
    }

    pub fn resume_after_restore(&mut self) {
        (self.restored, self.listening) = (false, self.now + self.lease);
    }

    pub fn runners(&self) -> &Runners {
        &self.runners
    }

    pub fn departures(&self) -> &Departures {
        &self.departures
    }

    /// Forgets the runners that went longest ago, and says which they were.
    pub fn trim_departures(&mut self) -> Vec<RunnerId> {
        self.departures.trim(|id| self.runners.busy(id) > 0)
    }

    /// Gives a stored runner a fresh lease, unless it is gone.
    pub fn load_runner(&mut self, id: RunnerId, profile: Profile, gone_since: Option<Time>) {
        if let Some(last_seen) = gone_since {
            return self.departures.insert(id, profile, last_seen);
        }
        self.listening = self.now + self.lease;
        self.timers.set(self.listening, Timer::Lease(id.clone()));
        self.runners.insert(id, Runner::new(profile, self.now));
    }

    /// Takes a runner's hello, and says whether its profile is new.
    pub fn greet(&mut self, id: &RunnerId, profile: &Profile, paused: Option<String>) -> bool {
        let mut runner = Runner::new(profile.clone(), self.now);
        (runner.connected, runner.paused) = (true, paused);
        let known = self.runners.insert(id.clone(), runner);
        if known.is_none() {
            self.departures.remove(id);
            self.timers.set(self.now + self.lease, Timer::Lease(id.clone()));
        }
        known.is_none_or(|known| known.profile != *profile)
    }

    /// Renews the lease of a runner that has a stream, and says whether it has one.
    pub fn hear(&mut self, id: &RunnerId) -> bool {
        let runner = self.runners.get_mut(id).filter(|runner| runner.connected);
        runner.map(|runner| runner.last_seen = self.now).is_some()
    }

    /// Says whether the runner had a stream.
    pub fn disconnect(&mut self, id: &RunnerId) -> bool {
        self.runners.get_mut(id).is_some_and(|runner| mem::take(&mut runner.connected))
    }

    /// Gives the runner's profile if that has changed.
    pub fn set_capacity(
        &mut self,
        id: &RunnerId,
        slots: u32,
        paused: Option<String>,
    ) -> Option<&Profile> {
        let runner = self.runners.get_mut(id)?;
        runner.paused = paused;
        (mem::replace(&mut runner.profile.slots, slots) != slots).then_some(&runner.profile)
    }

    /// Gives the runner's new profile.
    pub fn set_tools(&mut self, id: &RunnerId, tools: Labels) -> Option<&Profile> {
        let profile = &mut self.runners.get_mut(id)?.profile;
        profile.tools = tools;
        Some(profile)
    }

    /// Whether a runner's lease is over, as its timer fires. The timer is not moved at each
    /// heartbeat, so it may find that the lease has been renewed, and is then set again.
    pub fn check_lease(&mut self, id: &RunnerId) -> bool {
        let Some(end) = self.runners.get(id).map(|runner| runner.last_seen + self.lease) else {
            return false;
        };
        if end > self.now {
            self.timers.set(end, Timer::Lease(id.clone()));
        }
        end <= self.now
    }

    /// Moves a runner to the departures, and gives the cause of its attempts' loss. It keeps those.
    pub fn end_lease(&mut self, id: &RunnerId) -> Option<String> {
        self.send(id, Effect::Detach);
        let Runner { profile, last_seen, .. } = self.runners.remove(id)?;
        let cause =
            format!("runner `{}` was silent for {}", profile.name, format_duration(self.lease));
        self.departures.insert(id.clone(), profile, last_seen.shifted(self.skew));
        Some(cause)
    }

    /// Sends something to a runner that has a stream. One that has none is told what it needs
    /// when it says hello.
    pub fn send(&mut self, runner: &RunnerId, effect: Effect) {
        if self.runners.get(runner).is_some_and(|runner| runner.connected) {
            self.effects.push((runner.clone(), effect));
        }
    }

    pub fn take_effects(&mut self) -> Vec<(RunnerId, Effect)> {
        mem::take(&mut self.effects)
    }

    pub fn enqueue(&mut self, entry: QueueEntry) {
        self.queue.add(entry, &self.runners);
    }

    pub fn dequeue(&mut self, entry: &QueueEntry) {
        self.queue.remove(entry);
    }

    pub fn queue_depths(&self) -> impl Iterator<Item = (&Labels, usize)> {
        self.queue.depths()
    }

    /// The task whose turn it is, and its runner. It stays queued until it is dequeued.
    pub fn next_dispatch(&mut self) -> Option<(TaskId, RunnerId)> {
        self.runners.rank();
        if self.restored { None } else { self.queue.next(&self.runners) }
    }

    /// Takes in a change of the runners, and gives the tasks that have gained their first match or
    /// lost their last.
    pub fn rematch(&mut self) -> Vec<TaskId> {
        self.queue.rematch(&self.runners)
    }

    pub fn hold(&mut self, runner: &RunnerId, attempt: AttemptId) {
        self.runners.hold(runner, attempt);
    }

    pub fn release(&mut self, runner: &RunnerId, attempt: AttemptId) {
        self.runners.release(runner, attempt);
    }

    /// Sends a job to a runner. If there is none, its resource is among the next unplaced.
    pub fn start_job(&mut self, request: JobRequest, nonce: impl FnOnce() -> u64) -> Placement {
        let Some(runner) = self.runners.for_job(&request).filter(|_| !self.restored) else {
            self.unplaced.insert(request.resource);
            return Placement::NoRunner(request.selector);
        };
        let job = JobId { resource: request.resource, nonce: nonce() };
        let effect = match request.work {
            JobWork::Check { spec, deferred, workspace, masked, continuous, .. } => {
                Effect::StartCheck(Box::new(CheckOrder {
                    job,
                    spec,
                    deferred,
                    workspace,
                    masked,
                    continuous,
                }))
            }
            JobWork::Fetch { order, .. } => Effect::ResolveSource { job, order },
            JobWork::Preview(_, mut assignment) => {
                assignment.id.nonce = job.nonce;
                Effect::Assign(assignment)
            }
        };
        self.runners.add_job(&runner, job);
        self.send(&runner, effect);
        Placement::On(runner, job)
    }

    pub fn resume_job(&mut self, runner: &RunnerId, job: JobId) {
        self.runners.add_job(runner, job);
    }

    pub fn end_job(&mut self, runner: &RunnerId, job: JobId) {
        self.runners.remove_job(runner, job);
    }

    /// Takes all its jobs from a runner: they end with its stream.
    pub fn take_jobs(&mut self, runner: &RunnerId) -> BTreeSet<JobId> {
        self.runners.get_mut(runner).map(|it| mem::take(&mut it.jobs)).unwrap_or_default()
    }

    /// The resources that should ask again, as a runner has come or takes more work.
    pub fn take_unplaced(&mut self) -> BTreeSet<Uid> {
        mem::take(&mut self.unplaced)
    }

    pub fn forget_unplaced(&mut self, resource: Uid) {
        self.unplaced.remove(&resource);
    }
}

impl RunnerPool for Dispatcher {
    fn unmet(&self, need: &Need, namespace: &str) -> Option<String> {
        let is_met = self.queue.is_met(need, namespace, &self.runners);
        (!is_met).then(|| need.describe(namespace, &self.runners))
    }

    fn instance(&self, runner: &RunnerId) -> Option<NonZeroU64> {
        self.runners.get(runner)?.profile.instance
    }
}
