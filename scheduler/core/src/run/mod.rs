//! One execution of plans: a compiled tree, and a table of results.
//!
//! A run knows nothing of why it was started. A retry is the same tree with results filled in,
//! and so is a run that is loaded after a restart.
//!
//! [`Run`] says how far it has come. The modules here move it on, each for one kind of event, and a task
//! changes state only through `transitions`.

pub(crate) mod approval;
pub(crate) mod assignment;
pub(crate) mod attempt;
pub(crate) mod flow;
pub(crate) mod lost;
mod objects;
mod scope;
mod secrets;
pub(crate) mod stop;
mod table;
mod task;
mod transitions;
mod tree;
pub(crate) mod unchanged;
mod wording;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::{Arc, LazyLock},
    time::Duration,
};

use windlass_spec::Task;

pub use self::table::*;
pub(crate) use self::{
    objects::{ManagedObjects, ObjectEvent, ObjectFacts},
    scope::Scope,
    stop::LastSections,
    tree::{Compiled, compile},
    wording::by,
};
use self::{task::TaskRef, transitions::TaskMut};
use crate::{
    model::{
        AttemptId, Blank, Damaged, Digest, Directive, Key, Milestone, Purpose, RunNumber, RunState,
        RunnerId, Section, Sparse, TaskId, TaskIndex, TaskInstance, Time, Uid,
    },
    render::Sources,
    revision::{Revision, Spec},
};

pub(crate) struct Run {
    uid: Uid,
    table: RunTable,
    spec: Arc<Spec>,
    /// Derived from the table, and emptied when the run ends.
    execution: Sparse<Execution>,
    header_changed: bool,
    rows_changed: BTreeSet<TaskIndex>,
}

/// Every task whose turn has come and that has not ended is in one of `busy`, `idle` and `lost`.
#[derive(Default)]
struct Execution {
    tree: tree::Tree,
    tasks: Vec<Arc<Task>>,
    /// Running, or sure to be once a slot is free.
    busy: BTreeSet<TaskIndex>,
    idle: BTreeSet<TaskIndex>,
    /// Those of `idle` that wait for approval.
    asking: BTreeSet<TaskIndex>,
    /// Those of `idle` that no runner matches.
    unmatched: BTreeSet<TaskIndex>,
    lost: BTreeSet<TaskIndex>,
    /// The plans of which some task has started, and so owe their `finally`.
    begun: BTreeSet<Arc<str>>,
    /// The tasks that have had an attempt, of those whose last success might otherwise stand.
    tried: BTreeSet<String>,
    artifacts: BTreeMap<TaskIndex, Digest>,
    /// The size of the outputs of the tasks that have succeeded.
    output_bytes: usize,
    secrets: secrets::RunSecrets,
    priority: Option<QueuePriority>,
    /// Its gates have closed while it waited. The planner decides that again after a load.
    held: bool,
}

impl Blank for Execution {
    fn blank() -> &'static Self {
        static BLANK: LazyLock<Execution> = LazyLock::new(Execution::default);
        &BLANK
    }
}

/// For a moment after a run has reached the head of the queue, its next tasks take that same
/// place. A run of quick tasks then ends in one go, and its rows are not stored once more for each
/// wait. A longer run goes to the back as any other.
#[derive(Clone, Copy)]
struct QueuePriority {
    place: Time,
    until: Time,
}

impl QueuePriority {
    const LENGTH: Duration = Duration::from_secs(1);
}

impl Run {
    /// Starts a run whose table may have results already.
    pub fn begin(
        uid: Uid,
        table: RunTable,
        spec: Arc<Spec>,
        compiled: Compiled,
        scope: &mut Scope,
    ) -> Self {
        let rows_changed = table.rows.keys().copied().collect();
        let execution = Sparse::default();
        let mut run = Self { uid, table, spec, execution, header_changed: true, rows_changed };
        scope.out.push(Directive::Note(Milestone::RunBegan(uid, run.number())));
        run.replay(compiled, scope);
        run
    }

    /// Takes up a stored run where it was. One that is active comes `compiled`.
    pub fn load(
        uid: Uid,
        table: RunTable,
        spec: Arc<Spec>,
        compiled: Option<Compiled>,
        scope: &mut Scope,
    ) -> Result<Self, Damaged> {
        let damaged = |cause| Damaged::new(&Key::Run(uid, table.header.number), cause);
        if table.rows.keys().any(|index| index.position() >= table.header.instances.len()) {
            return Err(damaged("it has results of tasks that it does not have"));
        }

        if compiled.as_ref().is_some_and(|compiled| compiled.instances != *table.header.instances) {
            return Err(damaged("its tasks are not those of its spec"));
        }
        let (execution, rows_changed) = Default::default();
        let mut run = Self { uid, table, spec, execution, header_changed: false, rows_changed };
        if let Some(compiled) = compiled {
            run.replay(compiled, scope);
        }
        Ok(run)
    }

    fn replay(&mut self, compiled: Compiled, scope: &mut Scope) {
        *self.execution =
            Execution { tree: compiled.tree, tasks: compiled.tasks, ..Execution::default() };
        for index in self.table.rows.keys().copied().collect::<Vec<_>>() {
            self.recall_secrets(index, scope);
            let mut task = self.task_mut(index, scope);
            task.note_start();
            task.publish();
        }
        flow::advance(self, scope);
    }

    pub fn table(&self) -> &RunTable {
        &self.table
    }

    pub fn into_table(self) -> RunTable {
        self.table
    }

    pub fn header(&self) -> &RunHeader {
        &self.table.header
    }

    pub fn number(&self) -> RunNumber {
        self.table.header.number
    }

    pub fn spec(&self) -> &Arc<Spec> {
        &self.spec
    }

    pub fn revision(&self) -> Revision<'_> {
        Revision { spec: &self.spec, inputs: &self.table.header.inputs }
    }

    /// Its tasks in order, with their results.
    pub fn tasks(&self) -> impl Iterator<Item = (&TaskInstance, Option<&TaskRow>)> {
        let instances = self.table.header.instances.iter().enumerate();
        instances
            .map(|(position, instance)| (instance, self.table.rows.get(&TaskIndex::at(position))))
    }

    fn recall_secrets(&mut self, index: TaskIndex, scope: &Scope) {
        let row = &self.table.rows[&index];
        if !row.attempts.is_empty() || row.unchanged {
            let given =
                self.task(index).context(scope).map(|it| it.known.masked).unwrap_or_default();
            self.execution.secrets.learn(row.secrets.iter().cloned().chain(given));
        }
    }

    /// The archives that it, or a retry of it, may need.
    pub fn blobs(&self) -> impl Iterator<Item = &Digest> {
        let source = self.table.header.inputs.source.iter().map(|source| &source.digest);
        source.chain(
            self.table.rows.values().flat_map(|row| {
                row.artifacts.iter().chain(row.proposal.as_ref().map(|it| &it.plan))
            }),
        )
    }

    /// Notes that its resource has been Ready `since`, unless an earlier time is known.
    pub fn note_ready(&mut self, since: Time) {
        self.header_changed |= self.table.header.ready.is_none();
        self.recall_ready(since);
    }

    /// As [`Self::note_ready`], but nothing is stored for it.
    pub fn recall_ready(&mut self, since: Time) {
        let header = &mut self.table.header;
        header.ready = header.ready.or(header.ended.map(|ended| ended.max(since)));
    }

    /// Whether the header has changed since the last call, and which rows have.
    pub fn take_changes(&mut self) -> (bool, BTreeSet<TaskIndex>) {
        (mem::take(&mut self.header_changed), mem::take(&mut self.rows_changed))
    }

    pub fn id(&self, index: TaskIndex) -> TaskId {
        TaskId { resource: self.uid, run: self.number(), index }
    }

    pub fn task(&self, index: TaskIndex) -> TaskRef<'_> {
        TaskRef { run: self, index }
    }

    pub fn task_mut<'a, 's>(
        &'a mut self,
        index: TaskIndex,
        scope: &'a mut Scope<'s>,
    ) -> TaskMut<'a, 's> {
        TaskMut { run: self, index, scope }
    }

    /// Whether `attempt` is one that `runner` was given, and whose end is not yet known.
    pub fn awaits(&self, runner: &RunnerId, attempt: AttemptId) -> bool {
        self.task(attempt.task.index)
            .open_attempt()
            .is_some_and(|open| open.0 == *runner && open.1 == attempt)
    }

    /// Whether a task's open attempt has stored a checkpoint.
    pub fn has_checkpoint(&self, index: TaskIndex) -> bool {
        let open = self.table.rows.get(&index).and_then(|row| row.open_attempt());
        open.is_some_and(|it| it.checkpoint_sequence.is_some())
    }

    /// The tasks whose turn has come and that have not ended.
    fn open(&self) -> impl Iterator<Item = TaskIndex> + '_ {
        let Execution { busy, idle, lost, .. } = &*self.execution;
        busy.iter().chain(idle).chain(lost).copied()
    }

    pub fn is_active(&self) -> bool {
        self.table.header.ended.is_none()
    }

    pub fn is_superseded(&self) -> bool {
        self.table.header.stop_reason == Some(StopReason::Superseded)
    }

    /// Whether it may change what is deployed, as a backup does not.
    pub fn is_change(&self) -> bool {
        let header = self.header();
        header.purpose != Purpose::Trigger
            || header.plans.iter().any(|plan| self.spec.is_change(plan))
    }

    pub fn is_cancelled(&self) -> bool {
        matches!(self.table.header.stop_reason, Some(StopReason::Cancelled(_)))
    }

    pub fn has_succeeded(&self) -> bool {
        !self.is_active() && self.table.header.stop_reason.is_none()
    }

    /// Whether any of its tasks has been given to a runner.
    pub fn has_attempts(&self) -> bool {
        self.table.rows.values().any(|row| !row.attempts.is_empty())
    }

    /// Whether it has ended with all its plans done. An object that it could not start or stop at
    /// its end is at fault by itself, and may come right without a retry.
    pub fn has_applied(&self) -> bool {
        !self.is_active() && self.plans_are_done()
    }

    /// Whether nothing has halted it before its last section, which it is in or has passed.
    pub fn plans_are_done(&self) -> bool {
        let past = !self.is_active()
            || self.open().all(|index| self.task(index).instance().section == Section::Lifecycle);
        past && match &self.table.header.stop_reason {
            None => true,
            Some(StopReason::Failed(..)) => self
                .failed_instance()
                .is_some_and(|instance| instance.section == Section::Lifecycle),
            Some(_) => false,
        }
    }

    /// Whether it has begun and makes progress, with nothing for a person to do. For as long as
    /// that holds, its resource's status stays the same, and nothing can supersede it.
    pub fn is_steady(&self) -> bool {
        let Execution { busy, asking, unmatched, lost, begun, .. } = &*self.execution;
        let under_way = !busy.is_empty() && !begun.is_empty();
        under_way
            && self.table.header.stop_reason.is_none()
            && [asking, unmatched, lost].iter().all(|it| it.is_empty())
    }

    /// The first task that no runner matches, and what it needs.
    pub fn missing_runner(&self) -> Option<String> {
        self.execution.unmatched.first().map(|index| self.task(*index).describe())
    }

    pub fn pending_approvals(&self) -> u32 {
        self.execution.asking.len() as u32
    }

    pub fn lost_tasks(&self) -> u32 {
        self.execution.lost.len() as u32
    }

    pub fn has_lost_tasks(&self) -> bool {
        !self.execution.lost.is_empty()
    }

    /// Whether a change may replace it: it only waits, and not for a lost task or in `finally`.
    pub fn is_supersedable(&self) -> bool {
        let Execution { busy, idle, lost, .. } = &*self.execution;
        let waits = idle.first().is_some_and(|index| match self.task(*index).instance().section {
            Section::Lifecycle => true,
            Section::Finally => false,
            _ => self.table.header.stop_reason.is_none(),
        });
        waits && busy.is_empty() && lost.is_empty()
    }

    /// Whether all that comes before the posthooks is behind it.
    pub fn phases_passed(&self) -> bool {
        self.tasks().all(|(instance, row)| {
            instance.section > Section::Phases || row.is_some_and(TaskRow::is_cleared)
        })
    }

    /// Whether the first task that is not behind it is a posthook or a `finally` task.
    pub fn is_at_hooks(&self) -> bool {
        let undone = self.tasks().find(|(_, row)| !row.is_some_and(TaskRow::is_cleared));
        undone.is_some_and(|(instance, _)| {
            matches!(instance.section, Section::Posthook | Section::Finally)
        })
    }

    /// The task whose failure ended it.
    pub fn failed_instance(&self) -> Option<&TaskInstance> {
        match self.table.header.stop_reason {
            Some(StopReason::Failed(index, _)) => self.table.header.instances.get(index.position()),
            _ => None,
        }
    }

    /// The state of an active run, and what it waits for.
    pub fn progress(&self) -> (RunState, String) {
        let Execution { busy, idle, lost, begun, .. } = &*self.execution;
        let state = match (busy.is_empty(), begun.is_empty()) {
            (true, _) => RunState::Waiting,
            (false, true) => RunState::Pending,
            (false, false) => RunState::Running,
        };
        let waiting = lost.first().or(idle.first().filter(|_| busy.is_empty()));
        (state, waiting.map(|index| self.task(*index).describe()).unwrap_or_default())
    }

    /// Whether it waits for a person, or has nothing to do but wait.
    pub fn is_waiting(&self) -> bool {
        !self.execution.asking.is_empty() || self.is_supersedable()
    }

    /// Whether all that it waits for is an object that it has begun to change, such as a rollout.
    pub fn is_amid_work(&self) -> bool {
        let is_at_work = |index: &TaskIndex| {
            self.task(*index).is_owned()
                && matches!(
                    self.task(*index).row().state,
                    TaskState::Yielded { .. } | TaskState::Retrying(_)
                )
        };
        !self.is_held()
            && self.execution.asking.is_empty()
            && self.execution.idle.iter().all(is_at_work)
            && self.has_attempts()
    }

    pub fn is_held(&self) -> bool {
        self.execution.held
    }

    /// Whether the hold keeps a task back, and no other is at work.
    pub fn is_stopped_by_hold(&self) -> bool {
        let mut idle = self.execution.idle.iter();
        self.is_held()
            && self.execution.busy.is_empty()
            && idle.any(|index| self.task(*index).row().state == TaskState::Held)
    }

    /// Whether a person has given up on an attempt of it, or of a run that it retries.
    pub fn has_abandoned_tasks(&self) -> bool {
        self.table.rows.values().any(|row| row.inherited_key.is_some())
    }

    fn sources<'a>(&'a self, run: &'a serde_json::Value, scope: &'a Scope) -> Sources<'a> {
        Sources {
            uid: self.uid,
            metadata: scope.metadata,
            spec: &self.spec,
            inputs: &self.table.header.inputs,
            outputs: scope.outputs,
            secrets: scope.env.secrets,
            run,
        }
    }

    /// A digest of the spec and source that it applies.
    fn checksum(&self) -> Digest {
        self.spec.checksum(&self.table.header.inputs)
    }
}
