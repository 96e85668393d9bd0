//! Retries: which run one means, and where it starts.

use windlass_spec::nearest;

use super::{Resource, requests::ManualRequest};
use crate::{
    Cause, Purpose, Refusal, Reply, Retry, RunNumber, Section,
    fleet::World,
    run::{
        Run, compile,
        rerun::{Start, find},
    },
};

/// Every form of retry becomes one of these, which the transaction that creates its run consumes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RetryRequest {
    pub start: Start,
    pub skip: Vec<String>,
    pub cause: Cause,
    pub reason: String,
    pub requester: String,
    /// The `request_id` of its call, if there was one.
    pub id: String,
}

impl RetryRequest {
    pub fn new(start: Start, cause: Cause, reason: &str, requester: &str) -> Self {
        Self {
            start,
            skip: Vec::new(),
            cause,
            reason: reason.into(),
            requester: requester.into(),
            id: String::new(),
        }
    }
}

impl Resource {
    pub(crate) fn retry(
        &mut self,
        retry: Retry,
        requester: &str,
        id: &str,
        world: &mut World,
    ) -> Result<Reply, Refusal> {
        if let Some(id) = retry.id.as_ref().filter(|id| self.record.fired.contains(*id)) {
            return Ok(Reply::Done {
                run: None,
                message: format!("retry `{id}` has fired before; nothing was started"),
            });
        }
        if let Some(meant) = retry.run
            && let Ok(number) = self.retried_run(&retry).map(Run::number)
            && number != meant
        {
            return Err(Refusal::Precondition(format!(
                "run {meant} is not the one that a retry repeats; run {number} is"
            )));
        }
        if self.record.git.has_failed() && self.active().is_none() && self.record.deleting.is_none()
        {
            self.edit().git.refresh();
            self.resolution.restart();
            if self.applied.as_ref().is_none_or(Run::has_succeeded) && retry.from.is_none() {
                self.edit().fired.extend(retry.id);
                return Ok(Reply::Done {
                    run: None,
                    message: "the git source is fetched again".into(),
                });
            }
        }
        let run = self.retried_run(&retry)?;
        self.check_starting_point(run, &retry)?;
        let (number, purpose) = (run.number(), run.header().purpose);
        if run.is_active() {
            self.with_run(number, world, |run, scope| run.abandon(requester, scope.world));
        }
        if self.record.deleting.is_some() && purpose != Purpose::Deletion {
            return Ok(Reply::Done {
                run: None,
                message: format!("run {number} is given up, and the deletion goes on"),
            });
        }
        let start = retry.from.map_or(Start::Unfinished, Start::From);
        let mut request = RetryRequest {
            skip: retry.skip,
            id: id.into(),
            ..RetryRequest::new(start, Cause::Retry, &retry.reason, requester)
        };
        let record = self.edit();
        record.fired.extend(retry.id);
        if record.applied != Some(number) {
            record.by_hand.push_front(ManualRequest::Retry(number, request));
        } else {
            // A mark that is waiting becomes part of it, and moves its start unless that was named.
            if let Some(mark) = record.retry.take().filter(|_| request.start == Start::Unfinished) {
                request.start = mark.start;
            }
            record.retry = Some(Box::new(request));
        }
        Ok(self.accepted(&format!("a retry of run {number}")))
    }

    /// The run that has not succeeded and that a retry would repeat, unless one is active.
    pub fn failed_run(&self) -> Option<RunNumber> {
        let failed = match self.record.deleting {
            _ if self.active().is_some() => None,
            Some(_) => self.failed_deletion(),
            None => self.runs().find(|run| !run.has_succeeded()),
        };
        failed.map(Run::number)
    }

    /// The run that a retry means: the one with lost tasks, the one that applies the spec if it has
    /// not succeeded, or else the latest.
    fn retried_run(&self, retry: &Retry) -> Result<&Run, Refusal> {
        let refuse = |message| Err(Refusal::Precondition(message));
        if let Some(run) = self.active() {
            let number = run.number();
            return match (run.has_lost_tasks(), retry.abandon) {
                (true, true) => Ok(run),
                (true, false) => refuse(format!(
                    "run {number} has a lost task, which may have done its work or still be at it. \
                     Find out, then retry with --abandon"
                )),
                (false, _) => {
                    refuse(format!("run {number} is still active; wait for it, or cancel it first"))
                }
            };
        }
        if self.record.retry.is_some()
            || matches!(self.record.by_hand.front(), Some(ManualRequest::Retry(..)))
        {
            return refuse("a retry is waiting to start already".into());
        }
        if self.record.deleting.is_some() {
            self.check_may_destroy()?;
            return self
                .failed_deletion()
                .ok_or_else(|| Refusal::Precondition("the resource is being deleted".into()));
        }
        let has_start = |run: &&Run| {
            retry.from.as_ref().is_none_or(|from| find(&run.header().instances, from).is_some())
        };
        let has_failures = |run: &&Run| {
            !run.has_succeeded() || run.tasks().any(|(_, row)| row.is_some_and(|row| row.tolerated))
        };
        let failed = self.runs().filter(has_start).find(|run| !run.has_succeeded());
        let other = match retry.from {
            Some(_) => self.runs().find(has_start).or(self.applied.as_ref()),
            None => self.runs().find(has_failures),
        };
        match (failed.or(other), self.latest()) {
            (Some(run), _) => Ok(run),
            (None, Some(run)) => refuse(format!(
                "run {} succeeded, so there is nothing to retry; name a task or a section with \
                 --from",
                run.number()
            )),
            (None, None) => refuse("nothing has run yet, so there is nothing to retry".into()),
        }
    }

    fn check_starting_point(&self, run: &Run, retry: &Retry) -> Result<(), Refusal> {
        let instances = compile(&self.current().resolved, &run.header().plans, &[]).instances;
        let plans = run.header().plans.join("`, `");
        let unknown = |text: &str, sections: &[Section]| {
            let names = instances.iter().map(|instance| instance.name.as_str());
            let near = nearest(text, names.chain(sections.iter().map(|section| section.name())));
            let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            let what = if sections.is_empty() { "task" } else { "task or section" };
            Refusal::Invalid(format!("plan `{plans}` has no {what} `{text}`{hint}"))
        };
        if let Some(from) = retry.from.as_ref().filter(|from| find(&instances, from).is_none()) {
            return Err(unknown(
                from,
                &instances.iter().map(|instance| instance.section).collect::<Vec<_>>(),
            ));
        }
        for text in &retry.skip {
            let instance = instances
                .iter()
                .find(|instance| instance.is_called(text))
                .ok_or_else(|| unknown(text, &[]))?;
            if instance.kind.facts().approval {
                return Err(Refusal::Invalid(format!(
                    "`{text}` is an approval, which cannot be skipped"
                )));
            }
        }
        Ok(())
    }

    /// Drops the retry that is waiting, and says whether there was one.
    pub(super) fn withdraw_retry(&mut self) -> bool {
        let waiting = self.record.retry.is_some();
        if waiting {
            self.edit().retry = None;
            if self.applied.as_ref().is_none_or(|run| !run.is_active()) {
                self.record.operation = None;
            }
        }
        waiting
    }
}
