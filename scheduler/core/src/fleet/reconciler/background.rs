//! Work on very many resources that no one waits for, and that is spread over batches.

use std::{
    collections::{BTreeSet, VecDeque},
    mem,
    time::Duration,
};

use crate::{
    fleet::resources::Resources,
    model::{Time, Uid},
};

/// A batch wakes one, since a read that arrives meanwhile waits for it. Where batches are far apart, as on a
/// slow disk, it wakes this many, up to the most.
const WOKEN_A_MILLISECOND: usize = 3;
const MOST_WOKEN: usize = 32;
/// A batch for which a read waits wakes none, unless none has been woken for this long.
const LONG_PAUSE: Duration = Duration::from_millis(4);
/// Packing is left to the batches that have nothing else to do, and each packs so many.
const PACKED_AT_ONCE: usize = 2;
/// If there are no such batches, up to this many times the usual number stay unpacked.
const UNPACKED_WHILE_BUSY: usize = 4;

pub(super) struct Background {
    /// Packed resources to reconcile. Nothing that they could do is overdue.
    unhurried: VecDeque<Uid>,
    /// How many of those this batch has taken, and so unpacks.
    woken: usize,
    last_share: Time,
    /// A read waits for this batch.
    is_hurried: bool,
    /// See [`crate::Settings::unpacked`].
    most_unpacked: usize,
}

impl Background {
    pub fn new(most_unpacked: usize) -> Self {
        Self {
            unhurried: VecDeque::new(),
            woken: 0,
            last_share: Time(0),
            is_hurried: false,
            most_unpacked,
        }
    }

    /// Whether one more that is loaded should be packed at once.
    pub fn is_full(&self, resources: &Resources) -> bool {
        resources.len() >= self.most_unpacked
    }

    pub fn wake_later(&mut self, uid: Uid) {
        self.unhurried.push_back(uid);
    }

    pub fn hurry(&mut self) {
        self.is_hurried = true;
    }

    /// Adds this batch's share to `pending`.
    pub fn wake_some(&mut self, now: Time, pending: &mut BTreeSet<Uid>) {
        let (pause, mut share) = (now.since(self.last_share), 0);
        if !self.is_hurried || pause >= LONG_PAUSE {
            self.last_share = now;
            share = (pause.as_millis() as usize)
                .saturating_mul(WOKEN_A_MILLISECOND)
                .clamp(1, MOST_WOKEN);
        }
        self.woken = self.unhurried.len().min(share);
        pending.extend(self.unhurried.drain(..self.woken));
    }

    /// Ends a batch that has touched so many, and says how many of the resources at rest stay unpacked.
    pub fn end_batch(&mut self, resources: &Resources, touched: usize) -> usize {
        let is_idle = !mem::take(&mut self.is_hurried) && touched <= self.woken;
        let spare = if is_idle { PACKED_AT_ONCE } else { 0 };
        let kept = resources.idle().saturating_sub(self.woken + spare);
        kept.clamp(self.most_unpacked, self.most_unpacked.saturating_mul(UNPACKED_WHILE_BUSY))
    }

    /// Whether there is work for a batch that has no events.
    pub fn has_work(&self, resources: &Resources) -> bool {
        !self.unhurried.is_empty() || resources.idle() > self.most_unpacked
    }
}
