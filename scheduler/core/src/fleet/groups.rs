//! Concurrency groups: who has a place, who has failed, and who waits. Their names are fleet-wide.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use windlass_spec::Concurrency;

use crate::Uid;

/// What a resource counts for in a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GroupSlot {
    pub group: String,
    /// It is between the start of a run and Ready.
    pub holding: bool,
    /// It has failed, and has been neither Ready nor forgiven since.
    pub failed: bool,
}

#[derive(Default)]
struct Group {
    holding: BTreeSet<Uid>,
    failed: BTreeSet<Uid>,
    /// Those that wait, by the rule that each goes by. Within a rule the failed come first, so if
    /// the first cannot start, none can.
    waiting: BTreeMap<Rule, BTreeSet<(Reverse<bool>, Uid)>>,
}

/// `limit` and `haltAfterFailures`.
pub(crate) type Rule = (u32, Option<u32>);

#[derive(Default)]
pub(crate) struct Groups(BTreeMap<String, Group>);

/// A resource's entry in a group's queue.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Waiter {
    group: String,
    rule: Rule,
    failed: bool,
}

impl Waiter {
    pub fn new(rule: &Concurrency, failed: bool) -> Self {
        Self { group: rule.group.clone(), rule: (rule.limit, rule.halt_after_failures), failed }
    }
}

impl Group {
    /// What those that wait under each rule are told: whether the group is halted, and if so
    /// whether a run may yet mend it.
    fn outlooks(&self) -> Vec<Option<bool>> {
        let halted = |most: &u32| self.failed.len() >= *most as usize;
        self.waiting
            .keys()
            .map(|(_, most)| most.filter(halted).map(|_| self.holding.is_empty()))
            .collect()
    }
}

impl Groups {
    /// How many hold a place in a group, and how many have failed.
    pub fn counts(&self, name: &str) -> (usize, usize) {
        self.0.get(name).map_or((0, 0), |group| (group.holding.len(), group.failed.len()))
    }

    pub fn failed(&self, name: &str) -> Vec<Uid> {
        self.0.get(name).iter().flat_map(|group| &group.failed).copied().collect()
    }

    /// Moves a resource from one place to another, and adds those whom that concerns to `woken`:
    /// the first in line, or all if the group's outlook has changed.
    pub fn shift(
        &mut self,
        uid: Uid,
        old: Option<&GroupSlot>,
        new: Option<&GroupSlot>,
        woken: &mut BTreeSet<Uid>,
    ) {
        for name in old.iter().chain(&new).map(|place| &place.group) {
            let group = self.0.entry(name.clone()).or_default();
            let before = group.outlooks();
            let place = new.filter(|place| place.group == *name);
            for (set, member) in [
                (&mut group.holding, place.is_some_and(|place| place.holding)),
                (&mut group.failed, place.is_some_and(|place| place.failed)),
            ] {
                if member {
                    set.insert(uid)
                } else {
                    set.remove(&uid)
                };
            }
            let outlooks = before.into_iter().zip(group.outlooks());
            for (waiting, (before, after)) in group.waiting.values().zip(outlooks) {
                let count = if before == after { 1 } else { usize::MAX };
                woken.extend(waiting.iter().take(count).map(|(_, uid)| uid));
            }
            self.tidy(name);
        }
    }

    pub fn wait(&mut self, waiter: &Waiter, uid: Uid) {
        let group = self.0.entry(waiter.group.clone()).or_default();
        group.waiting.entry(waiter.rule).or_default().insert((Reverse(waiter.failed), uid));
    }

    /// Takes a resource out of the line, and wakes the next in it.
    pub fn leave(&mut self, waiter: &Waiter, uid: Uid, woken: &mut BTreeSet<Uid>) {
        let Some(group) = self.0.get_mut(&waiter.group) else {
            return;
        };
        let Some(waiting) = group.waiting.get_mut(&waiter.rule) else {
            return;
        };
        waiting.remove(&(Reverse(waiter.failed), uid));
        match waiting.first() {
            Some((_, next)) => drop(woken.insert(*next)),
            None => drop(group.waiting.remove(&waiter.rule)),
        }
        self.tidy(&waiter.group);
    }

    fn tidy(&mut self, name: &str) {
        let unused = |group: &Group| {
            group.holding.is_empty() && group.failed.is_empty() && group.waiting.is_empty()
        };
        if self.0.get(name).is_some_and(unused) {
            self.0.remove(name);
        }
    }
}
