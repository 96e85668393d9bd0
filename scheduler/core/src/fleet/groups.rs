//! Concurrency groups: who has a slot, who has failed, and who waits. Their names are fleet-wide.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use crate::model::{GroupCounts, GroupSlot, Rule, Uid, Waiter};

#[derive(Default)]
struct Group {
    holding: BTreeSet<Uid>,
    failed: BTreeSet<Uid>,
    /// Those that are in both.
    fixing: BTreeSet<Uid>,
    /// Those that wait, by the rule that each goes by and by whether it has a run. In each line the
    /// failed come first, so if the first cannot start, none can.
    waiting: BTreeMap<(Rule, bool), BTreeSet<(Reverse<bool>, Uid)>>,
}

#[derive(Default)]
pub(super) struct Groups(BTreeMap<String, Group>);

impl Group {
    /// What those that wait under each rule are told: whether the group is halted, and if so
    /// whether a run may yet fix it.
    fn outlooks(&self) -> Vec<Option<bool>> {
        let halted = |most: &u32| self.failed.len() >= *most as usize;
        self.waiting
            .keys()
            .map(|((_, most), _)| most.filter(halted).map(|_| self.fixing.is_empty()))
            .collect()
    }
}

impl Groups {
    /// The counts of a group without one resource.
    pub fn others(&self, name: &str, uid: Uid) -> GroupCounts {
        let count = |members: &BTreeSet<Uid>| members.len() - usize::from(members.contains(&uid));
        let counts = |group: &Group| GroupCounts {
            holding: count(&group.holding),
            failed: count(&group.failed),
            fixing: count(&group.fixing),
        };
        self.0.get(name).map(counts).unwrap_or_default()
    }

    pub fn failed(&self, name: &str) -> Vec<Uid> {
        self.0.get(name).iter().flat_map(|group| &group.failed).copied().collect()
    }

    /// Moves a resource from one slot to another, and adds those whom that concerns to `woken`:
    /// the first in line, or all if the group's outlook has changed.
    pub fn shift(
        &mut self,
        uid: Uid,
        old: Option<&GroupSlot>,
        new: Option<&GroupSlot>,
        woken: &mut BTreeSet<Uid>,
    ) {
        for name in old.iter().chain(&new).map(|slot| &slot.group) {
            let group = self.0.entry(name.clone()).or_default();
            let before = group.outlooks();
            let slot = new.filter(|slot| slot.group == *name);
            for (set, member) in [
                (&mut group.holding, slot.is_some_and(|slot| slot.holding)),
                (&mut group.failed, slot.is_some_and(|slot| slot.failed)),
                (&mut group.fixing, slot.is_some_and(|slot| slot.holding && slot.failed)),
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
        group.waiting.entry(waiter.line()).or_default().insert((Reverse(waiter.failed), uid));
    }

    /// Takes a resource out of the line, and wakes the next in it.
    pub fn leave(&mut self, waiter: &Waiter, uid: Uid, woken: &mut BTreeSet<Uid>) {
        let Some(group) = self.0.get_mut(&waiter.group) else {
            return;
        };
        let Some(waiting) = group.waiting.get_mut(&waiter.line()) else {
            return;
        };
        waiting.remove(&(Reverse(waiter.failed), uid));
        match waiting.first() {
            Some((_, next)) => drop(woken.insert(*next)),
            None => drop(group.waiting.remove(&waiter.line())),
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
