//! Work on very many resources that no one waits for, and that is spread over batches.

use std::{
    collections::{BTreeSet, VecDeque},
    mem,
};

use crate::{
    fleet::resources::Resources,
    model::{Time, Uid},
};

/// A batch wakes few, since a call that arrives meanwhile waits for them. Where batches are far apart, as on
/// a slow disk, it wakes [`WOKEN_A_MILLISECOND`], up to the most.
const FEWEST_WOKEN: usize = 2;
const MOST_WOKEN: usize = 32;
const WOKEN_A_MILLISECOND: usize = 3;
/// Packing is left to the batches that have nothing else to do, and each packs so many.
const PACKED_AT_ONCE: usize = 4;
/// If there are no such batches, up to this many times the usual number stay unpacked.
const UNPACKED_WHILE_BUSY: usize = 4;

pub(super) struct Background {
    /// Packed resources to reconcile. Nothing that they could do is overdue.
    unhurried: VecDeque<Uid>,
    /// How many of those this batch has taken, and so unpacks.
    woken: usize,
    last_batch: Time,
    /// See [`crate::Settings::unpacked`].
    most_unpacked: usize,
}

impl Background {
    pub fn new(most_unpacked: usize) -> Self {
        Self { unhurried: VecDeque::new(), woken: 0, last_batch: Time(0), most_unpacked }
    }

    /// Whether one more that is loaded should be packed at once.
    pub fn is_full(&self, resources: &Resources) -> bool {
        resources.len() >= self.most_unpacked
    }

    pub fn wake_later(&mut self, uid: Uid) {
        self.unhurried.push_back(uid);
    }

    /// Adds this batch's share to `pending`.
    pub fn wake_some(&mut self, now: Time, pending: &mut BTreeSet<Uid>) {
        let pause = now.since(mem::replace(&mut self.last_batch, now)).as_millis() as usize;
        let share = pause.saturating_mul(WOKEN_A_MILLISECOND).clamp(FEWEST_WOKEN, MOST_WOKEN);
        self.woken = self.unhurried.len().min(share);
        pending.extend(self.unhurried.drain(..self.woken));
    }

    /// How many of the resources at rest stay unpacked after a batch that has touched so many.
    pub fn to_keep(&self, resources: &Resources, touched: usize) -> usize {
        let spare = if touched <= self.woken { PACKED_AT_ONCE } else { 0 };
        let kept = resources.idle().saturating_sub(self.woken + spare);
        kept.clamp(self.most_unpacked, self.most_unpacked.saturating_mul(UNPACKED_WHILE_BUSY))
    }

    /// Whether there is work for a batch that has no events.
    pub fn has_work(&self, resources: &Resources) -> bool {
        !self.unhurried.is_empty() || resources.idle() > self.most_unpacked
    }
}
