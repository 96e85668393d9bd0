//! One health check: where it is tried, what it has found, and what that amounts to.

use crate::{Digest, Effect, JobId, RunnerId, Time, Truth, Uid, fleet::World};

/// A health check, as users see it.
#[derive(Clone, Copy, Debug)]
pub struct CheckStatus<'a> {
    /// Its name.
    pub name: &'a str,
    /// True if it passed, False if it failed, Unknown while it is being tried.
    pub status: Truth,
    /// What its last try found.
    pub message: &'a str,
    /// Who tries it.
    pub runner: Option<&'a RunnerId>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CheckRecord {
    pub name: String,
    /// Of its definition and inputs: when that changes, the check starts afresh.
    pub digest: Digest,
    pub continuous: bool,
    pub state: CheckState,
    pub message: String,
    /// Its runner, and the random part of its id there.
    pub placed: Option<(RunnerId, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CheckState {
    /// It has until this time to pass.
    Starting(Time),
    /// It has not passed in time, and goes on trying.
    Overdue,
    Passing,
    /// It had passed, and now fails.
    Failing,
    /// It had passed, and its runner has gone.
    NoRunner,
    /// It cannot be tried as it is written.
    Broken,
}

impl CheckRecord {
    pub fn status(&self) -> CheckStatus<'_> {
        let status = match self.state {
            CheckState::Passing => Truth::True,
            CheckState::Starting(_) | CheckState::NoRunner => Truth::Unknown,
            CheckState::Overdue | CheckState::Failing | CheckState::Broken => Truth::False,
        };
        let runner = self.placed.as_ref().map(|(runner, _)| runner);
        CheckStatus { name: &self.name, status, message: &self.message, runner }
    }

    /// Whether it should be with a runner, and is not.
    pub fn wants_runner(&self) -> bool {
        let done = self.state == CheckState::Broken
            || self.state == CheckState::Passing && !self.continuous;
        self.placed.is_none() && !done
    }

    pub fn is(&self, job: JobId) -> bool {
        self.placed.as_ref().is_some_and(|(_, nonce)| *nonce == job.nonce)
    }

    /// Takes what its runner has found.
    pub fn report(&mut self, passing: Option<bool>, message: String) {
        self.state = match (passing, self.state) {
            (Some(true), _) => CheckState::Passing,
            (Some(false), CheckState::Passing | CheckState::NoRunner) => CheckState::Failing,
            (_, state) => state,
        };
        self.message = message;
    }

    /// Forgets a verdict that no runner stands behind any more.
    pub fn lose_runner(&mut self, why: &str) {
        if matches!(self.state, CheckState::Passing | CheckState::Failing) {
            self.state = CheckState::NoRunner;
        }
        why.clone_into(&mut self.message);
    }

    /// Takes it away from its runner, if it has one.
    pub fn stop(&mut self, resource: Uid, world: &mut World) {
        if let Some((runner, nonce)) = self.placed.take() {
            let job = JobId { resource, nonce };
            world.runners.remove_job(&runner, job);
            world.send(&runner, Effect::StopCheck(job));
        }
    }

    /// After a restart, leaves it with its runner for as long as that one's lease lasts.
    pub fn resume(&self, resource: Uid, world: &mut World) {
        if let Some((runner, nonce)) = &self.placed {
            world.runners.add_job(runner, JobId { resource, nonce: *nonce });
        }
    }
}
