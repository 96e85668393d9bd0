//! Records that could not be loaded. Each costs only what it belongs to, and stays in the store as
//! it is, for a release that can read it.

use std::collections::BTreeMap;

use crate::model::{Damaged, Uid};

#[derive(Default)]
pub(super) struct Unreadable {
    /// The resources that are set aside. The index has a stand-in for each, which never changes.
    pub resources: BTreeMap<Uid, Damaged>,
    /// Records of any other kind, which count as missing.
    pub others: Vec<Damaged>,
}

pub(super) fn advice(damage: &Damaged) -> String {
    format!(
        "it is set aside, because {damage}. Start a release that can read it, restore a backup, or \
         forget it with `windlass delete --orphan`"
    )
}
