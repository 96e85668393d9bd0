//! A task's waiting for its cluster, which goes on from attempt to attempt.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, sleep};
use windlass_spec::format_duration;

use super::{
    api::Api,
    object::{Object, ObjectRef},
    readiness::Readiness,
};
use crate::{
    attempt::{Applied, Context, DriverError, Failure},
    scratch::blocking,
};

/// How long an attempt waits in its slot. After that it yields, so that a change can supersede it.
const STAY: Duration = Duration::from_secs(2);
const LONGEST_ABSENCE: Duration = Duration::from_secs(15);

/// Judges a live object. It may evaluate a user's expression, and so may block.
pub type Judge = Arc<dyn Fn(&ObjectRef, &Value) -> Readiness + Send + Sync>;

/// What the attempts of one use of a task share, until it succeeds or fails for good.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitState {
    run: u32,
    section: String,
    since_unix_millis: i64,
    /// Every object has been written, and only the waiting is left.
    pub written: bool,
    /// It has begun to take over what a predecessor had made, which may no longer show that.
    #[serde(default)]
    pub inherits: bool,
    /// It has waited for something, and so has reached the cluster before.
    #[serde(default)]
    waited: bool,
    /// The keys of the Jobs and Pods that have done their work, and may be gone by now.
    pub finished: BTreeSet<String>,
}

impl WaitState {
    fn spent(&self) -> Duration {
        let millis = Timestamp::now().as_millisecond() - self.since_unix_millis;
        Duration::from_millis(millis.try_into().unwrap_or(0))
    }
}

/// Why an attempt ends before its work is done.
pub enum EarlyEnd {
    Error(DriverError),
    Yield { after: Duration, message: String },
    Propose { message: String, text: String, plan: String },
}

impl EarlyEnd {
    /// A task that only has to wait goes on waiting while its cluster is away, until its `timeout`.
    fn through_outage(self, wait: &WaitState, timeout: Duration) -> Self {
        let Self::Error(DriverError::Failed(Failure {
            fatal: false,
            exit_code: None,
            message,
            retry_after,
        })) = &self
        else {
            return self;
        };
        let spent = wait.spent();
        match timeout.checked_sub(spent) {
            _ if !wait.waited => self,
            Some(left) => Self::Yield {
                after: absence(spent).max(retry_after.unwrap_or_default()).min(left),
                message: format!("waiting for the cluster: {message}"),
            },
            None => {
                DriverError::fatal(format!("{message}, after {}", format_duration(timeout))).into()
            }
        }
    }
}

/// How long a task stays away that has waited for this long.
fn absence(spent: Duration) -> Duration {
    (spent / 10).clamp(Duration::from_secs(1), LONGEST_ABSENCE)
}

impl From<DriverError> for EarlyEnd {
    fn from(error: DriverError) -> Self {
        Self::Error(error)
    }
}

pub struct Waiter {
    pub state: WaitState,
    /// No earlier attempt has worked on this use of the task.
    pub is_first: bool,
    /// When this attempt began to wait.
    since: Option<Instant>,
}

impl Waiter {
    /// Goes on from what is `stored`, if that is of the same use of the task.
    pub fn resume(context: &Context, stored: Option<&WaitState>) -> Self {
        let (run, section) = (context.assignment.run, context.assignment.section.clone());
        let resumed = stored.filter(|it| it.run == run && it.section == section).cloned();
        let since_unix_millis = Timestamp::now().as_millisecond();
        let begun = WaitState { run, section, since_unix_millis, ..WaitState::default() };
        Self { is_first: resumed.is_none(), state: resumed.unwrap_or(begun), since: None }
    }

    /// Lets some time pass while the task waits for `what`: in its slot at first, then by yielding.
    pub async fn pause(&mut self, context: &mut Context, what: &str) -> Result<(), EarlyEnd> {
        let (spent, timeout) = (self.state.spent(), context.timeout());
        let stayed = self.since.get_or_insert_with(Instant::now).elapsed();
        let yields = stayed >= STAY.min(timeout / 4) || spent > STAY * 2 && !self.is_first;
        if yields && spent < timeout {
            self.state.waited = true;
            let message = format!("waiting for {what}");
            context.log.line(&message).await;
            return Err(EarlyEnd::Yield { after: absence(spent).min(timeout - spent), message });
        }
        let pause = (stayed / 2).max(Duration::from_millis(50));
        Ok(self.stay(context, what, pause, Duration::ZERO).await?)
    }

    /// Lets `pause` pass in the slot. Fails if no more than `margin` is left of the task's time-out.
    pub async fn stay(
        &mut self,
        context: &Context,
        what: &str,
        pause: Duration,
        margin: Duration,
    ) -> Result<(), DriverError> {
        self.state.waited = true;
        if self.state.spent() + margin >= context.timeout() {
            let timeout = format_duration(context.timeout());
            return Err(DriverError::fatal(format!("still waiting for {what}, after {timeout}")));
        }
        context.progress(&format!("waiting for {what}"));
        context.stop.unless_requested(sleep(pause)).await
    }

    /// Waits until all of `objects` are ready at once. A failure of any ends the wait.
    pub async fn await_ready(
        &mut self,
        (context, api): (&mut Context, &mut Api),
        objects: &[Object],
        judge: Judge,
    ) -> Result<(), EarlyEnd> {
        loop {
            let mut unready = Vec::new();
            for object in objects {
                unready.extend(self.lacking(api, object, judge.clone()).await?);
            }
            let what = match &unready[..] {
                [] => return Ok(()),
                [only] => only.clone(),
                [first, rest @ ..] => format!("{first}; and for {} more", rest.len()),
            };
            self.pause(context, &what).await?;
        }
    }

    /// Why `object` is not ready yet, if it is not.
    async fn lacking(
        &mut self,
        api: &mut Api,
        object: &Object,
        judge: Judge,
    ) -> Result<Option<String>, DriverError> {
        let id = &object.id;
        if self.state.finished.contains(&id.key()) {
            return Ok(None);
        }
        let Some(live) = api.get(id).await.map_err(|error| error.error("read", id))? else {
            (self.state.written, self.state.waited) = (false, false);
            return Err(match object.is_one_off() {
                true => DriverError::fatal(format!("{id} was deleted before its result was seen")),
                false => {
                    DriverError::transient(format!("{id} was deleted while it was waited for"))
                }
            });
        };
        let judged = id.clone();
        match blocking(move || judge(&judged, &live)).await {
            Readiness::Ready => {
                self.state.finished.extend(object.is_one_off().then(|| id.key()));
                Ok(None)
            }
            Readiness::Waiting(why) => Ok(Some(format!("{id}: {why}"))),
            Readiness::Failed(why) => Err(DriverError::fatal(format!("{id} has failed: {why}"))),
        }
    }

    /// How the attempt ends, and what to store if the task goes on in another.
    pub fn end(
        &self,
        context: &mut Context,
        ended: Result<Applied, EarlyEnd>,
    ) -> (Result<Applied, DriverError>, Option<WaitState>) {
        let ended = match ended.map_err(|end| end.through_outage(&self.state, context.timeout())) {
            Ok(applied) => Ok(applied),
            Err(EarlyEnd::Yield { after, message }) => Ok(Applied::Yielded { after, message }),
            Err(EarlyEnd::Propose { message, text, plan }) => {
                Ok(Applied::Proposed { message, text, plan })
            }
            Err(EarlyEnd::Error(error)) => Err(error),
        };
        let goes_on = match &ended {
            Ok(applied) => matches!(applied, Applied::Yielded { .. }),
            Err(DriverError::Failed(failure)) => {
                // The last line of a log is shown as a failure's cause, which only a process's can be.
                if failure.exit_code.is_none() {
                    context.log.trim_tail(|_| true);
                }
                !failure.fatal
            }
            Err(_) => true,
        };
        (ended, goes_on.then(|| self.state.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_costs_a_task_that_has_waited_no_attempt_until_its_timeout() {
        let since_unix_millis = Timestamp::now().as_millisecond() - 60_000;
        let end = |error, waited, seconds| {
            let wait = WaitState { waited, since_unix_millis, ..WaitState::default() };
            match EarlyEnd::Error(error).through_outage(&wait, Duration::from_secs(seconds)) {
                EarlyEnd::Yield { .. } => "waits",
                EarlyEnd::Error(DriverError::Failed(failure)) if !failure.fatal => "is tried again",
                _ => "fails",
            }
        };
        assert_eq!(end(DriverError::transient("away"), true, 3600), "waits");
        assert_eq!(end(DriverError::transient("away"), false, 3600), "is tried again");
        assert_eq!(end(DriverError::transient("away"), true, 30), "fails");
        assert_eq!(end(DriverError::fatal("forbidden"), true, 3600), "fails");
    }
}
