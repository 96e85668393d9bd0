//! Concurrency groups: who has a slot, who has failed, and who waits. Their names are fleet-wide.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use crate::model::{GroupCounts, GroupSlot, Rule, Stage, Uid, Waiter};

/// Those that wait under one rule. The failed come first, so if the first cannot start, none can.
type Line = BTreeSet<(Reverse<bool>, Uid)>;

#[derive(Default)]
struct Group {
    holding: BTreeSet<Uid>,
    failed: BTreeSet<Uid>,
    /// Those that are in both.
    fixing: BTreeSet<Uid>,
    /// Those that wait at [`Stage::Blocked`].
    blocked: BTreeSet<Uid>,
    waiting: BTreeMap<(Rule, Stage), Line>,
}

/// All that those who wait are told, whatever their rule.
#[derive(Clone, Copy)]
struct Outlook {
    failures: usize,
    is_fixing: bool,
    /// There are holders, and none goes on without a person.
    is_jammed: bool,
}

impl Outlook {
    fn under(self, (_, most): Rule) -> (Option<bool>, bool) {
        let is_halted = most.is_some_and(|most| self.failures >= most as usize);
        (is_halted.then_some(self.is_fixing), self.is_jammed)
    }
}

#[derive(Default)]
pub(super) struct Groups(BTreeMap<String, Group>);

impl Group {
    fn outlook(&self) -> Outlook {
        Outlook {
            failures: self.failed.len(),
            is_fixing: !self.fixing.is_empty(),
            is_jammed: !self.holding.is_empty() && self.blocked.len() >= self.holding.len(),
        }
    }

    fn is_unused(&self) -> bool {
        self.holding.is_empty() && self.failed.is_empty() && self.waiting.is_empty()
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
            blocked: count(&group.blocked),
        };
        self.0.get(name).map(counts).unwrap_or_default()
    }

    pub fn failed(&self, name: &str) -> Vec<Uid> {
        self.0.get(name).iter().flat_map(|group| &group.failed).copied().collect()
    }

    /// Moves a resource from one slot to another, and wakes the first of each line.
    pub fn shift(
        &mut self,
        uid: Uid,
        old: Option<&GroupSlot>,
        new: Option<&GroupSlot>,
        woken: &mut BTreeSet<Uid>,
    ) {
        for name in old.iter().chain(&new).map(|slot| &slot.group) {
            let slot = new.filter(|slot| slot.group == *name);
            let (holding, failed) = slot.map_or((false, false), |it| (it.holding, it.failed));
            self.edit(name, woken, |group, woken| {
                for (set, is_member) in [
                    (&mut group.holding, holding),
                    (&mut group.failed, failed),
                    (&mut group.fixing, holding && failed),
                ] {
                    if is_member {
                        set.insert(uid)
                    } else {
                        set.remove(&uid)
                    };
                }
                woken.extend(group.waiting.values().filter_map(|line| Some(line.first()?.1)));
            });
        }
    }

    pub fn wait(&mut self, waiter: &Waiter, uid: Uid, woken: &mut BTreeSet<Uid>) {
        self.edit(&waiter.group, woken, |group, _| {
            group.blocked.extend((waiter.stage == Stage::Blocked).then_some(uid));
            group.waiting.entry(waiter.line()).or_default().insert((Reverse(waiter.failed), uid));
        });
    }

    /// Takes a resource out of its line, and wakes the next in it.
    pub fn leave(&mut self, waiter: &Waiter, uid: Uid, woken: &mut BTreeSet<Uid>) {
        self.edit(&waiter.group, woken, |group, woken| {
            group.blocked.remove(&uid);
            let line = group.waiting.entry(waiter.line()).or_default();
            line.remove(&(Reverse(waiter.failed), uid));
            match line.first() {
                Some((_, next)) => drop(woken.insert(*next)),
                None => drop(group.waiting.remove(&waiter.line())),
            }
        });
    }

    /// Makes a change, and wakes all for whom the group's outlook has changed.
    fn edit(
        &mut self,
        name: &str,
        woken: &mut BTreeSet<Uid>,
        change: impl FnOnce(&mut Group, &mut BTreeSet<Uid>),
    ) {
        let group = self.0.entry(name.to_owned()).or_default();
        let before = group.outlook();
        change(group, woken);
        let after = group.outlook();
        for ((rule, _), line) in &group.waiting {
            if before.under(*rule) != after.under(*rule) {
                woken.extend(line.iter().map(|(_, uid)| uid));
            }
        }
        if group.is_unused() {
            self.0.remove(name);
        }
    }
}
