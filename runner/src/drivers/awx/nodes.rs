//! Making sure that a workflow's nodes take what its launch gives it. AWX drops a field at each
//! node whose own template does not prompt for it, and reports that nowhere.

use std::collections::HashSet;

use serde_json::Value;
use windlass_spec::TemplateType;

use super::{
    api::Api,
    error::ApiError,
    template::{Field, Template},
};

/// Why `workflow`, or one within it, would not do as `fields` say.
pub async fn faults(
    api: &Api,
    workflow: Template,
    fields: &[Field],
) -> Result<Vec<String>, ApiError> {
    let (mut faults, mut seen) = (Vec::new(), HashSet::from([workflow.id]));
    let mut ahead = vec![(workflow, String::new())];
    while let Some((workflow, within)) = ahead.pop() {
        let path = format!("{}/workflow_nodes", workflow.path());
        for node in api.list(&path, &[], 0).await? {
            let Some(id) = node["unified_job_template"].as_u64() else {
                continue;
            };
            let summary = &node["summary_fields"]["unified_job_template"];
            let sort = match summary["unified_job_type"].as_str() {
                Some("workflow_job") => TemplateType::Workflow,
                Some("job") | None => TemplateType::Job,
                // Approvals, updates of projects and inventories, and AWX's own chores.
                Some(_) => continue,
            };
            // All sorts of template share one series of ids.
            if !seen.insert(id) {
                continue;
            }
            let template = Template { sort, id };
            let name = format!("`{}`{within}", summary["name"].as_str().unwrap_or_default());
            let path = format!("{}/launch", template.path());
            match api.get::<Value>(&path, &[]).await {
                Ok(prompts) => {
                    let dropped = fields.iter().filter_map(|field| field.fault(&prompts));
                    faults.extend(dropped.map(|fault| format!("its node {name} {fault}")));
                }
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    faults.push(format!("cannot tell what its node {name} takes: {error}"));
                    continue;
                }
            }
            if sort == TemplateType::Workflow {
                ahead.push((template, format!(" in {name}")));
            }
        }
    }
    Ok(faults)
}
