//! What people ask of a resource's runs: trigger, cancel, answer, suspend.

use super::{Resource, retry::RetryRequest};
use crate::{
    Answer, Cause, Refusal, Reply, RunNumber,
    fleet::World,
    run::{Run, rerun::Start},
};

/// Triggers that may wait behind the active run.
const MAX_WAITING: usize = 100;

/// A request for a run that leaves Ready and the baseline alone.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ManualRequest {
    Trigger(String, RetryRequest),
    Retry(RunNumber, RetryRequest),
}

impl Resource {
    pub(crate) fn trigger(
        &mut self,
        plan: String,
        reason: &str,
        requester: &str,
        id: &str,
    ) -> Result<Reply, Refusal> {
        self.check_not_deleting()?;
        let plans = &self.current().resolved.plans;
        if !plans.contains_key(&plan) {
            let known = plans.keys().map(|plan| format!("`{plan}`")).collect::<Vec<_>>().join(", ");
            return Err(Refusal::Invalid(format!(
                "{} has no plan `{plan}`; it has {known}",
                self.name()
            )));
        }
        if self.record.by_hand.len() >= MAX_WAITING {
            return Err(Refusal::Precondition(format!(
                "{MAX_WAITING} triggers are waiting already, which is the limit"
            )));
        }
        let what = format!("plan `{plan}`");
        let request = RetryRequest {
            id: id.into(),
            ..RetryRequest::new(Start::Setup, Cause::Trigger, reason, requester)
        };
        self.edit().by_hand.push_back(ManualRequest::Trigger(plan, request));
        Ok(self.accepted(&what))
    }

    /// The answer to a request that has been queued. The fleet completes it if it starts at once.
    pub(super) fn accepted(&self, what: &str) -> Reply {
        let message = match self.active() {
            Some(active) => format!("{what} waits for run {} to end", active.number()),
            None if self.is_suspended() => format!("{what} waits until the resource is resumed"),
            None => format!("{what} is accepted"),
        };
        Reply::Done { run: None, message }
    }

    pub(crate) fn cancel(
        &mut self,
        meant: Option<RunNumber>,
        who: String,
        abandon: Option<&str>,
        world: &mut World,
    ) -> Result<Reply, Refusal> {
        if self.active().is_none()
            && meant.is_none()
            && (self.withdraw_retry() | !self.record.by_hand.is_empty())
        {
            self.edit().by_hand.clear();
            return Ok(Reply::Done {
                run: None,
                message: "the requests that were waiting are withdrawn".into(),
            });
        }
        let number = self.active_number()?;
        if let Some(meant) = meant.filter(|meant| *meant != number) {
            return Err(Refusal::Precondition(format!(
                "run {meant} is not the active run; run {number} is"
            )));
        }
        // Giving up on a task is no leave to repeat it.
        let gives_up = abandon.is_some() && self.active().is_some_and(Run::has_lost_tasks);
        let withdrawn = gives_up && self.withdraw_retry();
        let changed =
            self.active().is_some_and(|run| run.header().generation() != self.record.generation);
        self.with_run(number, world, |run, scope| {
            // Abandoning the lost task of a cancelled run must not cost the run its `finally`.
            let last_too = !(abandon.is_some() && run.has_lost_tasks());
            run.cancel(who, last_too, scope.world);
            if let Some(requester) = abandon {
                run.abandon(requester, scope.world);
            }
        });
        let mut message = match self.active() {
            None => format!("run {number} is cancelled"),
            Some(run) if run.has_lost_tasks() => format!(
                "run {number} is being cancelled, but has a lost task: it ends when that task's \
                 runner returns, or with `windlass cancel --abandon`"
            ),
            Some(_) => format!("run {number} is being cancelled"),
        };
        if withdrawn {
            message.push_str("; the retry that was waiting is withdrawn");
        }
        if changed && self.record.deleting.is_none() {
            message.push_str("; the spec has changed since it began, which may start a new run");
        }
        Ok(Reply::Done { run: Some(number), message })
    }

    pub(crate) fn answer(
        &mut self,
        answer: &Answer,
        requester: &str,
        world: &mut World,
    ) -> Result<Reply, Refusal> {
        let number = self.active_number()?;
        let message =
            self.with_run(number, world, |run, scope| run.answer(answer, requester, scope.world));
        Ok(Reply::Done { run: Some(number), message: message.transpose()?.unwrap_or_default() })
    }

    pub(crate) fn hold(&mut self, held: bool) -> Result<Reply, Refusal> {
        if self.record.held != held {
            self.edit().held = held;
        }
        let message = match (held, self.is_suspended()) {
            (true, _) => "suspended: no new run starts",
            (false, false) => "resumed",
            (false, true) => "still suspended by `spec.suspend`; take that out of the manifest",
        };
        Ok(Reply::Done { run: None, message: message.into() })
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.record.held || self.current().resolved.suspend
    }

    pub(crate) fn check_not_deleting(&self) -> Result<(), Refusal> {
        match self.record.deleting {
            Some(_) => Err(Refusal::Precondition(format!(
                "resource {} is being deleted; wait until it is gone",
                self.name()
            ))),
            None => Ok(()),
        }
    }

    fn active_number(&self) -> Result<RunNumber, Refusal> {
        let none = || Refusal::Precondition(format!("resource {} has no active run", self.name()));
        self.active().map(Run::number).ok_or_else(none)
    }
}
