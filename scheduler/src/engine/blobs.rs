//! Which blobs are stored, and the removal of those that nothing needs.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use windlass_core::{Digest, Time};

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
        Self { touched: stored.into_iter().collect(), next_sweep: first_sweep }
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
    pub fn sweep(
        &mut self,
        in_use: impl FnOnce() -> BTreeSet<Digest>,
        now: Time,
        batch: &mut Batch,
    ) {
        if now < self.next_sweep || !batch.blobs.is_empty() {
            return;
        }
        let since = seconds(now) - KEPT_SECONDS - TOUCH_SECONDS;
        let in_use = in_use();
        let unused = (self.touched.iter())
            .filter(|(_, touched)| **touched < since)
            .map(|(digest, _)| Digest(digest.clone()))
            .filter(|digest| !in_use.contains(digest));
        (batch.blobs).extend(unused.take(SWEEP_BLOBS).map(|digest| BlobWrite::Remove(digest.0)));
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

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn swept(blobs: &mut Blobs, minutes: u32) -> Vec<String> {
        let mut batch = Batch::default();
        let in_use = || [Digest("used".into())].into();
        blobs.sweep(in_use, Time(0) + MINUTE * minutes, &mut batch);
        blobs.committed(&batch);
        let removed = batch.blobs.into_iter().filter_map(|write| match write {
            BlobWrite::Remove(digest) => Some(digest),
            _ => None,
        });
        removed.collect()
    }

    #[test]
    fn an_unused_blob_goes_an_hour_after_it_was_last_asked_about() {
        let stored = ["used", "asked", "idle"].map(|digest| (digest.to_owned(), 0));
        let mut blobs = Blobs::new(stored.into(), Time(0));
        let mut batch = Batch::default();
        blobs.touch(vec!["asked".into()], Time(0) + MINUTE * 30, &mut batch);
        blobs.committed(&batch);

        assert!(swept(&mut blobs, 59).is_empty());
        assert_eq!(swept(&mut blobs, 70), ["idle"]);
        assert_eq!(swept(&mut blobs, 100), ["asked"]);
        assert!(blobs.contains("used") && !blobs.contains("asked"));
    }
}
