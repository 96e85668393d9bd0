//! Following a job to its end, and with a workflow job all the jobs of its nodes.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use windlass_spec::JsonMap;

use super::{
    api::Api,
    error::ApiError,
    events::Cursor,
    job::{Job, JobRef, Sort},
};
use crate::attempt::{Context, DriverError};

/// How long the events of a job that has ended may fail to come. Those of a job that AWX killed
/// are never declared complete.
const EVENTS_TIMEOUT: Duration = Duration::from_secs(20);

/// The launched job first, and then those below it in the order in which they were seen.
pub struct Tree {
    jobs: Vec<Followed>,
    /// The name and status of each node's job, whatever its sort.
    nodes: HashMap<u64, (String, String)>,
}

struct Followed {
    job: JobRef,
    /// Begins its lines in the log.
    label: String,
    state: Option<Job>,
    cursor: Cursor,
    /// Since when it, or the launched job, has been over with no new event.
    quiet_since: Option<Instant>,
    done: bool,
}

impl Tree {
    pub fn new(job: JobRef) -> Self {
        Self { jobs: vec![Followed::new(job, String::new())], nodes: HashMap::new() }
    }

    /// Reads what is new, and says whether all is over. After an error it can be called again.
    pub async fn poll(&mut self, api: &Api, context: &mut Context) -> Result<bool, ApiError> {
        let mut index = 0;
        while let Some(followed) = self.jobs.get(index) {
            if !followed.done {
                let refusals = [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND].map(Some);
                match self.advance(index, api, context).await {
                    Err(error) if error.may_pass() => return Err(error),
                    // A user who may run a workflow may not be allowed to read its nodes' jobs.
                    Err(error) if index > 0 && refusals.contains(&error.status()) => {
                        let Followed { label, done, .. } = &mut self.jobs[index];
                        *done = true;
                        let note = "its log and artifacts are left out";
                        let line = format!("{label}[windlass: {note}: {error}]");
                        context.log.line(&line).await;
                    }
                    advanced => advanced?,
                }
            }
            index += 1;
        }
        Ok(self.jobs.iter().all(|followed| followed.done))
    }

    /// The status is read first: if it is final, the events or nodes read after it are complete.
    async fn advance(
        &mut self,
        index: usize,
        api: &Api,
        context: &mut Context,
    ) -> Result<(), ApiError> {
        let job = self.jobs[index].job;
        let state = job.read(api).await?;
        for name in &context.assignment.sensitive_outputs {
            context.log.masks.add_json(&state.artifacts[name]);
        }
        if job.sort == Sort::WorkflowJob {
            self.read_nodes(job, api, context).await?;
        }
        let is_over = state.has_ended() || self.root().is_some_and(Job::has_ended);
        let followed = &mut self.jobs[index];
        let quiet = followed.quiet_since.map(|since| since.elapsed());
        let given_up = quiet > Some(EVENTS_TIMEOUT);
        let complete = state.has_ended() && state.event_processing_finished != Some(false);
        let (Followed { cursor, label, .. }, log) = (&mut *followed, &mut context.log);
        let (before, last) = (cursor.counter, complete || given_up);
        if job.sort == Sort::Job {
            cursor.read(api, job, last, label, log).await?;
        }
        if given_up && !complete {
            let note = "AWX has not saved all of the job's events";
            log.line(&format!("{label}[windlass: {note}]")).await;
        }
        if last && state.artifacts.is_string() {
            let note = "AWX hides the job's artifacts, as they were set under no_log";
            log.line(&format!("{label}[windlass: {note}]")).await;
        }
        if is_over && (quiet.is_none() || cursor.counter > before) {
            followed.quiet_since = Some(Instant::now());
        }
        (followed.state, followed.done) = (Some(state), last);
        Ok(())
    }

    async fn read_nodes(
        &mut self,
        workflow: JobRef,
        api: &Api,
        context: &mut Context,
    ) -> Result<(), ApiError> {
        let path = format!("{}/workflow_nodes", workflow.path());
        for node in api.list(&path, &[], 0).await? {
            let (Some(id), summary) = (node["job"].as_u64(), &node["summary_fields"]["job"]) else {
                continue;
            };
            let [name, status] = ["name", "status"].map(|key| summary[key].as_str().unwrap_or(""));
            let before = self.nodes.insert(id, (name.into(), status.into()));
            // Approvals, and updates of projects and inventories, are of no sort that is followed.
            if let (None, Ok(job)) = (&before, JobRef::deserialize(summary)) {
                self.jobs.push(Followed::new(job, format!("[{name}] ")));
            }
            if before.is_none_or(|(_, before)| before != status) {
                let line = format!("the node `{name}` (job {id}) is {status}");
                context.log.line(&line).await;
            }
        }
        Ok(())
    }

    fn root(&self) -> Option<&Job> {
        self.jobs.first()?.state.as_ref()
    }

    /// Such as "running, play `Drain`, task `Stop the agent`".
    pub fn progress(&self) -> String {
        let status = self.root().map(|job| job.status.clone());
        let active = |status: &str| matches!(status, "pending" | "waiting" | "running");
        let nodes = self.nodes.iter().filter(|(_, (_, status))| active(status));
        let node = nodes.min().map(|(_, (name, _))| format!("node `{name}`"));
        let mut open = self.jobs.iter().filter(|followed| !followed.done);
        let place = open.find_map(|followed| followed.cursor.place.clone());
        let parts: Vec<_> = [status, node, place].into_iter().flatten().collect();
        parts.join(", ")
    }

    /// The artifacts, if the job succeeded. `title` begins the message if it did not.
    pub fn outcome(&self, title: &str) -> Result<JsonMap, DriverError> {
        let status = self.root().map_or("", |job| &job.status);
        let causes = || {
            let causes: Vec<_> = self.jobs.iter().filter_map(Followed::cause).collect();
            let colon = if causes.is_empty() { "" } else { ": " };
            format!("{colon}{}", causes.join("; "))
        };
        match status {
            "successful" => Ok(self.artifacts()),
            // Another attempt would undo what somebody decided.
            "canceled" => Err(DriverError::fatal(format!("{title} was canceled in AWX"))),
            "error" => Err(DriverError::transient(format!(
                "{title} ended in an error, and may have run in part{}",
                causes()
            ))),
            _ => Err(DriverError::transient(format!("{title} failed{}", causes()))),
        }
    }

    /// Merged as AWX merges them: of successful and failed jobs, in the order in which they ended.
    fn artifacts(&self) -> JsonMap {
        let states = self.jobs.iter().filter_map(|it| it.state.as_ref());
        let mut states: Vec<_> =
            states.filter(|job| job.succeeded() || job.status == "failed").collect();
        states.sort_by_key(|job| job.finished.as_ref()?.parse::<Timestamp>().ok());
        let maps = states.iter().map(|job| &job.artifacts);
        maps.filter_map(Value::as_object).flat_map(JsonMap::clone).collect()
    }
}

impl Followed {
    fn new(job: JobRef, label: String) -> Self {
        Self { job, label, state: None, cursor: Cursor::default(), quiet_since: None, done: false }
    }

    fn cause(&self) -> Option<String> {
        let state = self.state.as_ref().filter(|job| !job.succeeded())?;
        let cause = state.explanation().or(self.cursor.failure.as_deref())?;
        Some(format!("{}{cause}", self.label))
    }
}
