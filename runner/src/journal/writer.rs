//! The thread that owns the journal's file: appends, group syncs and compaction.

use std::{
    fs::File,
    io, mem,
    os::unix::fs::FileExt,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Shared, Waiter, frames, record, record::Event, seal::Seal};
use crate::{data_dir, ids::AttemptId};

/// How long a result may stay unsynced. Most are acknowledged sooner, and the next start's sync
/// then does not queue behind theirs.
const RESULT_SYNC_DELAY: Duration = Duration::from_millis(100);
const REPAIR_INTERVAL: Duration = Duration::from_secs(1);
/// The file is rewritten once it is this much over twice what it needs to hold.
const SLACK_BYTES: u64 = 4 << 20;
const WRITE_BYTES: usize = 1 << 20;

pub struct Writer {
    pub shared: Arc<Shared>,
    pub path: PathBuf,
    pub seal: Seal,
    pub file: Arc<File>,
    pub length: u64,
    /// What the last rewrite held beside log lines.
    pub base_length: u64,
    /// When to sync or repair, if nothing else brings it about.
    pub due: Option<Instant>,
}

struct Batch {
    events: Vec<(AttemptId, Event)>,
    waiters: Vec<Waiter>,
    /// The events are the whole ledger, and replace the file. Holds the weight of its logs.
    rewrite: Option<u64>,
    last: bool,
}

impl Writer {
    pub fn run(mut self) {
        loop {
            let batch = self.next_batch();
            let outcome = match batch.rewrite {
                Some(_) if batch.events.is_empty() => self.truncate(),
                Some(log_weight) => self.rewrite(&batch.events, log_weight),
                None => self.append(&batch),
            };
            let was_failing = {
                let mut state = self.shared.state.lock();
                state.stale = outcome.is_err();
                mem::replace(&mut state.failing, outcome.is_err())
            };
            match &outcome {
                Err(error) if !was_failing => {
                    tracing::error!(%error, "cannot write the journal; results are kept in memory");
                }
                Ok(()) if was_failing => tracing::info!("the journal can be written again"),
                _ => {}
            }
            if outcome.is_err() {
                self.due = Some(Instant::now() + REPAIR_INTERVAL);
            }
            drop(batch.events);
            for waiter in batch.waiters {
                let _ = waiter.done.send(outcome.is_ok());
            }
            if batch.last {
                return;
            }
        }
    }

    fn is_due(&self) -> bool {
        self.due.is_some_and(|due| due <= Instant::now())
    }

    fn next_batch(&self) -> Batch {
        let mut state = self.shared.state.lock();
        while state.queue.is_empty() && state.waiters.is_empty() && !state.closing && !self.is_due()
        {
            match self.due {
                Some(due) => _ = self.shared.work.wait_until(&mut state, due),
                None => self.shared.work.wait(&mut state),
            }
        }
        let log_weight = state.ledger.log_weight;
        // After a failed write or sync nothing is known of the file's end, so it is never appended to.
        let rewrite = mem::take(&mut state.stale)
            || self.length > SLACK_BYTES + 2 * (self.base_length + log_weight);
        let queued = mem::take(&mut state.queue);
        Batch {
            events: if rewrite { state.ledger.snapshot() } else { queued },
            waiters: mem::take(&mut state.waiters),
            rewrite: rewrite.then_some(log_weight),
            last: state.closing,
        }
    }

    fn append(&mut self, batch: &Batch) -> io::Result<()> {
        let ends = self.write(&self.file, self.length, &batch.events)?;
        self.adopt(&batch.events, &ends);
        if batch.last || self.is_due() || batch.waiters.iter().any(|waiter| waiter.synced) {
            self.file.sync_data()?;
            // Only now, so that the header never claims more than the disk has.
            self.file.write_all_at(&frames::header(self.length), 0)?;
            self.due = None;
        } else if batch.events.iter().any(|(_, event)| is_worth_a_sync(event)) {
            self.due.get_or_insert_with(|| Instant::now() + RESULT_SYNC_DELAY);
        }
        Ok(())
    }

    /// Needs no free space, so a journal that has filled its disk recovers once all is delivered.
    fn truncate(&mut self) -> io::Result<()> {
        // Opened anew: a rewrite that failed after its rename has left another file at the path.
        let file = File::options().read(true).write(true).open(&self.path)?;
        let length = frames::HEADER_BYTES;
        file.write_all_at(&frames::header(length), 0)?;
        file.sync_data()?;
        file.set_len(length)?;
        file.sync_data()?;
        data_dir::sync_parent(&self.path)?;
        (self.file, self.length, self.base_length, self.due) = (Arc::new(file), length, 0, None);
        Ok(())
    }

    fn rewrite(&mut self, events: &[(AttemptId, Event)], log_weight: u64) -> io::Result<()> {
        if data_dir::free_bytes(&self.path).is_ok_and(|free| free < log_weight) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let start = frames::HEADER_BYTES;
        let (file, ends) = data_dir::replace(&self.path, |file| {
            let ends = self.write(file, start, events)?;
            file.write_all_at(&frames::header(ends.last().copied().unwrap_or(start)), 0)?;
            Ok((file.try_clone()?, ends))
        })?;
        (self.file, self.length, self.due) = (Arc::new(file), start, None);
        self.adopt(events, &ends);
        self.base_length = self.length.saturating_sub(log_weight);
        Ok(())
    }

    /// Writes a frame for each event from `offset` on, and returns where each ends.
    fn write(
        &self,
        file: &File,
        mut offset: u64,
        events: &[(AttemptId, Event)],
    ) -> io::Result<Vec<u64>> {
        let mut buffer = Vec::new();
        let mut ends = Vec::with_capacity(events.len());
        for (id, event) in events {
            frames::append(&mut buffer, &record::encode(id, event, &self.seal)?);
            ends.push(offset + buffer.len() as u64);
            if buffer.len() >= WRITE_BYTES || ends.len() == events.len() {
                file.write_all_at(&buffer, offset)?;
                offset += buffer.len() as u64;
                buffer.clear();
            }
        }
        Ok(ends)
    }

    /// Takes written frames as part of the file, which lets their text leave memory.
    fn adopt(&mut self, events: &[(AttemptId, Event)], ends: &[u64]) {
        for ((_, event), &end) in events.iter().zip(ends) {
            if let Event::Log(chunk) = event {
                chunk.moved(&self.file, end);
            }
            self.length = end;
        }
    }
}

fn is_worth_a_sync(event: &Event) -> bool {
    matches!(event, Event::Ended(_) | Event::Checkpoint(_))
}
