//! From one task or check as it is written to one that is ready to render.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{Check, CheckDefinition, Rerun, Retry, Task, TaskDefinition};
use crate::cache::Cache;
use crate::capabilities::{INPUTS_CAPABILITY, required};
use crate::limits::TASKS;
use crate::problem::join;
use crate::template::{Templates, check_workspace_path};
use crate::{FieldError, JsonMap, Kind, Period, ProbeSpec, parse_duration};

/// A Probe task with the fields of the check that it names, where it has none of its own.
pub(super) fn inline(task: &TaskDefinition, check: &Check) -> TaskDefinition {
    let mut task = task.clone();
    task.spec.remove("check");
    let own_target = task.spec.contains_key("url") || task.spec.contains_key("address");
    for (key, value) in check.spec.as_object().into_iter().flatten() {
        if !(own_target && matches!(key.as_str(), "url" | "address")) {
            task.spec.entry(key).or_insert_with(|| value.clone());
        }
    }
    for (key, value) in &check.runner_selector {
        task.runner_selector.entry(key.clone()).or_insert_with(|| value.clone());
    }
    task
}

fn prepare(kind: Kind, spec: &JsonMap, field: &str) -> Result<Value, Vec<FieldError>> {
    let mut spec = spec.clone();
    kind.prepare(&mut spec)
        .map_err(|error| vec![FieldError::new(join(field, &error.field), error.message)])?;
    Ok(spec.into())
}

/// Equal definitions share one compiled form, across resources too.
fn shared<T>(
    cache: &Cache<T>,
    definition: &impl serde::Serialize,
    compile: impl FnOnce() -> Result<T, Vec<FieldError>>,
) -> Result<Arc<T>, Vec<FieldError>> {
    let text = serde_json::to_string(definition)
        .map_err(|error| vec![FieldError::new("", error.to_string())])?;
    cache.get(&text, compile)
}

pub(super) fn compile_task(task: &TaskDefinition) -> Result<Arc<Task>, Vec<FieldError>> {
    static COMPILED: Cache<Task> = Cache::new(2 * TASKS);
    shared(&COMPILED, task, || {
        let facts = task.kind.facts();
        let spec = prepare(task.kind, &task.spec, "spec")?;
        check_rerun(task).map_err(|error| vec![error])?;
        let mut capabilities = required(task.kind, &spec);
        capabilities.extend((!task.inputs.is_empty()).then(|| INPUTS_CAPABILITY.into()));
        let longest = task.retry.max_backoff.map(|period| period.0);
        let backoff =
            Period::or_seconds(task.retry.backoff, 2).min(longest.unwrap_or(Duration::MAX));
        Ok(Task {
            name: task.name.clone(),
            previous_name: task.previous_name.as_deref().map(Into::into),
            kind: task.kind,
            templates: Templates::compile(task.kind, &spec, "spec", task.when.as_deref())?,
            capabilities: super::shared::capabilities(capabilities),
            rerun: task.rerun,
            inputs: (!task.inputs.is_empty()).then(|| task.inputs.clone().into()),
            spec,
            timeout: Period::or_seconds(task.timeout, 3600),
            retry: Retry {
                attempts: task.retry.attempts.unwrap_or(facts.default_attempts),
                backoff,
                max_backoff: longest.unwrap_or(backoff.max(Duration::from_secs(60))),
            },
            when: task.when.as_deref().map(Into::into),
            continue_on_error: task.continue_on_error,
            on_lost: task.on_lost.unwrap_or(facts.on_lost),
            grace_period: Period::or_seconds(task.grace_period, task.kind.grace_seconds()),
            artifacts: task.artifacts.as_slice().into(),
            sensitive: task.sensitive.as_slice().into(),
            runner_selector: task.runner_selector.clone(),
        })
    })
}

fn check_rerun(task: &TaskDefinition) -> Result<(), FieldError> {
    let facts = task.kind.facts();
    if facts.approval && task.rerun == Some(Rerun::OnChange) {
        return Err(FieldError::new("rerun", "an approval is asked for in every run"));
    }
    for (index, path) in task.inputs.iter().enumerate() {
        let verdict = match facts.needs_workspace {
            false => Err(format!("a task of kind {} reads no files", task.kind)),
            true if path.contains(['*', '?', '{']) => {
                Err("expected a file or a folder, and no pattern".into())
            }
            true => check_workspace_path(path).map_err(String::from),
        };
        verdict.map_err(|message| FieldError::new(format!("inputs[{index}]"), message))?;
    }
    Ok(())
}

pub(super) fn compile_check(check: &CheckDefinition) -> Result<Arc<Check>, Vec<FieldError>> {
    static COMPILED: Cache<Check> = Cache::new(2 * TASKS);
    shared(&COMPILED, check, || {
        let spec = prepare(Kind::Probe, &check.probe, "")?;
        let timeout = match spec["timeout"].as_str() {
            None => Duration::from_secs(ProbeSpec::DEFAULT_TIMEOUT_SECONDS),
            Some(text) => parse_duration(text).map_err(|_| {
                vec![FieldError::new("timeout", "a check's timeout cannot be a template")]
            })?,
        };
        Ok(Check {
            name: check.name.clone(),
            templates: Templates::compile(Kind::Probe, &spec, "", None)?,
            capabilities: required(Kind::Probe, &spec),
            spec,
            timeout,
            continuous: check.continuous,
            runner_selector: check.runner_selector.clone(),
        })
    })
}
