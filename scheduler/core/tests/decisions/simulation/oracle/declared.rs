//! What clients have declared and asked for, as far as the scheduler has accepted it.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
    rc::Rc,
};

use windlass_core::*;

use crate::simulation::{
    client::Request,
    files::{File, Machine, SIDE_APPLIER},
};

#[derive(Clone, Default)]
pub struct Declared {
    /// The latest resource of each file, even if it is gone.
    entries: BTreeMap<usize, Entry>,
    /// The version of each namespace's Secret.
    pub secrets: BTreeMap<&'static str, u64>,
}

#[derive(Clone)]
pub struct Entry {
    pub uid: Uid,
    pub file: Rc<File>,
    pub generations: BTreeMap<Generation, Rc<File>>,
    pub life: Life,
    /// By `windlass suspend`.
    pub suspended: bool,
    /// The resources downstream that were being deleted when this one's deletion was asked for.
    pub goes_after: BTreeSet<Uid>,
    /// The tasks that some retry was asked to skip.
    pub skipped: BTreeSet<String>,
    /// The machines that some spec has said to leave standing.
    pub orphaned: [bool; 2],
    /// Some `spec.plan` has had changes run a plan that deploys nothing.
    pub diverted: bool,
    /// The parts that an apply has taken from it and given to a task that its own next run does
    /// not have, by the file of that task.
    pub handed_over: BTreeMap<usize, u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Life {
    Declared,
    Deleting,
    /// It is to go, and leave its objects standing.
    Orphaned,
    Gone,
}

impl Declared {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| entry.life != Life::Gone)
    }

    pub fn get(&self, uid: Uid) -> Option<&Entry> {
        self.entries().find(|entry| entry.uid == uid)
    }

    pub fn named(&self, name: &Name) -> Option<&Entry> {
        self.entries().find(|it| it.file.name == name.name && it.file.namespace == name.namespace)
    }

    /// All that a resource depends on, from the nearest.
    pub fn upstream<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        let dependency = |of: &&Entry| self.entries().find(|it| of.file.depends_on(&it.file));
        iter::successors(Some(entry), dependency).skip(1)
    }

    pub fn forget(&mut self, uid: Uid) {
        self.entries.values_mut().filter(|it| it.uid == uid).for_each(|it| it.life = Life::Gone);
    }

    pub fn accept(&mut self, request: &Request, reply: &Reply, fleet: &Fleet) {
        self.secrets.extend(request.secrets.iter().map(|(name, it)| (*name, u64::from(*it))));
        let slot = |name| self.named(name).map(|entry| entry.file.slot);
        match (&request.action, reply) {
            (Action::Apply { dry_run: false, .. }, Reply::Applied(results)) => {
                self.note_moves(&request.files);
                let generations = results.iter().filter_map(|result| result.generation);
                for (file, generation) in request.files.iter().zip(generations) {
                    self.declare(
                        file,
                        fleet.resource(&file.full_name()).unwrap().uid(),
                        generation,
                    );
                }
            }
            (Action::Retry(name, retry), _) => {
                if let Some(entry) = slot(name).and_then(|slot| self.entries.get_mut(&slot)) {
                    entry.skipped.extend(retry.skip.iter().cloned());
                }
            }
            (action @ (Action::Suspend(name) | Action::Resume(name)), _) => {
                if let Some(entry) = slot(name).and_then(|slot| self.entries.get_mut(&slot)) {
                    entry.suspended = matches!(action, Action::Suspend(_));
                }
            }
            (Action::Delete { name, orphan, .. }, _) => {
                slot(name).into_iter().for_each(|slot| self.delete(slot, *orphan))
            }
            _ => {}
        }
    }

    fn declare(&mut self, file: &Rc<File>, uid: Uid, generation: Generation) {
        self.entries.retain(|slot, entry| *slot != file.slot || entry.life != Life::Gone);
        let entry = self.entries.entry(file.slot).or_insert_with(|| Entry {
            uid,
            file: file.clone(),
            generations: BTreeMap::new(),
            life: Life::Declared,
            suspended: false,
            goes_after: BTreeSet::new(),
            skipped: BTreeSet::new(),
            orphaned: [false; 2],
            diverted: false,
            handed_over: BTreeMap::new(),
        });
        assert!(
            entry.uid == uid,
            "Destruction: {} is a new resource, and pruning {} would destroy what it declares",
            file.name,
            entry.file.name
        );
        entry.file = file.clone();
        // What it declares again is no longer on its way to another.
        let own = file.body.appliers().fold(0, |all, (_, parts)| all | parts);
        entry.handed_over.values_mut().for_each(|parts| *parts &= !own);
        entry.generations.insert(generation, file.clone());
        entry.diverted |= file.plan == Some("backup");
        for (orphaned, machine) in entry.orphaned.iter_mut().zip(file.body.machines) {
            *orphaned |= machine == Machine::Orphaned;
        }
    }

    fn note_moves(&mut self, files: &[Rc<File>]) {
        let old = |file: &File| Some(&self.entries().find(|it| it.file.slot == file.slot)?.file);
        let mut moves = Vec::new();
        for (giver, taker) in files.iter().flat_map(|it| iter::repeat(it).zip(files)) {
            let is_leaving = |it: &Entry| it.file.slot == taker.slot && it.life != Life::Declared;
            let Some(before) = old(giver).filter(|_| !self.entries().any(is_leaving)) else {
                continue;
            };
            let pairs = before.body.parts.iter().zip(giver.body.parts);
            let dropped = pairs.fold(0, |all, (before, after)| all | before & !after);
            let parts = |file: &File| match giver.slot == taker.slot {
                true => file.body.parts[SIDE_APPLIER],
                false => file.body.all_parts(),
            };
            let gained = parts(taker) & !old(taker).map_or(0, |it| parts(it));
            moves.push((giver.slot, taker.slot, dropped & gained));
        }
        for (giver, taker, parts) in moves {
            *self.entries.get_mut(&giver).unwrap().handed_over.entry(taker).or_default() |= parts;
        }
        for file in files {
            self.limit_handovers(file.slot, file.body.all_parts());
        }
    }

    /// A file takes over no more than these `parts` from now on.
    fn limit_handovers(&mut self, slot: usize, parts: u64) {
        for entry in self.entries.values_mut() {
            entry.handed_over.entry(slot).and_modify(|it| *it &= parts);
        }
    }

    fn delete(&mut self, slot: usize, orphan: bool) {
        self.limit_handovers(slot, 0);
        let own = self.entries[&slot].clone();
        let dependants = self.entries.values().filter(|it| it.file.depends_on(&own.file));
        let downstream = dependants.flat_map(|it| it.goes_after.iter().copied().chain([it.uid]));
        let goes_after = match own.life {
            Life::Declared => downstream.collect(),
            _ => own.goes_after,
        };
        let life =
            if orphan || own.life == Life::Orphaned { Life::Orphaned } else { Life::Deleting };
        self.entries.insert(slot, Entry { life, goes_after, ..own });
    }
}
