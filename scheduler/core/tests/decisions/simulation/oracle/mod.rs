//! The judge. It knows what clients were promised, which runs are stored and what runners really
//! did. It reads none of the core's baselines, deviations, inventories or handovers.

mod declared;
mod destruction;
mod order;
mod ready;
mod runs;
mod safety;

use std::collections::{BTreeMap, BTreeSet};

use windlass_core::*;

use self::{declared::Declared, runs::Runs};
use super::{
    client::Request,
    world::{World, machine_of},
};
use crate::store::Memory;

#[derive(Default)]
pub struct Oracle {
    pub world: World,
    pub counts: Counts,
    books: Books,
    /// Every attempt that has been sent to a runner.
    sent: BTreeSet<AttemptId>,
    /// Every attempt that a runner has started.
    starts: BTreeSet<AttemptId>,
    /// Those whose runner has an outcome to tell, or that a person has given up on.
    finished: BTreeSet<AttemptId>,
    /// The resources for which a runner has been at work since the backup.
    acted_since_backup: BTreeSet<Uid>,
    /// Those of which a restore has lost such work. No outcome is promised for them.
    unaccounted: BTreeSet<Uid>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Counts {
    /// Batches that the scheduler has decided on.
    pub steps: u64,
    pub requests: u64,
    /// Failed attempts and commits, crashes, cut streams, restores and edits by hand.
    pub faults: u64,
    pub runs: u64,
    pub automatic_corrections: u64,
    pub attempts: u64,
    /// Attempts to destroy or to prune.
    pub destructions: u64,
}

/// What the scheduler has been told and has decided. A restore takes this back.
#[derive(Clone, Default)]
pub struct Books {
    declared: Declared,
    runs: BTreeMap<Uid, Runs>,
    /// Started `onLost: wait` attempts of whose outcome the scheduler has not been told.
    unknown: BTreeMap<AttemptId, TaskInstance>,
    /// The approved plans that attempts have been started with.
    applied_plans: BTreeSet<Digest>,
    /// The reasons of the runs that requests have started.
    fired: BTreeSet<(Uid, String)>,
    /// A backup has been restored, and no one has resumed yet.
    held: bool,
}

impl Oracle {
    /// A request has been carried out, and its commit is about to be made.
    pub fn accept(&mut self, request: &Request, reply: &Reply, fleet: &Fleet) {
        self.books.declared.accept(request, reply, fleet);
        match &request.action {
            Action::ResumeAll => self.books.held = false,
            Action::Cancel { name, abandon: true, .. }
            | Action::Retry(name, Retry { abandon: true, .. }) => self.abandon(name),
            _ => {}
        }
    }

    /// Judges a transaction, commits it, and judges what it leads to.
    pub fn commit(&mut self, store: &mut Memory, mut changes: Vec<Change>, fleet: &Fleet) {
        // One transaction may hold several runs of a resource, in any order.
        changes.sort_by_key(|change| match change {
            Change::Put(Record { key: Key::Run(_, run) | Key::Task(_, run, _), .. }) => {
                (false, *run)
            }
            other => (matches!(other, Change::DeleteResource(_)), RunNumber(0)),
        });
        let mut batch = runs::Batch::default();
        let mut has_new_status = false;
        for change in changes {
            if let Change::Put(record) = change {
                safety::assert_sealed(&record);
                has_new_status |= matches!(record.key, Key::Resource(_));
                self.note_record(&record, store, &mut batch);
                store.0.insert(record.key.clone(), record);
                continue;
            }
            if let Change::DeleteResource(uid) = change {
                self.assert_nothing_left(uid);
                self.books.runs.remove(&uid);
                self.books.declared.forget(uid);
            }
            store.commit(&[change]);
        }
        for (uid, header) in &batch.begun {
            self.assert_may_begin(*uid, header, &batch);
            self.assert_may_tear_down(*uid, header);
        }
        self.assert_gates_rechecked(&batch);
        if has_new_status {
            self.assert_group_limit();
            self.assert_ready_is_true(fleet);
        }
    }

    /// Judges an assignment as it is sent.
    pub fn assigned(&mut self, assignment: &Assignment, reach: &Namespaces) {
        self.assert_may_send(assignment, reach);
        if assignment.task.verb != Verb::Observe {
            self.acted_since_backup.insert(assignment.id.task.resource);
            if self.sent.insert(assignment.id) {
                self.assert_in_plan_order(assignment);
                self.assert_destroyed_in_order(assignment);
                self.assert_may_destroy(assignment);
            }
        }
    }

    pub fn started(&mut self, assignment: &Assignment) {
        self.counts.attempts += 1;
        self.counts.destructions +=
            u64::from(matches!(assignment.task.verb, Verb::Destroy | Verb::Prune));
        self.assert_starts_once(assignment);
        if let Some(runs) = self.awaiting(assignment.id) {
            runs.note_attempt(assignment, false);
            self.world.start(assignment);
        }
    }

    /// An attempt has done its work.
    pub fn succeeded(&mut self, assignment: &Assignment) {
        let Some(runs) = self.awaiting(assignment.id) else {
            return;
        };
        runs.note_attempt(assignment, true);
        self.world.succeed(assignment);
        self.assert_made_once(assignment.id.task.resource);
        if let Some(address) = self.address(assignment) {
            self.awaiting(assignment.id).unwrap().reported_address = Some(address);
        }
    }

    /// The address that an attempt has to tell, if it applies a database.
    pub fn address(&self, assignment: &Assignment) -> Option<u64> {
        let is_database = machine_of(&assignment.task.name) == Some(1);
        let tells = is_database && assignment.task.verb == Verb::Apply;
        tells.then(|| self.world.machines.address(assignment))?
    }

    pub fn ended(&mut self, attempt: AttemptId, ending: &Ending) {
        if !matches!(ending, Ending::Interrupted(_)) {
            self.finished.insert(attempt);
        }
    }

    /// A result has reached the scheduler, and its commit has been made.
    pub fn delivered(&mut self, attempt: AttemptId) {
        if self.finished.contains(&attempt) {
            self.books.unknown.remove(&attempt);
        }
    }

    pub fn back_up(&mut self) -> Books {
        let at_work = self.books.runs.iter().filter(|(_, runs)| runs.has_open_attempts());
        self.acted_since_backup = at_work.map(|(uid, _)| *uid).collect();
        self.books.clone()
    }

    pub fn restore(&mut self, backup: Books) {
        self.books = Books { held: true, ..backup };
        self.unaccounted.extend(&self.acted_since_backup);
    }

    /// The runs of an attempt's resource, if the scheduler still waits for the attempt. One that it
    /// has given up on may overlap its successor, which is not promised against: it gets no effect.
    fn awaiting(&mut self, attempt: AttemptId) -> Option<&mut Runs> {
        self.books.runs.get_mut(&attempt.task.resource).filter(|runs| runs.awaits(attempt))
    }

    /// A person has given leave to repeat a resource's Lost attempts, started yet or not.
    fn abandon(&mut self, name: &Name) {
        let uid = self.books.declared.named(name).map(|entry| entry.uid);
        for (uid, runs) in uid.and_then(|uid| self.books.runs.get_key_value(&uid)).into_iter() {
            for attempt in runs.lost_attempts(*uid) {
                self.books.unknown.remove(&attempt);
                self.finished.insert(attempt);
            }
        }
    }
}
