//! Records that could not be loaded. Each costs only what it belongs to, and stays in the store as
//! it is, for a release that can read it.

use std::collections::BTreeMap;

use super::Fleet;
use crate::{
    model::{Damaged, Name, Record, Refusal, Uid},
    resource::{PartRecords, Resource},
};

#[derive(Default)]
pub(super) struct Unreadable {
    /// The resources that are set aside. The index has a stand-in for each, which never changes.
    pub resources: BTreeMap<Uid, Damaged>,
    /// Records of any other kind, which count as missing.
    pub others: Vec<Damaged>,
}

impl Fleet {
    /// What was left out at the load. While there is any, some archives may be in use unknown to
    /// [`Self::blobs_in_use`].
    pub fn unreadable(&self) -> impl Iterator<Item = &Damaged> {
        self.unreadable.resources.values().chain(&self.unreadable.others)
    }

    /// Puts a stand-in where a resource should be. Its revision is new, so that watches and alerts
    /// tell of it.
    pub(super) fn set_aside(
        &mut self,
        uid: Uid,
        records: (&Record, &PartRecords),
        damage: Damaged,
    ) {
        self.counters.revision += 1;
        let (revision, now) = (self.counters.revision, self.dispatcher.calendar());
        let stand_in = Resource::stand_in(uid, revision, records, advice(&damage), now);
        self.handovers.update(&stand_in, &mut self.pending);
        self.index.insert(Box::new(stand_in));
        self.unreadable.resources.insert(uid, damage);
        self.save_globals();
    }

    pub(super) fn is_set_aside(&self, uid: Uid) -> bool {
        self.unreadable.resources.contains_key(&uid)
    }

    /// Refuses to change a resource that is set aside.
    pub(super) fn check_readable(&self, name: &Name) -> Result<(), Refusal> {
        match self.index.named(name).and_then(|it| self.unreadable.resources.get(&it.uid())) {
            Some(damage) => Err(Refusal::Precondition(format!("{name}: {}", advice(damage)))),
            None => Ok(()),
        }
    }
}

fn advice(damage: &Damaged) -> String {
    format!(
        "it is set aside, because {damage}. Start a release that can read it, restore a backup, or \
         forget it with `windlass delete --orphan`"
    )
}
