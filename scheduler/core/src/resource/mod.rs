//! One resource: what is declared of it, what has been asked of it, and what has been done.

mod actions;
mod checks;
mod choice;
mod conditions;
mod context;
mod declare;
mod deletion;
mod difference;
mod findings;
mod gates;
mod inventory;
mod item;
mod launch;
mod marks;
mod observe;
mod outputs;
mod ownership;
mod reconcile;
mod record;
mod requests;
mod retry;
mod source;
mod spec;
mod status;
mod storage;
mod stored_spec;
mod upkeep;

use std::{collections::BTreeMap, sync::Arc};

use windlass_spec::{BlueprintRef, Drift, JsonMap, Metadata, Operation};

pub(crate) use self::{
    context::{Context, DISTINCTIVE_BYTES, Sources, find_secret},
    declare::Staged,
    difference::Difference,
    inventory::Inventory,
    item::ItemRecord,
    item::{Attempted, Fault, Item, is_secret},
    outputs::OutputTable,
    reconcile::{Dependency, ExternalInputs},
    record::ResourceRecord,
    requests::ManualRequest,
    retry::RetryRequest,
    source::GitRecord,
    spec::{Inputs, Spec, owns},
    status::Readiness,
    upkeep::{Corrections, DriftRequest},
};
pub use self::{
    findings::REASONS,
    item::{ItemStatus, ObjectState, Observation, Verb},
    outputs::{MASK, Outputs},
    spec::Snapshot,
    status::{Activity, Condition, ConditionType, Status, Truth},
    stored_spec::StoredSpec,
};
use crate::{
    CheckStatus, Digest, Generation, Name, Purpose, RunNumber, RunTable, Time, Uid,
    fleet::{Waiter, World},
    health::CheckRecord,
    run::{Run, Scope},
};

/// One thing that is kept in a declared state.
pub struct Resource {
    uid: Uid,
    /// Changed only through [`Self::edit`].
    record: ResourceRecord,
    record_changed: bool,
    /// Holds every generation that the record, the runs and the inventory name.
    specs: BTreeMap<Generation, Arc<Spec>>,
    /// The highest generation that is in the store.
    stored_generation: Generation,
    outputs: OutputTable,
    inventory: Inventory,
    round: observe::Round,
    /// The latest run that applies the spec.
    applied: Option<Run>,
    /// The latest run, if it is of any other purpose.
    aside: Option<Box<Run>>,
    /// Runs that have been replaced, until they are flushed.
    retired: Vec<Run>,
    resolution: source::Resolution,
    /// When its own timer fires.
    wake: Option<Time>,
    /// Its entry in a concurrency group's queue.
    queued: Option<Waiter>,
}

impl Resource {
    /// Its uid.
    pub fn uid(&self) -> Uid {
        self.uid
    }

    /// Its name, labels and annotations.
    pub fn metadata(&self) -> &Metadata {
        &self.record.metadata
    }

    /// The generation of its spec.
    pub fn generation(&self) -> Generation {
        self.record.generation
    }

    /// Changes with its spec and metadata, and not with its status.
    pub fn etag(&self) -> String {
        format!("{}-{}", self.uid, self.record.edits)
    }

    /// The fleet's revision when anything of it but its tasks last changed.
    pub fn revision(&self) -> u64 {
        self.record.revision
    }

    /// When it was first applied.
    pub fn created(&self) -> Time {
        self.record.created
    }

    /// When its deletion was asked for.
    pub fn deleting(&self) -> Option<Time> {
        self.record.deleting
    }

    /// Its spec, as it was applied.
    pub fn spec(&self) -> &StoredSpec {
        &self.current().stored
    }

    /// The Blueprint that its spec names.
    pub fn blueprint(&self) -> Option<&BlueprintRef> {
        self.spec().blueprint.as_ref()
    }

    /// The Blueprint of its baseline.
    pub fn applied_blueprint(&self) -> Option<&BlueprintRef> {
        self.specs.get(&self.record.baseline.as_ref()?.generation)?.stored.blueprint.as_ref()
    }

    /// `spec.drift`, be it its own or its Blueprint's.
    pub fn drift_policy(&self) -> Drift {
        self.current().resolved.drift
    }

    /// The operation whose run has not ended yet.
    pub fn operation(&self) -> Option<&Operation> {
        self.record.operation.as_ref()
    }

    /// Its conditions.
    pub fn status(&self) -> &Status {
        &self.record.status
    }

    /// Why the latest request started nothing; empty if there is nothing to say.
    pub fn notice(&self) -> &str {
        &self.record.notice
    }

    /// The outputs of all its tasks, with sensitive ones masked.
    pub fn outputs(&self) -> JsonMap {
        outputs::shown(self.outputs.all())
    }

    /// The source that its next run would use.
    pub fn source(&self) -> Option<Snapshot> {
        self.record.source(self.current())
    }

    /// Its health checks, once they have started.
    pub fn checks(&self) -> impl Iterator<Item = CheckStatus<'_>> {
        self.record.checks.iter().map(CheckRecord::status)
    }

    /// Its active or latest run.
    pub fn last_run(&self) -> Option<&RunTable> {
        self.latest().map(Run::table)
    }

    /// A run that is in memory: the latest, or the latest that applied the spec.
    pub fn run(&self, number: RunNumber) -> Option<&RunTable> {
        self.runs().find(|run| run.number() == number).map(Run::table)
    }

    /// Whether it refers to an archive.
    pub fn uses_blob(&self, digest: &Digest) -> bool {
        self.blobs().any(|used| used == digest)
    }

    pub(crate) fn name(&self) -> Name {
        Name::new(&self.record.metadata.namespace, &self.record.metadata.name)
    }

    pub(crate) fn current(&self) -> &Arc<Spec> {
        &self.specs[&self.record.generation]
    }

    pub(crate) fn specs(&self) -> impl Iterator<Item = &Spec> {
        self.specs.values().map(|spec| &**spec)
    }

    pub(crate) fn output_table(&self) -> &OutputTable {
        &self.outputs
    }

    /// The archives that it may still need.
    pub(crate) fn blobs(&self) -> impl Iterator<Item = &Digest> {
        let considered = self.record.considered.as_ref().and_then(|inputs| inputs.source.as_ref());
        let snapshots = considered.into_iter().chain(&self.record.git.resolved);
        (snapshots.map(|snapshot| &snapshot.digest))
            .chain(self.specs().filter_map(|spec| spec.stored.upload.as_ref()))
            .chain(self.runs().flat_map(Run::blobs))
            .chain(self.inventory.iter().flat_map(|(_, item)| &item.record.attempted.archives))
    }

    /// Does something to the active run, if it has that number, and lets the run go on from there.
    pub(crate) fn with_run<T>(
        &mut self,
        number: RunNumber,
        world: &mut World,
        act: impl FnOnce(&mut Run, &mut Scope) -> T,
    ) -> Option<T> {
        let run = self.aside.as_deref_mut().or(self.applied.as_mut());
        let run = run.filter(|run| run.is_active() && run.number() == number)?;
        let was_steady = run.header().purpose == Purpose::Apply && run.is_steady();
        let mut scope = Scope {
            current: &self.specs[&self.record.generation],
            metadata: &self.record.metadata,
            outputs: &mut self.outputs,
            inventory: &mut self.inventory,
            world,
        };
        let result = act(run, &mut scope);
        run.advance(&mut scope);
        // Most results only lead to the next task, which leaves the resource nothing to decide.
        if was_steady && run.is_steady() && !self.inventory.has_changed() {
            world.touched.insert(self.uid);
        } else {
            world.pending.insert(self.uid);
        }
        Some(result)
    }

    fn edit(&mut self) -> &mut ResourceRecord {
        self.record_changed = true;
        &mut self.record
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.applied.iter().chain(self.aside.as_deref())
    }

    fn latest(&self) -> Option<&Run> {
        self.aside.as_deref().or(self.applied.as_ref())
    }

    fn active(&self) -> Option<&Run> {
        self.latest().filter(|run| run.is_active())
    }
}
