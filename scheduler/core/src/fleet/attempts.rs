//! Which attempts still speak for their tasks.

use super::Fleet;
use crate::{AttemptId, Name, RunNumber, Verb};

/// An attempt that has been given out, and whose end is not yet known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CurrentAttempt {
    /// Its resource.
    pub resource: Name,
    /// Its task, which also names its entry in the inventory.
    pub task: String,
    /// What it was asked to do.
    pub verb: Verb,
}

impl Fleet {
    /// What an attempt is for, unless it has ended or been given up. One whose runner is silent is
    /// still current.
    pub fn current_attempt(&self, id: AttemptId) -> Option<CurrentAttempt> {
        let resource = self.by_uid(id.task.resource)?;
        let (task, verb) = if id.task.run == RunNumber::NONE {
            (resource.looked_at(id)?, Verb::Observe)
        } else {
            let run = resource.run(id.task.run)?;
            let open = run.rows.get(&id.task.index)?.open_attempt()?;
            let leaf = run.header.leaves.get(id.task.index.position())?;
            (open.nonce == id.nonce).then_some((leaf.name.as_str(), leaf.verb))?
        };
        Some(CurrentAttempt { resource: resource.name(), task: task.to_owned(), verb })
    }
}
