//! Asking a runner to resolve a git ref. That is harmless to repeat, and so is not stored.

use std::mem;

use crate::model::{Directive, JobId, Outbox, RunnerId, Time};

#[derive(Clone, Default)]
pub(super) enum Fetch {
    /// Nothing is planned yet.
    #[default]
    Idle,
    Due(Time),
    /// No runner can be asked.
    Unplaced,
    Asked(RunnerId, JobId),
    /// The answer would be older than an apply that has come since.
    Outdated(RunnerId, JobId),
    /// The same file has been applied again since. The answer counts, or a loop that is faster than
    /// the fetch would starve the resource.
    Overtaken(RunnerId, JobId),
}

impl Fetch {
    /// Asks again, and lets no answer count that is on its way.
    pub fn restart(&mut self) {
        *self = match mem::take(self) {
            Self::Asked(runner, job)
            | Self::Outdated(runner, job)
            | Self::Overtaken(runner, job) => Self::Outdated(runner, job),
            _ => Self::Unplaced,
        };
    }

    /// Asks again, after any answer that is on its way.
    pub fn follow_up(&mut self) {
        *self = match mem::take(self) {
            Self::Asked(runner, job) | Self::Overtaken(runner, job) => Self::Overtaken(runner, job),
            outdated @ Self::Outdated(..) => outdated,
            _ => Self::Unplaced,
        };
    }

    pub fn stop(&mut self, out: &mut Outbox) {
        if let Self::Asked(runner, job)
        | Self::Outdated(runner, job)
        | Self::Overtaken(runner, job) = mem::take(self)
        {
            out.push(Directive::EndJob(runner, job));
        }
    }

    pub fn wake(&self) -> Option<Time> {
        match self {
            Self::Due(at) => Some(*at),
            _ => None,
        }
    }

    /// Who has been asked, if the answer would count.
    pub fn awaited(&self) -> Option<(&RunnerId, JobId)> {
        match self {
            Self::Asked(runner, job) | Self::Overtaken(runner, job) => Some((runner, *job)),
            _ => None,
        }
    }

    pub fn is_unplaced(&self) -> bool {
        matches!(self, Self::Unplaced)
    }
}
