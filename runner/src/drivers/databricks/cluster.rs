//! A cluster as the API spells it.

use serde_json::Value;
use windlass_proto::v1::ThingState;
use windlass_spec::JsonMap;

use crate::attempt::DriverError;

/// Maps whose values the API takes only as text, though YAML makes `true` and `4` of them.
const TEXT_MAPS: [&str; 3] = ["custom_tags", "spark_conf", "spark_env_vars"];
/// The ends of the names of fields that are text, whatever they look like.
const TEXT_FIELDS: [&str; 3] = ["_id", "_name", "_version"];

/// The task's `cluster`, in the types that the API takes.
pub(super) fn declared(mut cluster: JsonMap) -> Result<JsonMap, DriverError> {
    cluster.retain(|_, value| !value.is_null());
    for (field, value) in &mut cluster {
        if TEXT_MAPS.contains(&field.as_str()) {
            let map = value.as_object_mut().ok_or_else(|| {
                DriverError::fatal(format!("`cluster.{field}` is not a map of names to values"))
            })?;
            map.values_mut().for_each(make_text);
        } else if TEXT_FIELDS.iter().any(|end| field.ends_with(end)) {
            make_text(value);
        }
    }
    Ok(cluster)
}

fn make_text(value: &mut Value) {
    if value.is_boolean() || value.is_number() {
        *value = value.to_string().into();
    }
}

/// The state of a cluster that exists, and the service's own words for it.
pub(super) fn state(cluster: &Value) -> (ThingState, String) {
    let word = cluster["state"].as_str().unwrap_or("UNKNOWN");
    let state = match word {
        "RUNNING" => ThingState::Running,
        "TERMINATED" => ThingState::Stopped,
        "PENDING" | "RESTARTING" | "RESIZING" | "TERMINATING" => ThingState::Changing,
        "ERROR" => ThingState::Error,
        _ => ThingState::Unknown,
    };
    let mut reasons = Vec::new();
    let reason = &cluster["termination_reason"];
    // A cluster that runs again may still carry the reason for its last end.
    let ended = !matches!(state, ThingState::Running | ThingState::Changing);
    reasons.extend(reason["code"].as_str().filter(|_| ended).map(String::from));
    let message = cluster["state_message"].as_str().unwrap_or_default();
    reasons.extend((!message.is_empty()).then(|| message.to_owned()));
    for (name, value) in reason["parameters"].as_object().into_iter().flatten() {
        let told = value.as_str().filter(|text| ended && !message.contains(text));
        reasons.extend(told.map(|text| format!("{name}: {text}")));
    }
    if reasons.is_empty() {
        return (state, word.to_owned());
    }
    (state, format!("{word} ({})", reasons.join("; ")))
}
