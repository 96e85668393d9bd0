//! One attempt's work on a cluster: its connection, its ledger and its waiting.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use tokio::time::{Instant, sleep};
use windlass_proto::v1::{Observation, Verb};
use windlass_spec::{ClusterAccess, JsonMap, Rendering, format_duration};

use super::{
    api::Api,
    ledger::{Ledger, Stored, WaitState},
    marks::Owner,
};
use crate::attempt::{Applied, Context, DriverError, Failure};

/// How long an attempt waits in its slot. After that it yields, so that a change can supersede it.
const STAY: Duration = Duration::from_secs(2);
const LONGEST_ABSENCE: Duration = Duration::from_secs(15);

pub struct ClusterSession<'a> {
    pub context: &'a mut Context,
    pub api: Api,
    pub holder: Owner,
    pub ledger: Ledger,
    pub wait: WaitState,
    /// No earlier attempt has worked on this use of the task.
    pub is_first: bool,
    /// The keys that this attempt has listed, of objects that it is sure not to have written. One
    /// that the task may not even read must not stay listed, or it could never be pruned.
    pub unwritten: BTreeSet<String>,
    saved: Ledger,
    waiting: Option<Instant>,
}

/// Why a session ends before its work is done.
pub enum EarlyEnd {
    Error(DriverError),
    Yield { after: Duration, message: String },
}

impl EarlyEnd {
    /// A task that only has to wait goes on waiting while its cluster is away, until its `timeout`.
    pub fn through_outage(self, wait: &WaitState, timeout: Duration) -> Self {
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

/// What a session that has done its work reports.
#[derive(Default)]
pub struct Report {
    pub outputs: JsonMap,
    pub seen: Observation,
}

/// Whether the attempt is to destroy a task that never got as far as writing. That must not take a
/// cluster, or a wrong kubeconfig would keep its resource from being deleted.
pub fn has_nothing_to_destroy(context: &Context) -> bool {
    context.assignment.verb() == Verb::Destroy && context.assignment.checkpoint.is_empty()
}

impl<'a> ClusterSession<'a> {
    pub async fn begin(
        context: &'a mut Context,
        cluster: &ClusterAccess,
        rendering: &Rendering,
    ) -> Result<Self, DriverError> {
        let api = Api::connect(context, cluster).await?;
        let assignment = &context.assignment;
        let ledger: Ledger =
            context.restore()?.map(|Stored { content }| content).unwrap_or_default();
        let (run, section) = (assignment.run, assignment.section.clone());
        let resumed = ledger.wait.clone().filter(|it| it.run == run && it.section == section);
        let uid = rendering.scope.get("resource").and_then(|resource| resource["uid"].as_str());
        let since_unix_millis = Timestamp::now().as_millisecond();
        Ok(Self {
            holder: Owner::new(assignment, uid.unwrap_or_default()),
            is_first: resumed.is_none(),
            wait: resumed.unwrap_or(WaitState {
                run,
                section,
                since_unix_millis,
                ..WaitState::default()
            }),
            saved: ledger.clone(),
            waiting: None,
            unwritten: BTreeSet::new(),
            ledger,
            api,
            context,
        })
    }

    /// Returns once the scheduler has stored the ledger.
    pub async fn save(&mut self) -> Result<(), DriverError> {
        self.ledger.wait = Some(self.wait.clone());
        self.send();
        self.context.checkpoints.stored(&self.context.stop).await
    }

    fn send(&mut self) {
        if self.saved != self.ledger {
            self.context.checkpoints.send_state(&Stored { content: &self.ledger });
            self.saved = self.ledger.clone();
        }
    }

    /// Lets some time pass while the task waits for `what`.
    pub async fn pause(&mut self, what: &str) -> Result<(), EarlyEnd> {
        pause(self.context, &mut self.wait, self.is_first, &mut self.waiting, what).await
    }

    /// Ends the attempt. The ledger reaches the scheduler ahead of the result.
    pub fn end(mut self, ended: Result<Report, EarlyEnd>) -> Result<Applied, DriverError> {
        let ended = ended.map_err(|end| end.through_outage(&self.wait, self.context.timeout()));
        self.ledger.kept.retain(|object| !self.unwritten.contains(&object.key()));
        // The last line of a log is shown as a failure's cause, which only a process's can be.
        if matches!(&ended, Err(EarlyEnd::Error(DriverError::Failed(failure))) if failure.exit_code.is_none())
        {
            self.context.log.trim_tail(|_| true);
        }
        let goes_on = match &ended {
            Ok(_) => false,
            Err(EarlyEnd::Error(DriverError::Failed(failure))) => !failure.fatal,
            Err(_) => true,
        };
        let has_stored =
            self.saved != Ledger::default() || !self.context.assignment.checkpoint.is_empty();
        let is_waiting = matches!(ended, Err(EarlyEnd::Yield { .. }));
        if self.context.assignment.verb() != Verb::Observe && (has_stored || is_waiting) {
            self.ledger.wait = goes_on.then(|| self.wait.clone());
            self.send();
        }
        match ended {
            Ok(Report { outputs, seen }) => {
                let surplus = !self.ledger.surplus.is_empty();
                Ok(Applied::Observed(outputs, Observation { surplus, ..seen }))
            }
            Err(EarlyEnd::Yield { after, message }) => Ok(Applied::Yielded { after, message }),
            Err(EarlyEnd::Error(error)) => Err(error),
        }
    }
}

/// Lets some time pass while a task waits for `what`: in its slot at first, and then by yielding.
/// `waiting` is when this attempt began to wait.
pub async fn pause(
    context: &mut Context,
    wait: &mut WaitState,
    is_first: bool,
    waiting: &mut Option<Instant>,
    what: &str,
) -> Result<(), EarlyEnd> {
    let message = format!("waiting for {what}");
    wait.waited = true;
    let (spent, timeout) = (wait.spent(), context.timeout());
    if spent >= timeout {
        return Err(DriverError::fatal(format!(
            "still {message}, after {}",
            format_duration(timeout)
        ))
        .into());
    }
    let stayed = waiting.get_or_insert_with(Instant::now).elapsed();
    if stayed >= STAY.min(timeout / 4) || spent > STAY * 2 && !is_first {
        context.log.line(&message).await;
        return Err(EarlyEnd::Yield { after: absence(spent).min(timeout - spent), message });
    }
    context.progress(&message);
    let pause = (stayed / 2).max(Duration::from_millis(50));
    Ok(context.stop.unless_requested(sleep(pause)).await?)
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
                EarlyEnd::Error(_) => "fails",
            }
        };
        assert_eq!(end(DriverError::transient("away"), true, 3600), "waits");
        assert_eq!(end(DriverError::transient("away"), false, 3600), "is tried again");
        assert_eq!(end(DriverError::transient("away"), true, 30), "fails");
        assert_eq!(end(DriverError::fatal("forbidden"), true, 3600), "fails");
    }
}
