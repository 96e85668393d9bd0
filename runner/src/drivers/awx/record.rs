//! The checkpoint by which a later attempt finds the job, and does not launch another.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_spec::{FACTS_VARIABLE, JsonMap, TemplateType};

use super::{api::Api, error::ApiError, job::JobRef, template::Template};
use crate::attempt::{DriverError, checkpoint};

/// The key, within the facts, that tells one launch from all others.
pub const MARKER: &str = "launch";

/// A launch that may have happened. It is stored before the request is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The run and the attempt that answer for it.
    pub run: u32,
    pub attempt: u32,
    pub host: String,
    pub prefix: String,
    pub template: Template,
    /// The newest of the template's jobs before it.
    pub after: u64,
    /// `None` if the template takes no variables.
    pub marker: Option<String>,
    /// `None` until AWX has named it.
    pub job: Option<JobRef>,
    /// The fields that were sent and that differ from the template's own.
    #[serde(default)]
    pub overrides: JsonMap,
    /// The fields that AWX dropped, in spite of what the template had said.
    pub ignored: Vec<String>,
}

/// The checkpoint.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub launch: Option<Launch>,
}

pub fn decode(stored: &[u8]) -> Result<Option<Launch>, DriverError> {
    let record = checkpoint::decode::<Record>(stored).map_err(|error| {
        DriverError::unknown(format!("the task's AWX job may be running: {error}"))
    })?;
    Ok(record.and_then(|record| record.launch))
}

impl Launch {
    /// Looks for the job by its marker. AWX has no idempotency key, and cannot filter by variables.
    pub async fn search(&self, api: &Api) -> Result<Option<JobRef>, ApiError> {
        let Some(marker) = &self.marker else {
            return Ok(None);
        };
        let lists: &[&str] = match self.template.sort {
            TemplateType::Job => &["jobs", "slice_workflow_jobs"],
            TemplateType::Workflow => &["workflow_jobs"],
        };
        let is_ours = |job: &&Value| {
            let variables = job["extra_vars"].as_str().unwrap_or_default();
            let variables: Value = serde_json::from_str(variables).unwrap_or_default();
            let is_slice = job["job_slice_count"].as_u64() > Some(1);
            variables[FACTS_VARIABLE][MARKER] == **marker && !is_slice
        };
        for list in lists {
            let path = format!("{}/{list}", self.template.path());
            let jobs = api.list(&path, &[], self.after).await?;
            // The oldest: a job that somebody relaunched in AWX has the same variables.
            if let Some(job) = jobs.iter().find(is_ours) {
                return Ok(JobRef::deserialize(job).ok());
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_cannot_be_read_never_leads_to_a_launch() {
        for (record, why) in [(r#"{"version": 2}"#, "newer"), ("{", "damaged")] {
            let error = decode(record.as_bytes()).unwrap_err();
            let DriverError::Interrupted { message, unknown } = error else { panic!("{error:?}") };
            assert!(unknown && message.contains(why), "{message}");
        }
        assert_eq!(decode(&checkpoint::encode(&Record { launch: None })).unwrap(), None);
    }
}
