//! The checkpoint by which a later attempt finds the job, and does not launch another.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_spec::{FACTS_VARIABLE, JsonMap, TemplateType};

use super::{api::Api, error::ApiError, job::JobRef, template::Template};
use crate::attempt::Halt;

const VERSION: u64 = 1;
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

pub fn encode(launch: Option<&Launch>) -> Bytes {
    json!({"version": VERSION, "launch": launch}).to_string().into()
}

pub fn decode(checkpoint: &[u8]) -> Result<Option<Launch>, Halt> {
    if checkpoint.is_empty() {
        return Ok(None);
    }
    let unreadable = |why: &str| {
        Halt::unknown(format!("the record of this task's AWX job {why}, so the job may be running"))
    };
    let record: Value = serde_json::from_slice(checkpoint).map_err(|_| unreadable("is damaged"))?;
    if record["version"].as_u64() > Some(VERSION) {
        return Err(unreadable("is from a newer runner (upgrade this one)"));
    }
    Deserialize::deserialize(&record["launch"]).map_err(|_| unreadable("is damaged"))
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
            let halt = decode(record.as_bytes()).unwrap_err();
            let Halt::Interrupted { message, unknown } = halt else { panic!("{halt:?}") };
            assert!(unknown && message.contains(why), "{message}");
        }
        assert_eq!(decode(&encode(None)).unwrap(), None);
    }
}
