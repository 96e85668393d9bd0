//! The audit log: who changed what, written with the change itself.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    model::{AuditEntry, AuditEvent, Change, Key, Record, Time},
    stored::audit_record,
};

/// About the most memory that the log takes.
const MAX_BYTES: usize = 16 << 20;
const ENTRY_BYTES: usize = 300;
const DETAIL_BYTES: usize = 1000;

#[derive(Default)]
pub(super) struct Audit {
    entries: BTreeMap<u64, AuditEntry>,
    shares: BTreeMap<String, Share>,
    bytes: usize,
}

/// The entries of one requester.
#[derive(Default)]
struct Share {
    numbers: BTreeSet<u64>,
    bytes: usize,
}

fn bytes(AuditEntry { event, .. }: &AuditEntry) -> usize {
    let texts = event.targets.iter().chain(event.namespaces.listed()).chain([&event.detail]);
    ENTRY_BYTES + texts.map(|text| size_of::<String>() + text.len()).sum::<usize>()
}

impl Audit {
    pub fn add(
        &mut self,
        time: Time,
        requester: &str,
        mut event: AuditEvent,
        changes: &mut Vec<Change>,
    ) {
        event.detail.truncate(event.detail.floor_char_boundary(DETAIL_BYTES));
        let entry = AuditEntry { time, requester: requester.to_owned(), event };
        let number = self.entries.last_key_value().map_or(1, |(last, _)| last + 1);
        // Room is made first, so that the newest entry stays and no number is used twice.
        while self.bytes + bytes(&entry) > MAX_BYTES
            && let Some(forgotten) = self.forget_one()
        {
            changes.push(Change::Delete(Key::Audit(forgotten)));
        }
        changes.push(Change::Put(audit_record(number, &entry)));
        self.insert(number, entry);
    }

    /// The entries below a number, newest first.
    pub fn below(&self, number: u64) -> impl Iterator<Item = (u64, &AuditEntry)> {
        self.entries.range(..number).rev().map(|(number, entry)| (*number, entry))
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.entries.iter().map(|(number, entry)| audit_record(*number, entry))
    }

    pub fn insert(&mut self, number: u64, entry: AuditEntry) {
        let share = self.shares.entry(entry.requester.clone()).or_default();
        share.numbers.insert(number);
        share.bytes += bytes(&entry);
        self.bytes += bytes(&entry);
        self.entries.insert(number, entry);
    }

    /// Forgets the oldest entry of whoever takes the most room, so that a busy token cannot push
    /// out what a quiet one did.
    fn forget_one(&mut self) -> Option<u64> {
        let (name, share) = self.shares.iter_mut().max_by_key(|(_, share)| share.bytes)?;
        let number = share.numbers.pop_first()?;
        let freed = bytes(&self.entries.remove(&number)?);
        share.bytes -= freed;
        self.bytes -= freed;
        if share.numbers.is_empty() {
            let name = name.clone();
            self.shares.remove(&name);
        }
        Some(number)
    }
}
