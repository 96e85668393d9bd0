//! One resource: its parts, held together.
//!
//! Each part keeps its own state, and the planner decides. [`Resource`] says what may be read of the
//! whole. The modules here hand each command, report and step to the parts that it concerns.

pub(crate) mod commands;
mod membership;
pub(crate) mod packed;
pub(crate) mod reconcile;
pub(crate) mod reports;
pub(crate) mod runs;
mod staged;
pub(crate) mod stand_in;
pub(crate) mod storage;

use std::{collections::BTreeSet, sync::Arc};

use windlass_spec::{
    BlueprintRef, Concurrency, Drift, JsonMap, Lifecycle, Metadata, Operation, Release, Task,
};

use self::membership::Membership;
pub(crate) use self::{
    reconcile::{Pause, Reconciliation},
    staged::{Earlier, Staged},
    storage::PartRecords,
};
use crate::{
    drift::DriftScanner,
    health::{CheckStatus, Health},
    history::{History, RevisionRecord},
    inventory::{Inventory, ItemStatus},
    model::{
        CommitLog, Digest, Env, Generation, HandoverId, Name, ParentLink, Readiness, Refusal,
        RevisionRef, RunNumber, Snapshot, Status, Time, Tracked, Uid, shown,
    },
    planner::{ExternalInputs, Input, Obstacle, ResourceView, approvals},
    render::{OutputTable, Successes},
    requests::{Compared, Requests},
    revision::{Declaration, Spec, StoredSpec},
    run::{Run, RunTable},
    source::Source,
};

/// One thing that is kept in a declared state.
pub struct Resource {
    uid: Uid,
    /// The fleet's revision when its record was last written.
    revision: u64,
    /// The highest generation that is in the store.
    stored_generation: Generation,
    declaration: Tracked<Declaration>,
    requests: Requests,
    source: Source,
    history: History,
    inventory: Inventory,
    outputs: OutputTable,
    /// The tasks that have outputs and no item, as of the last flush. Its own record holds theirs.
    unowned_outputs: BTreeSet<String>,
    successes: Tracked<Successes>,
    drift: DriftScanner,
    health: Health,
    membership: Membership,
    status: Tracked<Status>,
    /// What it passes on to its dependants. It is worked out again after a load.
    obstacle: Option<Obstacle>,
    /// When its own timer fires.
    wake: Option<Time>,
}

impl Resource {
    /// A resource with no spec yet. It is whole once it has taken a [`Staged`] apply.
    pub(crate) fn blank(uid: Uid, metadata: &Metadata, now: Time) -> Self {
        Self {
            uid,
            revision: 0,
            stored_generation: Generation(0),
            declaration: Tracked::new(Declaration::new(metadata, now)),
            requests: Requests::default(),
            source: Source::default(),
            history: History::default(),
            inventory: Inventory::default(),
            outputs: OutputTable::default(),
            unowned_outputs: BTreeSet::new(),
            successes: Tracked::default(),
            drift: DriftScanner::default(),
            health: Health::default(),
            membership: Membership::default(),
            status: Tracked::default(),
            obstacle: None,
            wake: None,
        }
    }

    pub(crate) fn join_handover(&mut self, id: HandoverId) {
        self.declaration.edit().handover = Some(id);
    }

    pub(crate) fn set_parent(&mut self, link: Option<ParentLink>) {
        if self.declaration.parent.as_deref() != link.as_ref() {
            self.declaration.edit().parent = link.map(Box::new);
        }
    }

    /// Notes that someone has deleted a child which the item of this key declares.
    pub(crate) fn miss_child(&mut self, item: String, child: Name) {
        self.declaration.edit().missing_children.insert((item, child));
    }

    /// Forgets those children of the items that have been applied again, or are gone.
    pub(crate) fn forget_missing_children(&mut self, of_item: impl Fn(&str) -> bool) {
        if self.declaration.missing_children.iter().any(|(item, _)| of_item(item)) {
            self.declaration.edit().missing_children.retain(|(item, _)| !of_item(item));
        }
    }

    pub(crate) fn view(&self) -> ResourceView<'_> {
        self.view_with(self.current())
    }

    fn view_with<'a>(&'a self, spec: &'a Spec) -> ResourceView<'a> {
        ResourceView {
            spec,
            declaration: &self.declaration,
            requests: &self.requests,
            source: if spec.rollback().is_some() { Source::idle() } else { &self.source },
            followed: &self.source,
            successes: &self.successes,
            history: &self.history,
            inventory: &self.inventory,
            outputs: &self.outputs,
            drift: &self.drift,
            health: &self.health,
            slot: self.membership.slot(),
        }
    }

    /// What would run if nothing were rolled back.
    pub(crate) fn declared(&self) -> &Arc<Spec> {
        self.current().replaced().unwrap_or(self.current())
    }

    pub(crate) fn current(&self) -> &Arc<Spec> {
        self.history.spec(self.declaration.generation).expect("the current spec is always kept")
    }

    pub(crate) fn check_etag(&self, etag: Option<&str>) -> Result<(), Refusal> {
        match etag {
            Some(etag) if etag != self.etag() => Err(Refusal::Conflict(format!(
                "resource {} has changed since etag `{etag}` was read; read it again",
                self.name()
            ))),
            _ => Ok(()),
        }
    }

    /// The change that would lift an approval rule and waits for that: what it is, and its digest.
    pub fn rule_change(&self) -> Option<(String, Digest)> {
        approvals::open_rule_change(self.view())
    }

    pub(crate) fn note_comparison(&mut self, compared: Compared) {
        self.requests.set_compared(Some(compared));
    }

    pub(crate) fn set_notice(&mut self, notice: String) {
        self.requests.set_notice(notice);
    }

    pub(crate) fn is_stand_in(&self) -> bool {
        self.generation() == Generation(0)
    }

    pub(crate) fn input<'a>(&'a self, external: &'a ExternalInputs, env: &Env) -> Input<'a> {
        Input {
            resource: self.view(),
            external,
            now: env.now,
            calendar: env.calendar,
            restored: env.restored,
        }
    }

    /// Its uid.
    pub fn uid(&self) -> Uid {
        self.uid
    }

    /// Its name, labels and annotations.
    pub fn metadata(&self) -> &Metadata {
        &self.declaration.metadata
    }

    /// The generation of its spec.
    pub fn generation(&self) -> Generation {
        self.declaration.generation
    }

    /// Changes with its spec and metadata, and not with its status.
    pub fn etag(&self) -> String {
        format!("{}-{}", self.uid, self.declaration.edits)
    }

    /// The fleet's revision when anything of it but its tasks last changed.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// When it was first applied.
    pub fn created(&self) -> Time {
        self.declaration.created
    }

    /// When its deletion was asked for.
    pub fn deleting(&self) -> Option<Time> {
        self.declaration.deleting.map(|it| it.since)
    }

    /// Its spec, as it was applied.
    pub fn spec(&self) -> &StoredSpec {
        &self.declared().stored
    }

    /// One generation of its spec, if that is in memory.
    pub fn spec_at(&self, generation: Generation) -> Option<&StoredSpec> {
        Some(&self.history.spec(generation)?.stored)
    }

    /// The revisions that it keeps, oldest first.
    pub fn revisions(&self) -> Vec<RevisionRecord> {
        self.history.revisions()
    }

    /// The change that has yet to begin its run, if there is one.
    pub fn queued_revision(&self) -> Option<RevisionRecord> {
        let (spec, source) = (self.current(), self.source());
        let digest = |it: &Option<Snapshot>| it.as_ref().map(|it| it.digest.clone());
        let taken =
            if self.is_withheld() { self.history.baseline() } else { self.history.acknowledged() };
        let is_taken = taken.is_some_and(|it| {
            it.generation == spec.generation
                && (source.is_none() || digest(&it.source) == digest(&source))
        });
        // Nobody is known to be behind a new commit alone.
        let is_edit = taken.is_none_or(|it| it.generation != spec.generation);
        let author = if is_edit { self.declaration.author.as_str() } else { "" };
        (!is_taken && self.deleting().is_none())
            .then(|| RevisionRecord::queued(spec, source, author))
    }

    /// The specs that it may yet run.
    pub(crate) fn kept_specs(&self) -> impl Iterator<Item = &StoredSpec> {
        let in_use = self.history.specs().flat_map(|it| [&it.stored, &it.declared().stored]);
        in_use.chain(self.history.ledger.records().iter().map(|it| &it.spec))
    }

    /// The Blueprint that its spec names.
    pub fn blueprint(&self) -> Option<&BlueprintRef> {
        self.spec().blueprint.as_ref()
    }

    /// The Blueprint of its baseline.
    pub fn applied_blueprint(&self) -> Option<&BlueprintRef> {
        self.history.revision(self.history.baseline()?).spec.stored.blueprint.as_ref()
    }

    /// `spec.drift`, be it its own or its Blueprint's.
    pub fn drift_policy(&self) -> Drift {
        self.current().resolved.drift
    }

    /// Its `lifecycle`, its Blueprint's included.
    pub fn lifecycle(&self) -> &Lifecycle {
        &self.current().resolved.lifecycle
    }

    /// Its `concurrency`, its Blueprint's included.
    pub fn concurrency(&self) -> Option<&Concurrency> {
        self.current().resolved.concurrency.as_ref()
    }

    /// Its `dependsOn`, its Blueprint's included.
    pub fn depends_on(&self) -> &[String] {
        &self.current().resolved.depends_on
    }

    /// The names of its plans, its Blueprint's included.
    pub fn plans(&self) -> impl Iterator<Item = &String> {
        self.current().resolved.plans.keys()
    }

    /// Its windows, schedules and other rules of release, its Blueprint's included.
    pub fn release_rules(&self) -> &Release {
        &self.current().resolved.release
    }

    /// The tasks of its spec that own what they make, its Blueprint's included.
    pub fn owning_tasks(&self) -> impl Iterator<Item = &Task> {
        self.current().owned_tasks().map(|task| &**task)
    }

    /// The operation whose run has not ended yet.
    pub fn operation(&self) -> Option<&Operation> {
        self.requests.operation()
    }

    /// Its conditions.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Why the latest request started nothing; empty if there is nothing to say.
    pub fn notice(&self) -> &str {
        self.requests.notice()
    }

    /// The outputs of all its tasks, with sensitive ones masked.
    pub fn outputs(&self) -> JsonMap {
        shown(self.outputs.all())
    }

    /// What git says of the commit that its git ref was last found to name.
    pub fn commit_log(&self) -> Option<&CommitLog> {
        self.resolved_source()?.log.as_deref()
    }

    /// Whether its git ref was last found to contain the commit that starts with these `digits`.
    /// `None` if it has no git source.
    pub fn has_commit(&self, digits: &str) -> Option<bool> {
        self.declared().git()?;
        let own = self.resolved_source().and_then(|it| it.commit.as_ref());
        let mut all =
            own.into_iter().chain(self.commit_log().into_iter().flat_map(|it| &it.ancestors));
        Some(all.any(|it| it.starts_with(digits) || digits.starts_with(it.as_str())))
    }

    /// Whether `automatic: false` has kept a change from running.
    pub fn is_withheld(&self) -> bool {
        self.view().is_withheld()
    }

    /// Whether a failed fetch holds its runs back.
    pub fn lacks_source(&self) -> bool {
        self.source.error().is_some()
    }

    pub(crate) fn commit(&self) -> Option<&str> {
        self.resolved_source()?.commit.as_deref()
    }

    pub(crate) fn resolved_source(&self) -> Option<&Snapshot> {
        self.source.resolved()
    }

    /// The resource whose task has applied it, if it is a child.
    pub fn parent(&self) -> Option<Uid> {
        self.parent_link().map(|link| link.parent)
    }

    pub(crate) fn parent_link(&self) -> Option<&ParentLink> {
        self.declaration.parent.as_deref()
    }

    /// The source that its next run would use.
    pub fn source(&self) -> Option<Snapshot> {
        self.source.snapshot(self.current())
    }

    /// Its health checks, once they have started.
    pub fn checks(&self) -> impl Iterator<Item = CheckStatus<'_>> {
        self.health.statuses()
    }

    /// The objects that it owns, oldest first.
    pub fn inventory(&self) -> Vec<ItemStatus<'_>> {
        let items = self.inventory.oldest_first().into_iter();
        items.map(|(task, item)| item.status(task, self.lifecycle().started)).collect()
    }

    /// Whether it has a failure that counts towards its group's `haltAfterFailures`.
    pub fn counts_against_group(&self) -> bool {
        self.membership.has_failed()
    }

    /// Its active or latest run.
    pub fn last_run(&self) -> Option<&RunTable> {
        self.history.latest().map(Run::table)
    }

    /// Refuses if its generation or its latest run is not the one that a client has seen.
    pub(crate) fn check_still(&self, seen: RevisionRef) -> Result<(), Refusal> {
        let is_same = seen.generation.is_none_or(|it| it == self.generation())
            && seen
                .run
                .is_none_or(|it| self.last_run().is_some_and(|last| last.header.number == it));
        is_same.then_some(()).ok_or_else(|| {
            Refusal::Precondition(format!(
                "{} has changed or run since; check its history again",
                self.name()
            ))
        })
    }

    pub(crate) fn last_start(&self) -> Option<(Time, RunNumber)> {
        self.last_run().map(|run| (run.header.started, run.header.number))
    }

    /// The run that has not succeeded and that a retry would repeat, unless one is active.
    pub fn failed_run(&self) -> Option<RunNumber> {
        let failed = match self.deleting() {
            _ if self.history.active().is_some() => None,
            Some(_) => self.history.failed_deletion(),
            None => self.history.runs().find(|run| !run.has_succeeded()),
        };
        failed.map(Run::number)
    }

    /// A run that is in memory: the latest, or the latest that applied the spec.
    pub fn run(&self, number: RunNumber) -> Option<&RunTable> {
        self.history.run(number).map(Run::table)
    }

    /// Whether it refers to an archive.
    pub fn uses_blob(&self, digest: &Digest) -> bool {
        self.blobs().any(|used| used == digest)
    }

    /// Its namespace and name.
    pub fn name(&self) -> Name {
        self.declaration.name()
    }

    /// Whether it owns something, or has a run that may be making something.
    pub(crate) fn may_own(&self) -> bool {
        !self.inventory.is_empty() || self.history.active().is_some()
    }

    /// The name under which it made its objects, if that is not its name now.
    pub(crate) fn first_name(&self) -> Option<Name> {
        Some(Name::new(&self.metadata().namespace, self.declaration.first_name.as_ref()?))
    }

    /// Whether it holds back just as much if it hears of a change at `dependency` a moment later.
    pub(crate) fn can_hear_later_of(&self, dependency: &Self) -> bool {
        let (name, table) = (&dependency.metadata().name, &dependency.outputs);
        let has_new_outputs = || {
            let read =
                self.current().outputs_read(name, |key| table.get(key), || table.all().collect());
            let last = self.history.acknowledged().and_then(|it| it.deps.get(name));
            dependency.status.readiness == Readiness::Ready
                && last.map_or(!read.values.is_empty(), |it| *it != read)
        };
        self.history.active().is_none()
            && self.obstacle.as_ref().is_some_and(Obstacle::is_progressing)
            && (!self.status.awaited_dependency.is_empty() || !has_new_outputs())
    }

    pub(crate) fn obstacle(&self) -> Option<&Obstacle> {
        self.obstacle.as_ref()
    }

    pub(crate) fn output_table(&self) -> &OutputTable {
        &self.outputs
    }

    /// The archives that it may still need.
    pub(crate) fn blobs(&self) -> impl Iterator<Item = &Digest> {
        let of_revisions = self.history.inputs().filter_map(|inputs| inputs.source.as_ref());
        let earlier = self.history.ledger.records().iter().filter_map(|it| it.source.as_ref());
        let restored = self.current().rollback().into_iter();
        let restored = restored.flat_map(|it| it.source.iter().chain(&it.left_source));
        let snapshots = of_revisions.chain(self.source.resolved()).chain(earlier).chain(restored);
        (snapshots.map(|snapshot| &snapshot.digest))
            .chain(self.kept_specs().filter_map(|spec| spec.upload.as_ref()))
            .chain(self.successes.values().filter_map(|it| it.artifacts.as_ref()))
            .chain(self.history.runs().flat_map(Run::blobs))
            .chain(self.inventory.iter().flat_map(|(_, item)| &item.record.attempted.archives))
    }
}
