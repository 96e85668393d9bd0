//! All resources and runners together.
//!
//! [`Fleet`] only hands each event to the module that takes it. Those modules read the `registry`, and
//! change it through the `reconciler`.

mod actions;
mod apply;
mod attempts;
mod audit;
mod audit_events;
mod catalog;
mod children;
mod commands;
mod commits;
mod deferred;
mod deletion;
mod doomed;
mod families;
mod freezes;
mod groups;
mod handovers;
mod index;
mod links;
mod load;
mod moves;
mod previews;
mod reach;
mod receipts;
mod reconciler;
mod refs;
mod registry;
mod reports;
mod resources;
mod rollbacks;
mod sharing;
mod stages;
mod tokens;
mod unreadable;

use std::{collections::BTreeSet, mem, ops::Bound, time::Duration};

use windlass_spec::Labels;

pub use self::{
    attempts::{Attempts, CurrentAttempt, RecordedAttempt},
    catalog::{Catalog, SecretOutline},
    resources::Outline,
};
use self::{
    receipts::Receipts,
    reconciler::{Reconciler, settle},
    registry::Registry,
    reports::OfRunner,
    tokens::Tokens,
};
use crate::{
    dispatch::RunnerStatus,
    model::{
        AttemptId, AuditEntry, AuditEvent, ChildrenCall, ChildrenReport, Command, Damaged, Digest,
        Freeze, LoadError, Name, PreviewId, PreviewRequest, Profile, Record, Refusal, Reply,
        Report, Requester, RunnerId, SourceComparison, StageStatus, Stored, Time, Timer, Token,
        Uid,
    },
    preview::Previews,
    resource::Resource,
    stored::Decisions,
};

/// What a fleet is started with.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How long a runner may be silent.
    pub lease: Duration,
    /// Seeds ids and jitter. It must differ at each load.
    pub seed: u64,
    /// How many of the resources that are at rest stay unpacked. While the fleet is busy, a few times as many do.
    pub unpacked: usize,
}

/// The scheduler's whole state, and the rules by which it changes.
pub struct Fleet {
    reconciler: Reconciler,
    previews: Previews,
    receipts: Receipts,
    tokens: Tokens,
}

impl Fleet {
    /// Reads a fleet from a store, which may be empty. Every runner gets a fresh lease.
    pub fn load<S: Stored>(
        store: &mut S,
        settings: Settings,
        now: Time,
    ) -> Result<Self, LoadError<S::Error>> {
        load::fleet(store, settings, now)
    }

    /// Takes one command. Its reply may be sent once the next decisions have been committed.
    pub fn command(&mut self, now: Time, command: Command) -> Result<Reply, Refusal> {
        self.catch_up(now);
        commands::take(&mut self.reconciler, &mut self.receipts, &mut self.tokens, command)
    }

    /// Takes one event of a runner's newest stream.
    pub fn report(&mut self, now: Time, id: &RunnerId, report: Report) {
        self.catch_up(now);
        self.runner(id).report(report);
    }

    /// Takes a call of an attempt that a runner with this `token` has. What the call may do comes from
    /// the stored task alone. Its answer may be sent once the next decisions have been committed.
    pub fn children(
        &mut self,
        now: Time,
        (token, id): (&str, AttemptId),
        call: ChildrenCall,
    ) -> Result<ChildrenReport, Refusal> {
        self.catch_up(now);
        let refused = || Refusal::Denied(format!("attempt {id} may not do that, or is over"));
        if !self.attempts().is_of_token(token, id) {
            return Err(refused());
        }
        let report = if id.task.resource == Uid::NONE {
            let (preview, name) = self.previews.of_attempt(id).ok_or_else(refused)?;
            previews::add_children(&self.reconciler, preview, &name, call)?
        } else {
            let attempt = self.attempts().current(id).ok_or_else(refused)?;
            let parent = children::acting_parent(&self.registry().index, id, &attempt);
            children::take(&mut self.reconciler, &parent.ok_or_else(refused)?, attempt.verb, call)?
        };
        report.ok_or_else(refused)
    }

    /// Begins a preview, whose events come with the decisions. It takes the rights of an apply.
    pub fn begin_preview(
        &mut self,
        now: Time,
        requester: &Requester,
        request: PreviewRequest,
    ) -> Result<PreviewId, Refusal> {
        self.catch_up(now);
        let preview = previews::draft(&self.reconciler, requester, request)?;
        let id = PreviewId(self.reconciler.outbox.nonce());
        self.previews.insert(id, preview);
        Ok(id)
    }

    /// Ends a preview that no one waits for any more.
    pub fn cancel_preview(&mut self, id: PreviewId) {
        self.previews.cancel(id, &mut self.reconciler.dispatcher);
    }

    /// Takes the answer to one of [`crate::Decisions::comparisons`].
    pub fn take_comparison(&mut self, uid: Uid, sources: SourceComparison, is_fix: bool) {
        self.reconciler.take_comparison(uid, sources, is_fix);
    }

    /// Says whether a resource's state, which is kept outside the fleet, awaits a person's choice.
    /// It is not Ready meanwhile. A fleet has to be told again after each load.
    pub fn set_conflict(&mut self, name: &Name, conflict: Option<String>) {
        self.reconciler.set_conflict(name, conflict);
    }

    /// Tells a fleet that it was loaded from a backup. The world has gone on since, so attempts
    /// that were under way are in doubt, and nothing is dispatched until someone resumes.
    pub fn restored(&mut self, now: Time) {
        load::restored(self, now);
    }

    /// Says by how many seconds the wall clock is ahead of the times that the fleet is given. Dates
    /// and the expiry of tokens follow that; leases and timers do not.
    pub fn set_clock_skew(&mut self, seconds: i64) {
        self.reconciler.dispatcher.set_skew(seconds);
    }

    /// Adds to the audit log, in the transaction of the next decisions.
    pub fn audit(&mut self, time: Time, requester: &str, event: AuditEvent) {
        self.reconciler.audit_log.add(time, requester, event, &mut self.reconciler.batch.changes);
    }

    /// Has that revision stored with the next decisions.
    pub fn set_alerted(&mut self, revision: Option<u64>) {
        if mem::replace(&mut self.reconciler.counters.alerted, revision) != revision {
            self.reconciler.save_globals();
        }
    }

    /// Says that a read waits for the next decisions, so that work which can wait is left to later ones.
    pub fn hurry(&mut self) {
        self.reconciler.hurry();
    }

    /// Ends a batch of events: fires the timers that are due, gives out tasks, and hands over all
    /// that has been decided.
    pub fn decide(&mut self, now: Time) -> Decisions {
        self.reconciler.dispatcher.set_time(now);
        self.reconciler.wake_unhurried();
        loop {
            settle(&mut self.reconciler);
            if let Some(timer) = self.reconciler.dispatcher.due_timer() {
                self.fire(timer);
            } else if let Some((task, runner)) = self.reconciler.dispatcher.next_dispatch() {
                self.runner(&runner).dispatch(task);
            } else {
                break;
            }
        }
        self.advance_previews();
        self.reconciler.flush()
    }

    /// When [`Self::decide`] must be called next, if nothing happens before.
    pub fn next_timer(&self) -> Option<Time> {
        let dispatcher = &self.reconciler.dispatcher;
        if self.reconciler.has_spare_work() {
            Some(dispatcher.now())
        } else {
            dispatcher.next_timer()
        }
    }

    /// The resource of that name.
    pub fn resource(&self, name: &Name) -> Result<&Resource, Refusal> {
        self.registry().index.require(name)
    }

    /// The resource of that uid.
    pub fn by_uid(&self, uid: Uid) -> Option<&Resource> {
        self.registry().index.get(uid)
    }

    /// The same, for one of very many.
    pub fn outline(&self, uid: Uid) -> Option<Outline<'_>> {
        self.registry().index.resources.outline(uid)
    }

    /// The same, by name.
    pub fn find(&self, name: &Name) -> Option<Outline<'_>> {
        self.registry().index.outline_named(name)
    }

    /// The resources from a name on, by namespace and name.
    pub fn outlines(&self, from: Bound<&Name>) -> impl Iterator<Item = Outline<'_>> + use<'_> {
        self.registry().index.starting(from)
    }

    /// The date, as of the latest event.
    pub fn calendar(&self) -> Time {
        self.reconciler.dispatcher.calendar()
    }

    /// Rises with each change of any resource, across restarts too.
    pub fn revision(&self) -> u64 {
        self.reconciler.counters.revision
    }

    /// The revision up to which alerts have been delivered; `None` if none are sent.
    pub fn alerted(&self) -> Option<u64> {
        self.reconciler.counters.alerted
    }

    /// How many tasks wait for a runner, by the labels that they ask for. A selector may repeat.
    pub fn queue_depths(&self) -> impl Iterator<Item = (&Labels, usize)> {
        self.reconciler.dispatcher.queue_depths()
    }

    /// The runners whose lease has not ended.
    pub fn runners(&self) -> impl Iterator<Item = RunnerStatus<'_>> {
        self.reconciler.dispatcher.runners().statuses()
    }

    /// Those whose lease has ended, with the date at which each was last heard.
    pub fn gone_runners(&self) -> impl Iterator<Item = (&RunnerId, &Profile, Time)> {
        self.reconciler.dispatcher.departures().iter()
    }

    /// The archives that must be kept. This visits every resource.
    pub fn blobs_in_use(&self) -> BTreeSet<Digest> {
        let of_resources = self.registry().index.resources.outlines().flat_map(Outline::blobs);
        of_resources.chain(self.registry().blueprints.blobs()).cloned().collect()
    }

    /// The stored tokens, with those that have ended lately.
    pub fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.tokens.iter()
    }

    /// The stored token whose secret has this digest.
    pub fn token(&self, digest: &Digest) -> Option<&Token> {
        self.tokens.get(digest)
    }

    /// The audit log's entries below a number, newest first.
    pub fn audit_log(&self, below: u64) -> impl Iterator<Item = (u64, &AuditEntry)> {
        self.reconciler.audit_log.below(below)
    }

    /// The other instance of a runner that its hello would displace, if that one has a stream or
    /// work, and so may well be alive.
    pub fn incumbent(&self, id: &RunnerId, newcomer: &Profile) -> Option<&Profile> {
        let runners = self.reconciler.dispatcher.runners();
        let runner = runners.get(id)?;
        let is_active = runner.connected || runners.busy(id) > 0;
        (is_active && runner.profile.instance != newcomer.instance).then_some(&runner.profile)
    }

    /// Whether a backup has been restored and no one has resumed, so that runners may tell of real
    /// work that the fleet does not know.
    pub fn is_restored(&self) -> bool {
        self.reconciler.dispatcher.is_restored()
    }

    /// The freezes that are in force at this time, oldest first.
    pub fn freezes(&self, calendar: Time) -> impl Iterator<Item = &Freeze> {
        self.registry().freezes.in_force(calendar)
    }

    /// What was left out at the load. While there is any, some archives may be in use unknown to
    /// [`Self::blobs_in_use`].
    pub fn unreadable(&self) -> impl Iterator<Item = &Damaged> {
        self.registry().unreadable.resources.values().chain(&self.registry().unreadable.others)
    }

    /// A resource's children, and theirs.
    pub fn descendants(&self, parent: Uid) -> impl Iterator<Item = &Resource> {
        self.registry().descendants(parent)
    }

    /// A resource as a stage, if it promotes from another or another from it.
    pub fn stage_of(&self, resource: &Resource) -> Option<StageStatus> {
        stages::stage_of(&self.registry().index, resource)
    }

    /// The attempts that runners have, and have had.
    pub fn attempts(&self) -> Attempts<'_> {
        let runners = self.reconciler.dispatcher.runners();
        Attempts { index: &self.registry().index, runners, previews: &self.previews }
    }

    /// The Secrets and Blueprints.
    pub fn catalog(&self) -> Catalog<'_> {
        Catalog(self.registry())
    }

    /// All that it holds in memory, as the records that a store has of it after
    /// [`Self::decide`], by key. Counters are left out, as the stored ones may lag.
    pub fn records(&self) -> Vec<Record> {
        load::records(self)
    }

    fn registry(&self) -> &Registry {
        self.reconciler.registry()
    }

    /// Reconciles all that earlier events have left pending, so that the next finds it done.
    fn catch_up(&mut self, now: Time) {
        self.reconciler.dispatcher.set_time(now);
        settle(&mut self.reconciler);
    }

    fn runner<'a>(&'a mut self, id: &'a RunnerId) -> OfRunner<'a> {
        OfRunner { id, reconciler: &mut self.reconciler, previews: &mut self.previews }
    }

    fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::Task(task) => {
                self.reconciler.with_run(task, |run, scope| run.task_mut(task.index, scope).wake())
            }
            Timer::Deadline(task) => self
                .reconciler
                .with_run(task, |run, scope| run.task_mut(task.index, scope).time_out()),
            Timer::Resource(uid) => self.reconciler.wake(uid),
            Timer::Deferred(uid) => self.reconciler.take_deferred(uid),
            Timer::Lease(runner) => {
                if self.reconciler.dispatcher.check_lease(&runner) {
                    self.runner(&runner).end_lease();
                }
            }
            Timer::Receipts => commands::expire_receipts(&mut self.reconciler, &mut self.receipts),
        }
    }

    fn advance_previews(&mut self) {
        let (Self { previews, reconciler, .. }, mut events) = (self, Vec::new());
        previews.advance(reconciler, &mut events);
        while previews.place(&mut reconciler.dispatcher, &mut reconciler.outbox, &mut events) {
            previews.advance(reconciler, &mut events);
        }
        reconciler.batch.previews.append(&mut events);
    }
}
