//! What the kinds that run playbooks have in common.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use windlass_proto::v1::Assignment;
use windlass_spec::{FACTS_VARIABLE, JsonMap, check_narrowing};

use crate::attempt::{Context, DriverError};

/// The task's spec, unless a template has left it meaning other hosts or tasks than were meant.
pub fn spec<T: DeserializeOwned>(context: &Context) -> Result<T, DriverError> {
    check_narrowing(&context.spec()?).map_err(DriverError::fatal)?;
    context.spec()
}

/// Whether `line` may belong to the table that ends a playbook's log, which explains no failure.
pub fn is_recap(line: &str) -> bool {
    // A line of a workflow's node begins with the node's name in brackets.
    let unlabelled = line.strip_prefix('[').and_then(|rest| rest.split_once("] "));
    let line = unlabelled.map_or(line, |(_, rest)| rest);
    line.trim().is_empty()
        || line.starts_with("PLAY RECAP")
        || line.contains(" : ok=") && line.contains(" unreachable=")
}

/// The value of [`FACTS_VARIABLE`], through which a playbook learns what it runs for: the rendered
/// `facts`, and what only an attempt knows.
pub fn facts(
    rendered: &JsonMap,
    extra_vars: &JsonMap,
    assignment: &Assignment,
) -> Result<Value, DriverError> {
    if extra_vars.contains_key(FACTS_VARIABLE) {
        return Err(DriverError::fatal(format!(
            "`extra_vars.{FACTS_VARIABLE}` is reserved for the facts about the resource and the \
             run: choose another name"
        )));
    }
    let mut facts = Value::Object(rendered.clone());
    facts["task"] = json!({
        "name": assignment.task,
        "section": assignment.section,
        "attempt": assignment.attempt,
        "idempotency_key": assignment.idempotency_key,
    });
    Ok(facts)
}
