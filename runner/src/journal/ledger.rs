//! What the journal's events add up to: the attempts that the scheduler may still need to hear of.

use std::collections::{BTreeSet, HashMap};

use windlass_proto::v1::{AttemptResult, Checkpoint};
use windlass_spec::limits::LOG_BYTES;

use super::{backlog::Backlog, record::Event};
use crate::{ids::AttemptId, process::Root};

/// How much of the unacknowledged logs is kept.
#[derive(Clone, Copy)]
pub struct Budgets {
    /// Of one attempt's start, and again of its end.
    pub each_end: u64,
    /// Of all attempts together.
    pub total: u64,
}

impl Default for Budgets {
    fn default() -> Self {
        Self { each_end: LOG_BYTES / 2, total: 256 << 20 }
    }
}

#[derive(Default)]
pub enum Stage {
    #[default]
    Running,
    Ended(Box<AttemptResult>),
    /// Only log lines remain to be delivered.
    Settled,
}

#[derive(Default)]
pub struct Entry {
    /// Its events go to the file. False for a repeatable attempt that has left no trace.
    pub journalled: bool,
    pub stage: Stage,
    pub process: Option<Root>,
    pub checkpoint: Option<Checkpoint>,
    pub backlog: Backlog,
    /// Bytes logged in this life of the runner.
    pub logged: u64,
}

#[derive(Default)]
pub struct Ledger {
    pub entries: HashMap<AttemptId, Entry>,
    /// The entries whose backlog is not empty.
    pub with_logs: BTreeSet<AttemptId>,
    /// The weight of all backlogs.
    pub log_weight: u64,
    pub budgets: Budgets,
}

impl Ledger {
    pub fn apply(&mut self, id: &AttemptId, event: Event) {
        if matches!(event, Event::Started) {
            self.entries.entry(id.clone()).or_default().journalled = true;
        }
        let Some(entry) = self.entries.get_mut(id) else {
            return;
        };
        let budget = self.budgets.each_end;
        match event {
            Event::Started => {}
            Event::Spawned(root) => entry.process = Some(root),
            Event::Checkpoint(checkpoint) => entry.checkpoint = Some(checkpoint),
            Event::Ended(result) => entry.stage = Stage::Ended(result),
            Event::Settled => (entry.stage, entry.checkpoint) = (Stage::Settled, None),
            Event::LogStored(line) => self.change_backlog(id, |log| log.acknowledge(line)),
            Event::Log(chunk) => {
                self.change_backlog(id, |log| log.push(chunk, budget));
                self.keep_total_budget();
            }
        }
        let done =
            |entry: &Entry| matches!(entry.stage, Stage::Settled) && entry.backlog.len() == 0;
        if self.entries.get(id).is_some_and(done) {
            self.entries.remove(id);
        }
    }

    pub fn change_backlog(&mut self, id: &AttemptId, change: impl FnOnce(&mut Backlog)) {
        let Some(Entry { backlog, .. }) = self.entries.get_mut(id) else {
            return;
        };
        self.log_weight -= backlog.weight();
        change(backlog);
        self.log_weight += backlog.weight();
        if backlog.len() == 0 {
            self.with_logs.remove(id);
        } else {
            self.with_logs.insert(id.clone());
        }
    }

    /// The largest backlog gives way, so that a loud attempt costs a quiet one nothing.
    fn keep_total_budget(&mut self) {
        while self.log_weight > self.budgets.total {
            let cuttable = self.entries.iter().filter(|(_, entry)| entry.backlog.len() > 1);
            let Some((id, _)) = cuttable.max_by_key(|(_, entry)| entry.backlog.weight()) else {
                return;
            };
            self.change_backlog(&id.clone(), Backlog::cut_middle);
        }
    }

    /// The fewest events that give this ledger again.
    pub fn snapshot(&self) -> Vec<(AttemptId, Event)> {
        let mut events = Vec::new();
        for (id, entry) in self.entries.iter().filter(|(_, entry)| entry.journalled) {
            let last = match &entry.stage {
                Stage::Running => entry.process.clone().map(Event::Spawned),
                Stage::Ended(result) => Some(Event::Ended(result.clone())),
                Stage::Settled => Some(Event::Settled),
            };
            let own = [Event::Started, Event::LogStored(entry.backlog.stored)]
                .into_iter()
                .chain(entry.checkpoint.clone().map(Event::Checkpoint))
                .chain(entry.backlog.chunks().cloned().map(Event::Log))
                .chain(last);
            events.extend(own.map(|event| (id.clone(), event)));
        }
        events
    }
}
