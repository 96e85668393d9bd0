//! The runs that are stored, and what their attempts really came to.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use windlass_core::*;

use super::Oracle;
use crate::{simulation::world::machine_of, store::Memory};

/// Those of one resource.
#[derive(Clone)]
pub struct Runs {
    pub latest: RunHeader,
    pub rows: BTreeMap<TaskIndex, TaskRow>,
    /// The latest run that applies the spec.
    pub applied: Option<Applying>,
    /// The address that its database's task has last output.
    pub reported_address: Option<u64>,
    /// The last such address that has reached the scheduler.
    pub address: Option<u64>,
}

#[derive(Clone)]
pub struct Applying {
    pub generation: Generation,
    /// Whether each task's last attempt has succeeded, in this run or in those that it retries.
    pub tasks: Vec<(TaskInstance, Option<bool>)>,
}

/// What one transaction does to runs.
#[derive(Default)]
pub struct Batch {
    pub begun: Vec<(Uid, RunHeader)>,
    /// The resources that have been granted an approval.
    pub approved: BTreeSet<Uid>,
    /// The tasks whose turn has come, and that nothing holds back.
    pub released: Vec<(Uid, TaskIndex)>,
}

impl Applying {
    /// What a retry may take for a task's result. One that has been added to a plan whose work is
    /// done need not run: the rule on what is deployed judges whether the edit called for a run.
    fn result_for(&self, task: &TaskInstance) -> Option<bool> {
        if let Some((_, result)) = self.tasks.iter().find(|(it, _)| it == task) {
            return *result;
        }
        let of_plan = || self.tasks.iter().filter(|(it, _)| it.plan == task.plan);
        let last = of_plan().rfind(|(it, _)| it.section == Section::Phases);
        let is_done = last.is_some_and(|(_, result)| *result == Some(true))
            || of_plan().any(|(it, result)| it.section == Section::Posthook && result.is_some());
        (task.section <= Section::Prehook || task.section == Section::Phases && is_done)
            .then_some(true)
    }
}

impl Runs {
    pub fn active(&self) -> Option<&RunHeader> {
        Some(&self.latest).filter(|header| header.ended.is_none())
    }

    pub fn awaits(&self, attempt: AttemptId) -> bool {
        let open = self.rows.get(&attempt.task.index).and_then(TaskRow::open_attempt);
        self.latest.number == attempt.task.run && open.is_some_and(|it| it.nonce == attempt.nonce)
    }

    pub fn has_open_attempts(&self) -> bool {
        self.rows.values().any(|row| row.open_attempt().is_some())
    }

    pub fn lost_attempts(&self, resource: Uid) -> impl Iterator<Item = AttemptId> {
        let lost = self.rows.iter().filter(|(_, row)| matches!(row.state, TaskState::Lost { .. }));
        lost.map(move |(index, row)| AttemptId {
            task: TaskId { resource, run: self.latest.number, index: *index },
            nonce: row.attempts.last().unwrap().nonce,
        })
    }

    pub fn note_attempt(&mut self, assignment: &Assignment, succeeded: bool) {
        if let (Purpose::Apply, Some(applied)) = (self.latest.purpose, &mut self.applied) {
            applied.tasks[assignment.id.task.index.position()].1 = Some(succeeded);
        }
    }

    fn after(earlier: Option<Self>, header: RunHeader) -> Self {
        let (mut applied, reported_address, address) =
            earlier.map(|it| (it.applied, it.reported_address, it.address)).unwrap_or_default();
        if header.purpose == Purpose::Apply {
            let retried = applied.filter(|_| header.retry_of.is_some());
            let result = |instance: &TaskInstance| {
                (instance.clone(), retried.as_ref().and_then(|it| it.result_for(instance)))
            };
            let tasks = header.instances.iter().map(result).collect();
            applied = Some(Applying { generation: header.generation(), tasks });
        }
        Self { latest: header, rows: BTreeMap::new(), applied, reported_address, address }
    }
}

fn decode<T: DeserializeOwned>(record: &Record) -> T {
    serde_json::from_slice(&record.body).unwrap()
}

impl Oracle {
    /// Takes in a record that is about to be put into `store`.
    pub(super) fn note_record(&mut self, record: &Record, store: &Memory, batch: &mut Batch) {
        match record.key {
            Key::Run(uid, number) => match self.books.runs.get_mut(&uid) {
                Some(runs) if runs.latest.number == number => {
                    let (old, new) = (&runs.latest, decode::<RunHeader>(record));
                    assert_stays_ended(old, &new);
                    assert!(
                        old.stop_reason.is_none() || old.stop_reason == new.stop_reason,
                        "the halt of run {uid}/{number} was undone"
                    );
                    runs.latest = new;
                }
                Some(runs) if runs.latest.number > number => {
                    assert_stays_ended(&decode(&store.0[&record.key]), &decode(record))
                }
                _ => self.note_run(uid, decode(record), batch),
            },
            Key::Task(uid, number, index) => {
                let runs = self.books.runs.get_mut(&uid).unwrap();
                let old = runs.rows.get(&index);
                if runs.latest.number != number || old.is_some_and(|row| row.state.has_ended()) {
                    return assert_unchanged(record, store);
                }
                let row: TaskRow = decode(record);
                let task = &runs.latest.instances[index.position()];
                match row.state {
                    _ if row.kept_from.is_some() => {}
                    TaskState::Approved(_) => _ = batch.approved.insert(uid),
                    TaskState::Queued { .. } | TaskState::Running if old.is_none() => {
                        batch.released.push((uid, index))
                    }
                    TaskState::Succeeded
                        if task.verb == Verb::Apply && machine_of(&task.name) == Some(1) =>
                    {
                        runs.address = runs.reported_address
                    }
                    TaskState::Succeeded
                        if task.verb == Verb::Destroy && machine_of(&task.name) == Some(1) =>
                    {
                        runs.address = None
                    }
                    _ => {}
                }
                runs.rows.insert(index, row);
            }
            _ => {}
        }
    }

    fn note_run(&mut self, uid: Uid, header: RunHeader, batch: &mut Batch) {
        self.counts.runs += 1;
        self.counts.automatic_corrections += u64::from(header.cause == Cause::Drift);
        let earlier = self.books.runs.remove(&uid);
        assert!(
            earlier.as_ref().and_then(Runs::active).is_none(),
            "run {uid}/{} began while another was active",
            header.number
        );
        assert!(
            !header.reason.contains("request")
                || self.books.fired.insert((uid, header.reason.clone())),
            "{} fired twice",
            header.reason
        );
        batch.approved.remove(&uid);
        batch.released.retain(|(owner, _)| *owner != uid);
        batch.begun.push((uid, header.clone()));
        self.books.runs.insert(uid, Runs::after(earlier, header));
    }
}

/// All that an ended run may still learn is when its resource became Ready.
fn assert_stays_ended(old: &RunHeader, new: &RunHeader) {
    if old.ended.is_some() {
        let mut old = old.clone();
        old.ready = old.ready.or(new.ready);
        assert!(old == *new, "the end of run {} was undone", old.number);
    }
}

fn assert_unchanged(record: &Record, store: &Memory) {
    assert!(store.0.get(&record.key) == Some(record), "the result {:?} was undone", record.key);
}
