//! What becomes of the job when its attempt is asked to stop.

use std::time::Duration;

use windlass_spec::{JsonMap, format_duration};

use super::{Attempt, pace::retry_through_outage, record};
use crate::attempt::{DriverError, StopReason};

/// The least time that AWX is given to answer once a stop is requested.
const LEAST_TIMEOUT: Duration = Duration::from_secs(10);

impl Attempt<'_> {
    pub(super) fn time_limit(&self) -> Duration {
        self.context.grace_period().max(LEAST_TIMEOUT)
    }

    /// A cancel and a time-out cancel the job. Any other stop leaves it to the next attempt.
    /// A job that succeeds all the same gives its outputs, lest it be run again.
    pub(super) async fn wind_down(&mut self) -> Result<JsonMap, DriverError> {
        let Some(launch) = self.launch.clone() else {
            return Err(DriverError::Stopped);
        };
        let (stop, time_limit) = (self.context.stop.clone(), self.time_limit());
        let timed_out = match stop.reason() {
            Some(StopReason::TimedOut) => true,
            Some(StopReason::Cancelled) => false,
            _ => return Err(DriverError::Stopped),
        };
        // A runner that was given up for lost is also told to cancel, while another follows the job.
        let record = record::Record { launch: Some(launch.clone()) };
        if !timed_out && !self.context.is_current(&record, time_limit).await {
            return Err(DriverError::Interrupted {
                message: "the scheduler did not confirm the cancel".into(),
                unknown: false,
            });
        }

        let cancel = async {
            let Some(job) = self.locate(&launch).await? else {
                return Ok(None);
            };
            let cancelled = retry_through_outage(|| job.cancel(&self.api)).await;
            cancelled.map_err(|error| self.in_doubt(&format!("cannot cancel it: {error}")))?;
            Ok(Some(job))
        };
        let cancelled = tokio::select! {
            cancelled = cancel => cancelled,
            () = stop.grace(time_limit) => Err(self.in_doubt(&"AWX did not take the cancel in time")),
        };
        let job = cancelled?.ok_or(DriverError::Stopped)?;
        let cause = if timed_out {
            format!("timed out after {}", format_duration(self.context.timeout()))
        } else {
            "was cancelled".into()
        };
        let unended =
            format!("the task {cause}, and AWX took the cancel, but the job has not ended");
        let ended = tokio::select! {
            ended = self.end_of(job) => ended.map_err(|error| self.in_doubt(&error))?,
            () = stop.grace(time_limit) => return Err(self.in_doubt(&unended)),
        };
        let fate = format!("{} ended as {}", self.title(job), ended.status);
        if ended.succeeded() {
            self.context.log.line(&fate).await;
            let outputs = async {
                let launch = self.named(launch, job).await?;
                match launch.ignored.as_slice() {
                    [] => self.follow(job).await,
                    fields => Err(DriverError::fatal(format!(
                        "{fate}, but was started without {}; check what it did",
                        fields.join(", ")
                    ))),
                }
            };
            return tokio::select! {
                outputs = outputs => outputs,
                () = stop.grace(time_limit) => Err(DriverError::unknown(format!(
                    "{fate}, but its results could not be read in time"
                ))),
            };
        }
        if timed_out {
            return Err(DriverError::transient(format!("{cause}; {fate}")));
        }
        self.context.log.line(&fate).await;
        Err(DriverError::Stopped)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use serde_json::json;
    use windlass_proto::v1::attempt_result::Outcome;

    use crate::{
        attempt::{Context, Controls, StopReason, perform},
        services::Services,
        testing::assignment,
    };

    #[tokio::test]
    async fn a_cancel_that_the_scheduler_does_not_confirm_never_reaches_awx() {
        let awx = TcpListener::bind("127.0.0.1:0").unwrap();
        awx.set_nonblocking(true).unwrap();
        let host = format!("http://{}", awx.local_addr().unwrap());
        let spec = json!({"template": "T", "server": {"host": host, "token": "t"}});
        let launch = json!({
            "run": 1, "attempt": 1, "host": host, "prefix": "/api/v2/", "after": 0, "ignored": [],
            "template": {"sort": "Job", "id": 1}, "job": {"type": "job", "id": 2},
        });
        let mut assignment = assignment("a", "AWX", &spec);
        assignment.checkpoint = json!({"version": 1, "launch": launch}).to_string().into();
        let controls = Controls::default();
        controls.stop.request(StopReason::Cancelled);
        // This only shortens the wait: the first reason stands.
        controls.stop.request(StopReason::Aborted);

        let (services, _dir) = Services::temporary();
        services.journal.accept(&"a".into());
        let outcome =
            perform(&super::super::Awx, Context::new(services, assignment.into(), controls)).await;
        assert!(matches!(&outcome, Outcome::Interrupted(it) if !it.unknown), "{outcome:?}");
        assert!(awx.accept().is_err());
    }
}
