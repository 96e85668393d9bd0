//! A job, as AWX names and describes it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{api::Api, error::ApiError};

/// A job template that is sliced starts a workflow job, so a job's sort is read from AWX's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    Job,
    WorkflowJob,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobRef {
    #[serde(rename = "type")]
    pub sort: Sort,
    pub id: u64,
}

/// A job's details. A workflow job has neither artifacts nor events.
#[derive(Deserialize)]
pub struct Job {
    pub status: String,
    pub finished: Option<String>,
    pub job_explanation: Option<String>,
    pub result_traceback: Option<String>,
    /// Events are saved apart from the status, and may come after it.
    pub event_processing_finished: Option<bool>,
    /// Text in place of a map, if they were set under `no_log`.
    #[serde(default)]
    pub artifacts: Value,
}

impl Job {
    pub fn has_ended(&self) -> bool {
        matches!(self.status.as_str(), "successful" | "failed" | "error" | "canceled")
    }

    pub fn succeeded(&self) -> bool {
        self.status == "successful"
    }

    /// What AWX says of a job that it ended itself, or could not run.
    pub fn explanation(&self) -> Option<&str> {
        let traceback = self.result_traceback.as_deref();
        let last_line = traceback.and_then(|text| text.trim().lines().next_back());
        let texts = [self.job_explanation.as_deref(), last_line];
        texts.into_iter().flatten().find(|text| !text.is_empty())
    }
}

impl JobRef {
    pub fn path(self) -> String {
        match self.sort {
            Sort::Job => format!("jobs/{}", self.id),
            Sort::WorkflowJob => format!("workflow_jobs/{}", self.id),
        }
    }

    pub fn page(self) -> String {
        match self.sort {
            Sort::Job => format!("jobs/playbook/{}/output", self.id),
            Sort::WorkflowJob => format!("jobs/workflow/{}/output", self.id),
        }
    }

    pub async fn read(self, api: &Api) -> Result<Job, ApiError> {
        api.get(&self.path(), &[]).await
    }

    /// Asks for the job to be cancelled, unless it has ended.
    pub async fn cancel(self, api: &Api) -> Result<(), ApiError> {
        let (path, body) = (format!("{}/cancel", self.path()), serde_json::json!({}));
        match api.post::<Value>(&path, &body).await {
            // For a job that has ended, a superuser gets 405 and anyone else 403.
            Err(error) if !error.may_pass() && self.read(api).await?.has_ended() => Ok(()),
            answer => answer.map(drop),
        }
    }
}

impl fmt::Display for JobRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.sort {
            Sort::Job => write!(f, "job {}", self.id),
            Sort::WorkflowJob => write!(f, "workflow job {}", self.id),
        }
    }
}
