//! What a kind adds to its spec as templates, so that the scheduler reads, masks and scopes it
//! as it does a user's own.

use serde_json::{Value, json};

use crate::manifest::check_name;
use crate::template::is_template;
use crate::{FieldError, JsonMap};

/// The variable under which a playbook finds facts about its resource, run and task.
pub const FACTS_VARIABLE: &str = "windlass";

/// Refuses what cannot be a Secret's name. It is not quoted: it may be the secret itself.
pub(crate) fn check_secret_name(name: &str) -> Result<(), String> {
    if is_template(name) {
        return Err("a Secret's name must be written out".into());
    }
    check_name(name).map_err(|rule| format!("expected the name of a Secret: {rule}"))
}

/// A template for the first of `keys` that a Secret has, or else for empty text.
pub(super) fn secret_value(secret: &str, keys: &[&str]) -> Value {
    let first = keys.iter().rev().fold("\"\"".to_owned(), |other, key| {
        format!("secrets[{secret:?}][{key:?}] | default({other})")
    });
    format!("{{{{ {first} }}}}").into()
}

/// Adds `facts`, from which the runner makes [`FACTS_VARIABLE`].
pub(super) fn add_facts(spec: &mut JsonMap) -> Result<(), FieldError> {
    let variables = spec.get("extra_vars");
    if variables.is_some_and(|variables| variables.get(FACTS_VARIABLE).is_some()) {
        return Err(FieldError::new(
            format!("extra_vars.{FACTS_VARIABLE}"),
            "this variable holds the facts about the resource and the run: choose another name",
        ));
    }
    let run = ["id", "plan", "reason", "failed"].map(|key| (key, format!("{{{{ run.{key} }}}}")));
    let facts = json!({"resource": "{{ resource }}", "run": Value::from_iter(run)});
    spec.insert("facts".into(), facts);
    Ok(())
}

/// Refuses a `limit` that Ansible and AWX would read as no limit at all.
pub(super) fn check_limit(limit: Option<&str>) -> Result<(), &'static str> {
    if limit.is_some_and(is_blank) {
        return Err("`limit` is empty, which would mean every host: leave it out if that is meant");
    }
    Ok(())
}

/// Drops a `job_tags` that is written empty, so that one which is empty later came from a template.
pub(super) fn drop_empty_tags(spec: &mut JsonMap) {
    if spec.get("job_tags").is_some_and(|tags| tags == "") {
        spec.remove("job_tags");
    }
}

/// Refuses a rendered spec in which a field that chooses hosts or tasks is there but has no value.
pub fn check_narrowing(spec: &JsonMap) -> Result<(), String> {
    for (field, meaning) in [
        ("inventory", "the default inventory"),
        ("limit", "every host"),
        ("job_tags", "every task"),
    ] {
        let found = match spec.get(field) {
            Some(Value::Null) => "null",
            Some(Value::String(text)) if is_blank(text) => "empty",
            _ => continue,
        };
        return Err(format!(
            "`{field}` is {found}, which would mean {meaning}: leave it out if that is meant"
        ));
    }
    Ok(())
}

fn is_blank(list: &str) -> bool {
    list.chars().all(|c| c.is_whitespace() || ",:".contains(c))
}
