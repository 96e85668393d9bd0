//! What is worth counting or logging. No decision rests on it, and none of it is stored.

use std::time::Duration;

use windlass_spec::Labels;

use super::{
    ids::{AttemptId, RunNumber, Uid},
    outcome::AttemptOutcome,
};

/// One step in the life of a run, an attempt or a check.
#[derive(Clone, Debug, PartialEq)]
pub enum Milestone {
    /// A run was created.
    RunBegan(Uid, RunNumber),
    /// A run ended, however.
    RunEnded(Uid, RunNumber),
    /// A task left the queue for a runner.
    AttemptBegan {
        /// The attempt.
        id: AttemptId,
        /// The labels that it asked of a runner.
        selector: Labels,
        /// Its time in the queue.
        waited: Duration,
    },
    /// An attempt's end became known.
    AttemptEnded {
        /// The attempt.
        id: AttemptId,
        /// What became of it.
        outcome: AttemptOutcome,
        /// The time since it was given out.
        took: Duration,
    },
    /// A health check began to pass, or to fail.
    CheckReported {
        /// Which of the two.
        passing: bool,
    },
}
