//! A cluster as the API spells it.

use serde_json::Value;
use windlass_proto::v1::ThingState;
use windlass_spec::JsonMap;

use crate::attempt::DriverError;

/// Maps whose values the API takes only as text, though YAML makes `true` and `4` of them.
const TEXT_MAPS: [&str; 3] = ["custom_tags", "spark_conf", "spark_env_vars"];
/// The ends of the names of fields that are text, whatever they look like.
const TEXT_FIELDS: [&str; 3] = ["_id", "_name", "_version"];

/// Fields that are whole numbers, though a variable may give them as text.
const NUMBER_FIELDS: [&str; 4] = [
    "/num_workers",
    "/autotermination_minutes",
    "/autoscale/min_workers",
    "/autoscale/max_workers",
];
/// The one setting of each cloud that a pool does not decide.
const BESIDE_A_POOL: [(&str, &str); 3] = [
    ("aws_attributes", "instance_profile_arn"),
    ("azure_attributes", ""),
    ("gcp_attributes", "google_service_account"),
];

/// The task's `cluster`, as the Databricks CLI would send it.
pub(super) fn declared(mut cluster: JsonMap) -> Result<JsonMap, DriverError> {
    drop_empty(&mut cluster);
    if cluster.contains_key("instance_pool_id") {
        for field in ["node_type_id", "driver_node_type_id", "enable_elastic_disk"] {
            cluster.remove(field);
        }
        for (cloud, kept) in BESIDE_A_POOL {
            let settings = cluster.get_mut(cloud).and_then(Value::as_object_mut);
            settings.into_iter().for_each(|it| it.retain(|key, _| key == kept));
        }
    } else {
        cluster.remove("driver_instance_pool_id");
    }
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
    let mut cluster = Value::Object(cluster);
    for value in NUMBER_FIELDS {
        if let Some(value) = cluster.pointer_mut(value)
            && let Some(number) = value.as_str().and_then(|it| it.parse::<u64>().ok())
        {
            *value = number.into();
        }
    }
    Ok(cluster.as_object_mut().map(std::mem::take).unwrap_or_default())
}

/// The API refuses empty text for many a field. In the user's own maps it is a value.
fn drop_empty(fields: &mut JsonMap) {
    fields.retain(|_, value| !value.is_null() && value != "");
    for (_, value) in fields.iter_mut().filter(|(name, _)| !TEXT_MAPS.contains(&name.as_str())) {
        match value {
            Value::Object(fields) => drop_empty(fields),
            Value::Array(items) => {
                items.iter_mut().filter_map(Value::as_object_mut).for_each(drop_empty)
            }
            _ => {}
        }
    }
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
