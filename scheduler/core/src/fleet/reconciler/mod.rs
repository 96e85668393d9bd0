//! The one way to change what the fleet knows. It keeps the indexes in step with each change, and
//! reconciles the resources that the change concerns.

mod background;
pub(super) mod family;
mod order;
mod revise;
mod settle;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::Bound,
};

use windlass_spec::Metadata;

use self::background::Background;
pub(super) use self::settle::settle;
use super::{
    Settings, audit::Audit, deferred::Deferred, freezes::Freezes, registry::Registry,
    unreadable::advice,
};
use crate::{
    dispatch::Dispatcher,
    health::CheckReport,
    model::{
        AuditEvent, Blueprint, BlueprintId, Blueprints, Change, Counters, Damaged, Directive,
        Effect, Env, Globals, Key, Name, Outbox, Readiness, Record, Refusal, Secret,
        SourceComparison, TaskId, Uid, first_spelling,
    },
    planner::{ExternalInputs, likeness},
    requests::Compared,
    resource::{
        PartRecords, Resource, Staged, packed, reconcile, reports, runs, stand_in::stand_in,
    },
    revision::Spec,
    run::{Run, Scope},
    source::Resolution,
    stored::{
        Decisions, Removal, Rename, blueprint_record, globals_record, salvage_identity,
        secret_record,
    },
};

pub(super) struct Reconciler {
    pub dispatcher: Dispatcher,
    pub audit_log: Audit,
    pub counters: Counters,
    /// Empty between calls on resources.
    pub outbox: Outbox,
    /// The decisions so far, but for those that resources and the dispatcher still hold.
    pub batch: Decisions,
    registry: Registry,
    /// The resources to reconcile.
    pending: BTreeSet<Uid>,
    background: Background,
    deferred: Deferred,
    /// The resources whose dependants follow them, once they have been reconciled.
    waking: BTreeSet<Uid>,
    /// The resources that may have something to flush.
    touched: BTreeSet<Uid>,
    /// The comparisons that have been asked for, and not answered.
    comparing: BTreeSet<(Uid, SourceComparison)>,
    /// The resources that name a Secret which is missing, by its name with `-` for each `_`.
    awaiting_secrets: BTreeMap<Name, BTreeSet<Uid>>,
}

impl Reconciler {
    /// `registry` has no resources yet.
    pub fn new(
        registry: Registry,
        dispatcher: Dispatcher,
        audit_log: Audit,
        counters: Counters,
        settings: Settings,
    ) -> Self {
        Self {
            dispatcher,
            audit_log,
            counters,
            outbox: Outbox::new(settings.seed),
            batch: Default::default(),
            registry,
            pending: Default::default(),
            background: Background::new(settings.unpacked),
            deferred: Default::default(),
            waking: Default::default(),
            touched: Default::default(),
            comparing: Default::default(),
            awaiting_secrets: Default::default(),
        }
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    pub fn env(&self) -> Env<'_> {
        self.dispatcher.env(&self.registry.secrets)
    }

    /// See [`Registry::external_inputs`].
    pub fn external_inputs(&self, uid: Uid, metadata: &Metadata, spec: &Spec) -> ExternalInputs {
        self.registry.external_inputs(uid, metadata, spec, self.dispatcher.calendar())
    }

    /// Adds to the audit log.
    pub fn audit(&mut self, requester: &str, event: AuditEvent) {
        self.audit_log.add(self.dispatcher.calendar(), requester, event, &mut self.batch.changes);
    }

    pub fn save_globals(&mut self) {
        let globals = Globals { counters: self.counters, restored: self.dispatcher.is_restored() };
        self.batch.changes.push(Change::Put(globals_record(&globals)));
    }

    /// Has a resource reconciled.
    pub fn wake(&mut self, uid: Uid) {
        self.pending.insert(uid);
    }

    /// Has very many resources reconciled, without unpacking them all at once.
    pub fn wake_all(
        &mut self,
        from: Name,
        is_within: impl Fn(&Metadata) -> bool,
        is_meant: impl Fn(&Metadata) -> bool,
    ) {
        let within = self
            .registry
            .index
            .starting(Bound::Included(&from))
            .take_while(|it| is_within(it.metadata()));
        for it in within.filter(|it| is_meant(it.metadata())) {
            match it.is_packed() {
                true => self.background.wake_later(it.uid()),
                false => _ = self.pending.insert(it.uid()),
            }
        }
    }

    /// Has the next few of the packed resources reconciled that wait for that.
    pub fn wake_unhurried(&mut self) {
        self.background.wake_some(self.dispatcher.now(), &mut self.pending);
    }

    /// See [`super::Fleet::hurry`].
    pub fn hurry(&mut self) {
        self.background.hurry();
    }

    /// Whether there is work for a batch that has no events.
    pub fn has_spare_work(&self) -> bool {
        self.background.has_work(&self.registry.index.resources)
    }

    /// Has those reconciled whose jobs have found no runner.
    pub fn wake_unplaced(&mut self) {
        self.pending.append(&mut self.dispatcher.take_unplaced());
    }

    /// Calls on a resource, unless it is gone or set aside, and then does what it has asked for.
    pub fn with_resource<T>(
        &mut self,
        uid: Uid,
        act: impl FnOnce(&mut Resource, &Env, &mut Outbox) -> T,
    ) -> Option<T> {
        if self.registry.is_set_aside(uid) {
            return None;
        }
        let env = self.dispatcher.env(&self.registry.secrets);
        let result = act(self.registry.index.get_mut(uid)?, &env, &mut self.outbox);
        self.empty_outbox();
        Some(result)
    }

    /// Calls on a resource and has it reconciled. False if it is gone.
    pub fn with_woken(
        &mut self,
        uid: Uid,
        act: impl FnOnce(&mut Resource, &Env, &mut Outbox),
    ) -> bool {
        let exists = self.with_resource(uid, act).is_some();
        self.pending.extend(exists.then_some(uid));
        exists
    }

    pub fn with_run(&mut self, task: TaskId, act: impl FnOnce(&mut Run, &mut Scope)) {
        self.with_resource(task.resource, |resource, env, out| {
            runs::with_run(resource, task.run, env, out, act)
        });
    }

    /// Calls on the resource that a command names, and has it reconciled. One that is set aside refuses.
    pub fn on<T>(
        &mut self,
        name: &Name,
        act: impl FnOnce(&mut Resource, &Env, &mut Outbox) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let uid = self.registry.index.require(name)?.uid();
        self.registry.check_readable(name)?;
        self.pending.insert(uid);
        self.with_resource(uid, act).expect("it was just found")
    }

    /// Takes the report of a check: now, or for a resource with very many, together with others.
    pub fn take_check(&mut self, report: CheckReport) {
        let uid = report.job.resource;
        let size = self.registry.index.get(uid).map_or(0, |it| it.view().health.count());
        match self.deferred.defer(uid, size, &mut self.dispatcher).filter(|_| size > 0) {
            Some(held) => held.push(report),
            None => self.take_checks(uid, &[report]),
        }
    }

    pub fn take_deferred(&mut self, uid: Uid) {
        let reports = self.deferred.take(uid);
        self.take_checks(uid, &reports);
    }

    fn take_checks(&mut self, uid: Uid, reports: &[CheckReport]) {
        if !self.with_woken(uid, |it, _, out| reports::report_checks(it, reports, out)) {
            reports
                .iter()
                .for_each(|it| self.dispatcher.send(&it.runner, Effect::StopCheck(it.job)));
        }
    }

    pub fn take_comparison(&mut self, uid: Uid, sources: SourceComparison, is_fix: bool) {
        self.comparing.remove(&(uid, sources.clone()));
        self.with_woken(uid, |it, _, _| it.note_comparison(Compared { sources, is_fix }));
    }

    /// Adds a new resource.
    pub fn insert(&mut self, resource: Box<Resource>) {
        self.waking.insert(resource.uid());
        self.pending.insert(resource.uid());
        self.registry.handovers.update(&resource, &mut self.pending);
        self.registry.index.insert(resource);
    }

    /// Adds one that has been loaded from `records`.
    pub fn take_up<'a>(&mut self, resource: Resource, records: impl Iterator<Item = &'a Record>) {
        self.counters.revision = self.counters.revision.max(resource.revision());
        self.registry.handovers.update(&resource, &mut self.pending);
        self.registry.families.update(&resource);
        for (_, item) in resource.view().inventory.iter() {
            let keys = likeness::keys(resource.view(), item);
            self.registry.identities.set(resource.uid(), item.record.order, keys);
        }
        // Nothing is in the way at such a one, which is all that its dependants would learn by its reconciling.
        let (uid, can_wait) = (
            resource.uid(),
            resource.status().readiness == Readiness::Ready
                && resource.current().resolved.depends_on.is_empty(),
        );
        let is_packed = can_wait
            && packed::is_at_rest(&resource)
            && self.background.is_full(&self.registry.index.resources);
        self.registry.index.insert(Box::new(resource));
        if is_packed {
            self.registry.index.resources.pack_loaded(uid, records, &self.registry.blueprints);
            self.background.wake_later(uid);
        } else {
            self.pending.insert(uid);
        }
        self.empty_outbox();
    }

    /// Puts a stand-in where a resource should be. Its revision is new, so that watches and alerts
    /// tell of it.
    pub fn set_aside(&mut self, uid: Uid, records: (&Record, &PartRecords), damage: Damaged) {
        self.counters.revision += 1;
        let (revision, now) = (self.counters.revision, self.dispatcher.calendar());
        let stand_in = stand_in(uid, revision, records, advice(&damage), now);
        self.registry.handovers.update(&stand_in, &mut self.pending);
        self.registry.index.insert(Box::new(stand_in));
        for (order, identity) in records.1.items.iter().filter_map(salvage_identity) {
            self.registry.identities.set(uid, order, identity.keys().collect());
        }
        self.registry.unreadable.resources.insert(uid, damage);
        self.save_globals();
    }

    /// Commits an apply or a revision to a resource that is stored.
    pub fn commit(&mut self, uid: Uid, staged: Staged) {
        let Some(resource) = self.registry.index.get(uid) else { return };
        // One that is being deleted may be waiting for this one to let go of it.
        self.pending.extend(self.registry.index.dependencies(resource.current()).chain([uid]));
        self.pending.extend(self.registry.index.links().takers(resource));

        self.registry.index.update(uid, staged);
        self.update_handovers(uid);
        if let Some(resource) = self.registry.index.get(uid) {
            self.pending.extend(self.registry.index.links().takers(resource));
        }
    }

    /// Tells those outside that a resource is about to leave its name for `to`, if that is another.
    pub fn note_rename(&mut self, uid: Uid, to: &Name) {
        let Some(old) = self.registry.index.get(uid).filter(|it| it.name() != *to) else {
            return;
        };
        self.counters.revision += 1;
        let from =
            Removal { uid, metadata: old.metadata().clone(), revision: self.counters.revision };
        self.pending.extend(self.registry.index.links().dependants(&old.name()));
        self.waking.insert(uid);
        let conflict = self.registry.conflicts.remove(&old.name());
        self.registry.conflicts.extend(conflict.map(|conflict| (to.clone(), conflict)));
        self.batch.renamed.push(Rename { from, to: to.clone() });
    }

    pub fn remove(&mut self, uid: Uid) {
        self.with_resource(uid, |resource, _, out| reconcile::release(resource, out));
        let Some(resource) = self.registry.index.remove(uid) else {
            return;
        };
        self.dispatcher.forget_unplaced(uid);
        self.registry.unreadable.resources.remove(&uid);
        self.registry.handovers.leave(uid, &mut self.pending);
        self.registry.identities.remove(uid);
        family::leave(self, &resource);
        self.pending.extend(self.registry.index.dependencies(resource.current()));
        self.pending.extend(self.registry.index.links().dependants(&resource.name()));
        self.pending.extend(self.registry.index.links().takers(&resource));
        self.counters.revision += 1;
        let (metadata, revision) = (resource.metadata().clone(), self.counters.revision);
        self.batch.removed.push(Removal { uid, metadata, revision });
        self.batch.retired.extend(resource.last_run().map(|table| (uid, table.clone())));
        self.batch.changes.push(Change::DeleteResource(uid));
        self.save_globals();
    }

    /// Takes in what a change to a resource means to the others of its handovers.
    pub fn update_handovers(&mut self, uid: Uid) {
        if let Some(resource) = self.registry.index.get(uid) {
            self.registry.handovers.update(resource, &mut self.pending);
        }
    }

    pub fn put_secret(&mut self, name: Name, secret: Secret) {
        self.counters.revision = self.counters.revision.max(secret.version);
        self.batch.changes.push(Change::Put(secret_record(&secret)));
        self.pending.extend(self.registry.index.links().secret_watchers(&name));
        let spelled = Name::new(&name.namespace, &first_spelling(&name.name));
        self.pending.extend(self.awaiting_secrets.remove(&spelled).into_iter().flatten());
        self.registry.secrets.insert(name, secret);
    }

    pub fn remove_secret(&mut self, name: Name) {
        self.registry.secrets.remove(&name);
        self.batch.changes.push(Change::Delete(Key::Secret(name)));
    }

    pub fn put_blueprint(&mut self, id: BlueprintId, blueprint: Blueprint) {
        self.batch.changes.push(Change::Put(blueprint_record(&blueprint)));
        self.registry.blueprints.insert(id, blueprint);
    }

    pub fn remove_blueprint(&mut self, id: &BlueprintId) {
        self.registry.blueprints.remove(id);
        self.batch.changes.push(Change::Delete(id.key()));
    }

    /// With the changes to store. The caller wakes the resources that a freeze holds.
    pub fn freezes_mut(&mut self) -> (&mut Freezes, &mut Vec<Change>) {
        (&mut self.registry.freezes, &mut self.batch.changes)
    }

    /// See [`super::refs::Refs::note`].
    pub fn note_ref(&mut self, spec: &Spec, commit: String) -> bool {
        self.registry.index.refs_mut().note(spec, Resolution { commit, at: self.dispatcher.now() })
    }

    pub fn set_conflict(&mut self, name: &Name, conflict: Option<String>) {
        if self.registry.conflicts.get(name) != conflict.as_ref() {
            self.registry.conflicts.remove(name);
            self.registry.conflicts.extend(conflict.map(|it| (name.clone(), it)));
            self.pending.extend(self.registry.index.named(name).map(Resource::uid));
        }
    }

    /// Hands over all that has been decided.
    pub fn flush(&mut self) -> Decisions {
        let Registry { index, blueprints, unreadable, .. } = &mut self.registry;
        let mut decisions = mem::take(&mut self.batch);
        let is_busy = |uid| self.touched.contains(&uid) || unreadable.resources.contains_key(&uid);
        let most = self.background.end_batch(&index.resources, self.touched.len());
        index.resources.pack_idle(most, blueprints, is_busy);
        for uid in mem::take(&mut self.touched) {
            index.resources.flush(uid, &mut self.counters.revision, &mut decisions);
        }
        decisions.revision = self.counters.revision;
        decisions.effects = self.dispatcher.take_effects();
        decisions
    }

    /// Lends what a resource is loaded with.
    pub fn lend<T>(&mut self, load: impl FnOnce(&Blueprints, &Env, &mut Outbox) -> T) -> T {
        let Registry { blueprints, secrets, .. } = &self.registry;
        load(blueprints, &self.dispatcher.env(secrets), &mut self.outbox)
    }

    fn empty_outbox(&mut self) {
        let Self {
            registry: Registry { index, groups, identities, .. },
            dispatcher,
            outbox,
            pending,
            ..
        } = self;
        while let Some(directive) = outbox.pop() {
            match directive {
                Directive::Send(runner, effect) => dispatcher.send(&runner, effect),
                Directive::Enqueue(entry) => dispatcher.enqueue(entry),
                Directive::Dequeue(entry) => dispatcher.dequeue(&entry),
                Directive::Hold(runner, attempt) => dispatcher.hold(&runner, attempt),
                Directive::Release(runner, attempt) => dispatcher.release(&runner, attempt),
                Directive::StartJob(request) => {
                    let (uid, role) = (request.resource, request.work.role());
                    let placement = dispatcher.start_job(*request, || outbox.nonce());
                    if let Some((resource, role)) = index.get_mut(uid).zip(role) {
                        reports::place_job(resource, role, placement);
                    }
                }
                Directive::ResumeJob(runner, job) => dispatcher.resume_job(&runner, job),
                Directive::EndJob(runner, job) => dispatcher.end_job(&runner, job),
                Directive::SetTimer(at, timer) => dispatcher.timers().set(at, timer),
                Directive::ClearTimer(at, timer) => dispatcher.timers().clear(at, timer),
                Directive::MoveSlot { resource, from, to } => {
                    groups.shift(resource, from.as_ref(), to.as_ref(), pending)
                }
                Directive::JoinGroupQueue(uid, waiter) => groups.wait(&waiter, uid, pending),
                Directive::LeaveGroupQueue(uid, waiter) => groups.leave(&waiter, uid, pending),
                Directive::Reconcile(uid) => _ = pending.insert(uid),
                Directive::ReconcileSoon(uid, size) => {
                    if self.deferred.defer(uid, size, dispatcher).is_none() {
                        pending.insert(uid);
                    }
                    self.touched.insert(uid);
                }
                Directive::Flush(uid) => _ = self.touched.insert(uid),
                Directive::WakeDependants(uid) => _ = self.waking.insert(uid),
                Directive::Identify { resource, order, keys } => {
                    identities.set(resource, order, keys)
                }
                Directive::Compare(uid, sources) => {
                    if self.comparing.insert((uid, (*sources).clone())) {
                        self.batch.comparisons.push((uid, *sources));
                    }
                }
                Directive::Note(milestone) => self.batch.milestones.push(milestone),
            }
        }
    }
}
