//! Which blobs are stored, and the removal of those that nothing needs.

use std::{collections::HashMap, time::Duration};

use windlass_core::{Digest, Fleet, Time};

use super::seconds;
use crate::store::{Batch, BlobWrite};

/// How long an unused blob stays after it was last uploaded or asked about.
const KEPT_SECONDS: i64 = 3600;
/// Asking again within this time is not worth a commit.
const TOUCH_SECONDS: i64 = 60;

const SWEEP_INTERVAL: Duration = Duration::from_secs(300);
/// Removing a blob visits all its pages, so one batch removes only a few.
const SWEEP_BLOBS: usize = 16;

pub(super) struct Blobs {
    touched: HashMap<String, i64>,
    next_sweep: Time,
}

impl Blobs {
    pub fn new(stored: Vec<(String, i64)>, first_sweep: Time) -> Self {
        Self {
            touched: stored.into_iter().collect(),
            next_sweep: first_sweep,
        }
    }

    pub fn contains(&self, digest: &str) -> bool {
        self.touched.contains_key(digest)
    }

    pub fn touch(&mut self, digests: Vec<String>, now: Time, batch: &mut Batch) {
        let time = seconds(now);
        for digest in digests {
            if (self.touched.get(&digest)).is_some_and(|touched| time - touched >= TOUCH_SECONDS) {
                batch.blobs.push(BlobWrite::Touch { digest, time });
            }
        }
    }

    /// Adds removals to `batch` when they are due, unless it may be renewing a blob.
    pub fn sweep(&mut self, fleet: &Fleet, now: Time, batch: &mut Batch) {
        if now < self.next_sweep || !batch.blobs.is_empty() {
            return;
        }
        let since = seconds(now) - KEPT_SECONDS - TOUCH_SECONDS;
        let in_use = fleet.blobs_in_use();
        let unused = (self.touched.iter())
            .filter(|(_, touched)| **touched < since)
            .map(|(digest, _)| Digest(digest.clone()))
            .filter(|digest| !in_use.contains(digest));
        (batch.blobs).extend(
            unused
                .take(SWEEP_BLOBS)
                .map(|digest| BlobWrite::Remove(digest.0)),
        );
        if batch.blobs.len() < SWEEP_BLOBS {
            batch.blobs.push(BlobWrite::AbandonIdle { since });
            self.next_sweep = now + SWEEP_INTERVAL;
        }
    }

    pub fn committed(&mut self, batch: &Batch) {
        for write in &batch.blobs {
            match write {
                BlobWrite::Finish { digest, time, .. } | BlobWrite::Touch { digest, time } => {
                    self.touched.insert(digest.clone(), *time);
                }
                BlobWrite::Remove(digest) => drop(self.touched.remove(digest)),
                _ => {}
            }
        }
    }
}
