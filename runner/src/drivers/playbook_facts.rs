//! The variable through which a playbook, here or on AWX, learns what it runs for.

use serde_json::{Value, json};
use windlass_proto::v1::Assignment;
use windlass_spec::{FACTS_VARIABLE, JsonMap};

use crate::attempt::Halt;

/// The value of [`FACTS_VARIABLE`]: the rendered `facts`, and what only an attempt knows.
pub fn facts(
    rendered: &JsonMap,
    extra_vars: &JsonMap,
    assignment: &Assignment,
) -> Result<Value, Halt> {
    if extra_vars.contains_key(FACTS_VARIABLE) {
        return Err(Halt::fatal(format!(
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
