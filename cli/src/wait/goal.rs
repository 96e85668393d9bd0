//! When a wait is over, and whether it ended well.

use windlass_proto::v1::{Activity, Resource, Run, RunState};

use crate::{
    client::Client,
    error::Result,
    key::Key,
    status::{Progressing, ResourceExt, TRIGGER},
    view::{Line, Tone},
};

pub enum Goal {
    Ready,
    /// As `Ready`, and nothing that it owns differs from the spec.
    InSync,
    /// An earlier revision runs, and is healthy.
    RolledBack,
    /// The trigger with this request id starts a run. It becomes `Succeeds` once that is found.
    Triggered(String),
    /// As `AfterRun`, for the run that the retry with this request id starts; as `Ready` if none.
    Retried(String),
    /// Becomes `Succeeds` if this run was triggered or retries one that was, and else `Ready`.
    AfterRun(u32),
    /// This run succeeds, whatever follows it.
    Succeeds(u32),
    /// This run ends, in any way.
    RunEnded(u32),
    Gone,
}

/// Why a goal was missed.
pub struct Shortfall {
    pub summary: String,
    /// The run that is to blame.
    pub run: Option<Box<Run>>,
}

type Verdict = Result<Line, Shortfall>;

impl Goal {
    /// Whether it has yet to be told which run it is about.
    pub fn seeks_run(&self) -> bool {
        matches!(self, Self::Triggered(_) | Self::Retried(_) | Self::AfterRun(_))
    }

    /// Becomes definite, if its run is among these.
    pub fn find_run(&mut self, newest_first: &[Run]) {
        let own = newest_first.iter().find(|run| match &*self {
            Self::Triggered(id) | Self::Retried(id) => run.request_id == *id,
            Self::AfterRun(number) => run.number == *number,
            _ => false,
        });
        if let Some(own) = own {
            *self = run_by_hand(newest_first, own.number)
                .map_or(Self::Ready, |run| Self::Succeeds(run.number));
        }
    }

    /// The last run that is its business.
    pub fn last_run(&self) -> u32 {
        match self {
            Self::Succeeds(number) | Self::RunEnded(number) => *number,
            _ => u32::MAX,
        }
    }

    pub fn is_over(&self, resource: Option<&Resource>) -> bool {
        let Some(resource) = resource else {
            return true;
        };
        match self {
            // One that is not being deleted is a newer resource of the same name.
            Self::Gone => !resource.is_deleting() || resource.activity() != Activity::Working,
            Self::RunEnded(number) => resource.last_ended_run() >= *number,
            Self::Succeeds(number) if resource.last_ended_run() >= *number => true,
            _ => resource.activity() != Activity::Working,
        }
    }

    /// Call once it is over.
    pub async fn judge(
        &self,
        client: &Client,
        key: &Key,
        resource: Option<&Resource>,
    ) -> Result<Verdict> {
        let resource = match (self, resource) {
            (Self::Gone, Some(resource)) if resource.is_deleting() => {
                let ready = resource.ready().cloned().unwrap_or_default();
                let summary = format!("not deleted ({}): {}", ready.reason, ready.message);
                return Ok(Err(Shortfall::new(summary, resource.last_run())));
            }
            (Self::Gone, _) => return Ok(Ok(format!("{key} is gone").into())),
            (Self::RunEnded(0), _) => return Ok(Ok(format!("{key}: no run was active").into())),
            (Self::RunEnded(run), _) => return Ok(Ok(format!("{key}: run {run} is over").into())),
            (_, None) => return Ok(Err(Shortfall::new("it was deleted", None))),
            (_, Some(resource)) => resource,
        };
        Ok(match self {
            Self::Triggered(_) => outcome(key, resource, None),
            Self::Succeeds(number) => {
                let runs = client.runs(key).await?;
                outcome(key, resource, runs.iter().find(|run| run.number == *number))
            }
            Self::RolledBack if resource.ready_reason() == "RolledBack" => {
                Ok(Line::from(format!("{key} is ")).with("rolled back", Tone::Good))
            }
            Self::InSync => readiness(key, resource).and_then(|_| agreement(key, resource)),
            _ => readiness(key, resource),
        })
    }
}

/// Run `number`, if it was triggered or descends by retries from one that was.
fn run_by_hand(newest_first: &[Run], number: u32) -> Option<&Run> {
    let mut wanted = number;
    for run in newest_first {
        if run.number == wanted && run.cause == TRIGGER {
            return newest_first.iter().find(|run| run.number == number);
        } else if run.number == wanted {
            wanted = run.retry_of;
        }
    }
    None
}

fn readiness(key: &Key, resource: &Resource) -> Verdict {
    let ready = resource.ready().cloned().unwrap_or_default();
    if resource.is_ready() {
        return Ok(Line::from(format!("{key} is ")).with("Ready", Tone::Good));
    }
    if resource.activity() == Activity::Blocked {
        return Err(Shortfall::new(format!("blocked: {}", ready.message), None));
    }
    // A failed run by hand says nothing of why the resource is not Ready.
    let run = resource.last_run().filter(|run| run.cause != TRIGGER && run.cause != "Schedule");
    let summary = format!("not Ready ({}): {}", ready.reason, ready.message);
    Err(Shortfall::new(summary, run))
}

fn agreement(key: &Key, resource: &Resource) -> Verdict {
    for entry in resource.inventory() {
        let fault = Some(&entry.fault).filter(|fault| !fault.is_empty());
        if let Some(why) = fault.or(entry.differences.first()) {
            let summary = format!("`{}` is not in sync: {why}", entry.task);
            return Err(Shortfall::new(summary, None));
        }
    }
    Ok(Line::from(format!("{key} is ")).with("in sync", Tone::Good))
}

fn outcome(key: &Key, resource: &Resource, run: Option<&Run>) -> Verdict {
    match run {
        Some(run) if run.state() == RunState::Succeeded => {
            Ok(Line::from(format!("{key}: {} ", run.plans.join(", ")))
                .with("succeeded", Tone::Good))
        }
        Some(run) => {
            let summary = format!("run {} {}: {}", run.number, run.word(), run.message);
            Err(Shortfall::new(summary, Some(run)))
        }
        None => {
            let why = resource.ready().map_or("", |ready| &ready.message);
            let summary = format!("the run has not started: {why}");
            Err(Shortfall::new(summary, None))
        }
    }
}

impl Shortfall {
    fn new(summary: impl Into<String>, run: Option<&Run>) -> Self {
        Self { summary: summary.into(), run: run.cloned().map(Box::new) }
    }
}

#[cfg(test)]
mod tests {
    use windlass_proto::v1::{Condition, ResourceStatus};

    use super::*;

    fn resource(activity: Activity, ready: &str) -> Resource {
        let ready =
            Condition { r#type: "Ready".into(), status: ready.into(), ..Default::default() };
        let status = ResourceStatus {
            activity: activity.into(),
            conditions: vec![ready],
            ..Default::default()
        };
        Resource { status: Some(status), ..Default::default() }
    }

    #[test]
    fn an_old_ready_does_not_end_a_wait_or_pass_a_blocked_change() {
        let key = Key::new("default", "a");
        assert!(!Goal::Ready.is_over(Some(&resource(Activity::Working, "True"))));
        assert!(Goal::Ready.is_over(Some(&resource(Activity::Blocked, "True"))));
        assert!(readiness(&key, &resource(Activity::Blocked, "True")).is_err());
        assert!(readiness(&key, &resource(Activity::Settled, "False")).is_err());
        assert!(readiness(&key, &resource(Activity::Settled, "True")).is_ok());
    }

    #[test]
    fn only_retries_that_descend_from_a_trigger_are_judged_by_their_run() {
        let run = |(number, cause, retry_of): (u32, &str, u32)| Run {
            number,
            cause: cause.into(),
            retry_of,
            ..Default::default()
        };
        let runs =
            [(5, "Retry", 1), (4, "Retry", 3), (3, "Retry", 2), (2, TRIGGER, 0), (1, "Created", 0)]
                .map(run);
        assert_eq!(run_by_hand(&runs, 4).map(|run| run.number), Some(4));
        assert_eq!(run_by_hand(&runs, 5), None);
    }
}
