//! What a resource has run: its specs, its latest runs, and the revisions that those leave.

mod deviations;
mod latest_change;
mod ledger;

use std::{collections::BTreeMap, mem, sync::Arc};

use windlass_spec::GitSource;

pub use self::ledger::RevisionRecord;
pub(crate) use self::{
    deviations::{Deviations, Lag, TriggeredRun},
    latest_change::LatestChange,
    ledger::Ledger,
};
use crate::{
    inventory::Inventory,
    model::{Generation, Purpose, RunNumber, Snapshot, Time, Tracked},
    revision::{DEPLOYING, Inputs, Revision, Spec},
    run::{Compiled, InventoryAction, Run, compile},
};

/// The runs that are in memory, and every generation of the spec that something still names.
#[derive(Default)]
pub(crate) struct History {
    record: Tracked<HistoryRecord>,
    specs: BTreeMap<Generation, Arc<Spec>>,
    /// The latest run that applies the spec.
    applied: Option<Run>,
    /// The latest run, if it is of any other purpose.
    auxiliary: Option<Box<Run>>,
    /// Runs that have been replaced, until they are flushed.
    retired: Vec<Run>,
    /// See [`Self::recall_ready`].
    is_ready_unstored: bool,
    pub ledger: Ledger,
}

/// What is stored of a history beside its specs and its runs.
#[derive(Default)]
pub(crate) struct HistoryRecord {
    /// The last revision that was run, or found to need no run.
    pub acknowledged: Option<Inputs>,
    /// The last revision whose phases succeeded.
    pub baseline: Option<Inputs>,
    /// The last revision that was Ready, if that came after the last run and needed none.
    pub ready: Option<Box<Inputs>>,
    pub deviations: Deviations,
    /// The latest run's end has not been dealt with yet.
    pub unconcluded: bool,
    /// Some task has had an attempt, so there may be something to clean up.
    pub ever_started: bool,
}

impl History {
    /// A history whose specs and runs have yet to be added.
    pub fn load(record: HistoryRecord) -> Self {
        Self { record: Tracked::new(record), ..Self::default() }
    }

    pub fn record(&self) -> &HistoryRecord {
        &self.record
    }

    pub fn acknowledged(&self) -> Option<&Inputs> {
        self.record.acknowledged.as_ref()
    }

    pub fn baseline(&self) -> Option<&Inputs> {
        self.record.baseline.as_ref()
    }

    pub fn deviations(&self) -> &Deviations {
        &self.record.deviations
    }

    /// The plans that were run by hand, off the baseline, since the spec was last applied.
    pub fn triggered_since_applied(&self) -> impl Iterator<Item = &TriggeredRun> {
        let applied = self.applied().map_or(RunNumber::NONE, Run::number);
        self.deviations().triggered.values().filter(move |run| run.number > applied)
    }

    /// The inputs that it keeps outside its runs.
    pub fn inputs(&self) -> impl Iterator<Item = &Inputs> {
        let triggered = self.deviations().triggered.values().map(|run| &run.inputs);
        self.acknowledged()
            .into_iter()
            .chain(self.baseline())
            .chain(self.record.ready.as_deref())
            .chain(triggered)
    }

    /// The stored files of the commit that `spec` is pinned to, if some revision has them that took
    /// them from the same repository and path, with the same Secret.
    pub fn pinned_source(&self, spec: &Spec) -> Option<&Snapshot> {
        let git = spec.git()?;
        let mut known = self.inputs().chain(self.runs().map(|run| &run.header().inputs));
        known.find_map(|inputs| {
            let old = self.spec(inputs.generation)?.git()?;
            let unpinned =
                |it: &GitSource| GitSource { reference: None, semver: None, ..it.clone() };
            let is_same = unpinned(old) == unpinned(git);
            inputs.source.as_ref().filter(|snapshot| is_same && spec.is_pinned_to(snapshot))
        })
    }

    /// The revisions that it keeps, oldest first. The last is that of the latest run that applies the spec.
    pub fn revisions(&self) -> Vec<RevisionRecord> {
        self.ledger.with(self.latest_revision())
    }

    /// The latest revision, if a trigger has deployed it. The ledger has that from the start.
    pub fn triggered(&self) -> Option<&RevisionRecord> {
        self.ledger.records().last().filter(|it| Some(it.run) > self.applied().map(Run::number))
    }

    fn latest_revision(&self) -> Option<RevisionRecord> {
        let run = self.applied().filter(|_| self.triggered().is_none())?;
        let later = self.record.ready.as_deref().map(|it| self.revision(it));
        Some(RevisionRecord::of(run, later.unwrap_or(run.revision())))
    }

    pub fn ever_started(&self) -> bool {
        self.record.ever_started
    }

    pub fn spec(&self, generation: Generation) -> Option<&Arc<Spec>> {
        self.specs.get(&generation)
    }

    pub fn specs(&self) -> impl Iterator<Item = &Spec> {
        self.specs.values().map(|spec| &**spec)
    }

    /// Some of its own inputs, with their spec.
    pub fn revision<'a>(&'a self, inputs: &'a Inputs) -> Revision<'a> {
        revision(&self.specs, inputs)
    }

    /// The generations that its revisions and its runs name. One may repeat.
    pub fn generations_in_use(&self) -> impl Iterator<Item = Generation> {
        let actions = self.active().into_iter().flat_map(|run| &run.header().actions);
        (self.inputs().map(|inputs| inputs.generation))
            .chain(self.runs().map(|run| run.header().generation()))
            .chain(actions.map(|action| action.definition.0))
    }

    /// Compiles a run's plans with its inventory actions; `None` if one of those has no definition.
    pub fn compile(
        &self,
        spec: &Spec,
        plans: &[String],
        actions: &[InventoryAction],
    ) -> Option<Compiled> {
        let defined = actions.iter().map(|action| {
            let (generation, task) = &action.definition;
            Some((action, self.spec(*generation)?.task(task)?.clone()))
        });
        Some(compile(&spec.resolved, plans, &defined.collect::<Option<Vec<_>>>()?))
    }

    /// The latest run that applies the spec.
    pub fn applied(&self) -> Option<&Run> {
        self.applied.as_ref()
    }

    /// That run, while it is active.
    pub fn applying(&self) -> Option<&Run> {
        self.applied().filter(|run| run.is_active())
    }

    /// Whether that run has ended with all its plans done.
    pub fn has_applied(&self) -> bool {
        self.applied().is_some_and(Run::has_applied)
    }

    /// That run, if it has ended with a plan undone.
    pub fn unapplied(&self) -> Option<&Run> {
        self.applied().filter(|run| !run.is_active() && !run.has_applied())
    }

    /// The latest run, unless it applies the spec.
    pub fn auxiliary(&self) -> Option<&Run> {
        self.auxiliary.as_deref()
    }

    pub fn latest(&self) -> Option<&Run> {
        self.auxiliary().or(self.applied())
    }

    /// The number of the latest run; 0 before the first.
    pub fn latest_number(&self) -> RunNumber {
        self.latest().map_or(RunNumber::NONE, Run::number)
    }

    pub fn active(&self) -> Option<&Run> {
        self.latest().filter(|run| run.is_active())
    }

    pub fn active_mut(&mut self) -> Option<&mut Run> {
        self.auxiliary.as_deref_mut().or(self.applied.as_mut()).filter(|run| run.is_active())
    }

    /// The active run, if it is there for its inventory actions and not for a plan.
    pub fn maintaining(&self) -> Option<&Run> {
        self.active()
            .filter(|run| !matches!(run.header().purpose, Purpose::Apply | Purpose::Trigger))
    }

    pub fn deletion(&self) -> Option<&Run> {
        self.auxiliary().filter(|run| run.header().purpose == Purpose::Deletion)
    }

    pub fn failed_deletion(&self) -> Option<&Run> {
        self.deletion().filter(|run| !run.is_active() && !run.has_succeeded())
    }

    /// Those in memory, oldest first.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.applied.iter().chain(self.auxiliary())
    }

    pub fn runs_mut(&mut self) -> impl Iterator<Item = &mut Run> {
        self.applied.iter_mut().chain(self.auxiliary.as_deref_mut())
    }

    pub fn run(&self, number: RunNumber) -> Option<&Run> {
        self.runs().find(|run| run.number() == number)
    }

    pub fn add_spec(&mut self, spec: Arc<Spec>) {
        self.specs.insert(spec.generation, spec);
    }

    pub fn retain_specs(&mut self, mut keep: impl FnMut(&Spec) -> bool) {
        self.specs.retain(|_, spec| keep(spec));
    }

    /// Makes a run the latest, and retires those that it replaces.
    pub fn add_run(&mut self, run: Run) {
        self.retired.extend(self.auxiliary.take().map(|run| *run));
        match run.header().purpose {
            Purpose::Apply => self.retired.extend(self.applied.replace(run)),
            _ => self.auxiliary = Some(Box::new(run)),
        }
    }

    /// Adds a run that has just begun. One that applies the spec comes with what it `acknowledges`.
    pub fn begin(&mut self, run: Run, acknowledges: Option<Inputs>, inventory: &Inventory) {
        if let Some(inputs) = acknowledges {
            if let Some(left) = self.latest_revision().or_else(|| self.triggered().cloned()) {
                let rolled_back = left.restores.is_none()
                    && run.spec().rollback().is_some()
                    && !left.has_content(&run.spec().stored, inputs.source.as_ref());
                self.ledger.add(RevisionRecord { rolled_back, ..left });
            }
            self.record.edit().ready = None;
            self.move_acknowledged(inputs, &run.header().plans, inventory);
        }
        self.add_run(run);
        self.record.edit().unconcluded = true;
    }

    /// Takes in a revision that starts no run. If it `is_deployed` already, it is the baseline.
    pub fn acknowledge(&mut self, inputs: Inputs, is_deployed: bool, inventory: &Inventory) {
        if is_deployed {
            self.move_baseline(inputs.clone(), &[], inventory);
        }
        self.move_acknowledged(inputs, &[], inventory);
    }

    /// Takes in the end of the latest run, and gives that run. Each is given once.
    pub fn conclude(&mut self, inventory: &Inventory) -> Option<&Run> {
        let run = self.latest().filter(|run| self.record.unconcluded && !run.is_active())?;
        let header = run.header();
        // With `automatic: false`, a trigger is how a change is meant to be carried out.
        let is_by_hand = header.purpose == Purpose::Trigger
            && run.has_succeeded()
            && self.has_applied()
            && !run.spec().resolved.automatic
            && self.acknowledged() == Some(&header.inputs)
            && header.plans.iter().any(|plan| DEPLOYING.contains(&plan.as_str()));
        if is_by_hand || header.purpose == Purpose::Apply && run.phases_passed() {
            let (inputs, plans) = (run.header().inputs.clone(), run.header().plans.clone());
            if is_by_hand && self.baseline() != Some(&inputs) {
                let records =
                    [self.latest_revision(), Some(RevisionRecord::of(run, run.revision()))];
                records.into_iter().flatten().for_each(|it| self.ledger.add(it));
            }
            self.move_baseline(inputs, &plans, inventory);
        }
        let run = self.auxiliary.as_deref().or(self.applied.as_ref())?;
        let record = self.record.edit();
        record.unconcluded = false;
        record.ever_started = record.ever_started || run.has_attempts();
        let acknowledged = record.acknowledged.as_ref().map(|it| revision(&self.specs, it).spec);
        record.deviations.note_run(run, record.baseline.as_ref(), acknowledged);
        Some(run)
    }

    fn move_acknowledged(&mut self, inputs: Inputs, runs: &[String], inventory: &Inventory) {
        let record = self.record.edit();
        let old = record.acknowledged.as_ref().map(|it| revision(&self.specs, it));
        record.deviations.note_edits(old, revision(&self.specs, &inputs), runs, inventory);
        record.acknowledged = Some(inputs);
    }

    fn move_baseline(&mut self, inputs: Inputs, ran: &[String], inventory: &Inventory) {
        let record = self.record.edit();
        let old = record.baseline.as_ref().map(|it| revision(&self.specs, it));
        record.deviations.note_edits(old, revision(&self.specs, &inputs), ran, inventory);
        record.deviations.note_baseline(&self.specs[&inputs.generation]);
        record.baseline = Some(inputs);
    }

    /// Notes that the resource has been Ready `since`, with what it last applied.
    pub fn note_ready(&mut self, since: Time) {
        if let Some(triggered) = self.triggered() {
            if triggered.ready.is_none() {
                let ended =
                    self.latest().and_then(|it| it.header().ended).unwrap_or(triggered.started);
                self.ledger
                    .add(RevisionRecord { ready: Some(since.max(ended)), ..triggered.clone() });
            }
        } else if let Some(run) = self.applied.as_mut().filter(|run| run.has_applied()) {
            run.note_ready(since);
            let HistoryRecord { baseline, ready, .. } = &*self.record;
            let later = baseline.as_ref().filter(|it| it.generation != run.header().generation());
            if later.map(|it| it.generation) != ready.as_ref().map(|it| it.generation) {
                self.record.edit().ready = later.cloned().map(Box::new);
            }
        }
    }

    /// Format 1 has no time at which a run became Ready. The stored status gives it at each load.
    pub fn recall_ready(&mut self, since: Time) {
        if let Some(run) = self.applied.as_mut().filter(|run| run.has_applied()) {
            self.is_ready_unstored |= run.header().ready.is_none();
            run.recall_ready(since);
        }
    }

    /// The run whose time was recalled, to be stored with the resource's next change.
    pub fn take_recalled(&mut self) -> Option<&Run> {
        mem::take(&mut self.is_ready_unstored).then(|| self.applied()).flatten()
    }

    /// Notes that the spec has been applied, and that no part has been dropped that could have moved.
    pub fn forget_edits(&mut self) {
        self.record.edit().deviations.tasks.retain(|_, lag| *lag != Lag::Edited);
    }

    /// Notes that these tasks have read an output that has been replaced since.
    pub fn outdate(&mut self, tasks: Vec<String>) {
        let lagging = &mut self.record.edit().deviations.tasks;
        for task in tasks {
            if lagging.get(&task) != Some(&Lag::Skipped) {
                lagging.insert(task, Lag::StaleOutput);
            }
        }
    }

    /// Works out from the runs in memory what format 1 did not record. It counts as no change, since
    /// it comes out the same at each load until the record is written for another reason.
    pub fn derive_deviations(&mut self) {
        let mut record = mem::take(&mut self.record).into_inner();
        for run in self.runs().filter(|run| !run.is_active()) {
            record.deviations.note_run(run, record.baseline.as_ref(), None);
        }
        // An upgrade must neither fire an alert for an old failure nor start a run by itself, and
        // the baseline may have moved past a trigger.
        record.deviations.failed_triggers.clear();
        let baseline = record.baseline.as_ref().map(|inputs| inputs.generation);
        record.deviations.triggered.retain(|_, run| Some(run.inputs.generation) > baseline);
        self.record = Tracked::new(record);
    }

    pub fn take_retired(&mut self) -> Vec<Run> {
        mem::take(&mut self.retired)
    }

    /// Whether its record has changed since the last call.
    pub fn take_changed(&mut self) -> bool {
        self.record.take_changed()
    }
}

fn revision<'a>(specs: &'a BTreeMap<Generation, Arc<Spec>>, inputs: &'a Inputs) -> Revision<'a> {
    Revision { spec: &specs[&inputs.generation], inputs }
}
