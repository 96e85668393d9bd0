//! How a cluster differs from its task. Only fields that are declared, or were last time, count:
//! the service adds many of its own, and an edit restarts the cluster.

use serde_json::Value;
use windlass_spec::JsonMap;

use crate::attempt::Masks;

/// The fields that `resize` changes.
pub(super) const SIZE_FIELDS: [&str; 2] = ["num_workers", "autoscale"];
/// Fields that the service and its policies rewrite. They count only when the task changes them.
const MANAGED: [&str; 3] = ["aws_attributes", "azure_attributes", "gcp_attributes"];
/// Fields that the service takes and never shows.
const NEVER_SHOWN: [&str; 4] = [
    "apply_policy_default_values",
    "clone_from",
    "docker_image.basic_auth.password",
    "idempotency_token",
];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Comparison {
    /// Declared fields whose values the cluster does not have.
    pub differences: Vec<String>,
    /// A field was dropped that the cluster still has, or one that it never shows was changed.
    pub outdated: bool,
    /// A resize would not be enough.
    pub beyond_size: bool,
}

impl Comparison {
    pub(super) fn of(declared: &JsonMap, applied: &JsonMap, found: &Value, masks: &Masks) -> Self {
        let mut whole = Self::default();
        let dropped = applied.keys().filter(|field| !declared.contains_key(*field));
        let scales = declared.contains_key("autoscale");
        for field in declared.keys().chain(dropped) {
            // Under autoscaling the number of workers is the service's to choose.
            if scales && field == "num_workers" {
                continue;
            }
            let [wanted, last] =
                [declared, applied].map(|map| map.get(field).unwrap_or(&Value::Null));
            if MANAGED.contains(&field.as_str()) && wanted == last {
                continue;
            }
            let mut part = Self::default();
            part.compare(field, [wanted, last, &found[field]], masks);
            let differs = part.outdated || !part.differences.is_empty();
            whole.beyond_size |= differs && !SIZE_FIELDS.contains(&field.as_str());
            whole.outdated |= part.outdated;
            whole.differences.extend(part.differences);
        }
        if !scales && declared.contains_key("num_workers") && !is_empty(&found["autoscale"]) {
            let difference = "autoscale is on, but a fixed num_workers is declared";
            whole.differences.push(difference.into());
        }
        whole
    }

    fn compare(&mut self, path: &str, [wanted, last, found]: [&Value; 3], masks: &Masks) {
        if NEVER_SHOWN.contains(&path) {
            self.outdated |= wanted != last;
        } else if wanted.is_null() && !last.is_object() {
            self.outdated |= !last.is_null() && !is_empty(found);
        } else if wanted.is_object() || wanted.is_null() {
            let keys = |value| Value::as_object(value).into_iter().flat_map(JsonMap::keys);
            let dropped = keys(last).filter(|key| wanted.get(key).is_none());
            for key in keys(wanted).chain(dropped) {
                let values = [wanted, last, found].map(|value| &value[key]);
                self.compare(&format!("{path}.{key}"), values, masks);
            }
        } else if holds(path, wanted, found) {
            // The items of a list may have lost fields, which `holds` does not see.
            self.outdated |=
                wanted.is_array() && wanted != last && holds(path, last, found) && wanted != found;
        } else if masks.occur_in_json(wanted) {
            // What the cluster has may be the secret's former value, which no mask knows.
            self.differences.push(format!("{path} is not as declared"));
        } else if found.is_null() {
            self.differences.push(format!("{path} is not set, but {wanted} is declared"));
        } else {
            self.differences.push(format!("{path} is {found}, but {wanted} is declared"));
        }
    }
}

/// Whether `found` has all of `wanted`. The service leaves empty values out.
fn holds(path: &str, wanted: &Value, found: &Value) -> bool {
    match (wanted, found) {
        (_, Value::Null) => is_empty(wanted),
        (Value::Object(fields), _) => {
            (fields.iter()).all(|(key, value)| holds("", value, &found[key]))
        }
        (Value::Array(wanted), Value::Array(found)) => {
            wanted.len() == found.len()
                && (wanted.iter().zip(found)).all(|(wanted, found)| holds("", wanted, found))
        }
        (Value::String(wanted), Value::String(found)) if path == "data_security_mode" => {
            wanted == "DATA_SECURITY_MODE_AUTO" || security_mode(wanted) == security_mode(found)
        }
        (Value::Number(wanted), Value::Number(found)) => wanted.as_f64() == found.as_f64(),
        // What a template gives is often text, such as "2" for 2.
        _ => spelling(wanted) == spelling(found),
    }
}

fn spelling(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn security_mode(name: &str) -> &str {
    match name {
        "DATA_SECURITY_MODE_STANDARD" => "USER_ISOLATION",
        "DATA_SECURITY_MODE_DEDICATED" => "SINGLE_USER",
        name => name,
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        scalar => matches!(spelling(scalar).as_str(), "" | "0" | "false"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn compare(declared: Value, applied: Value, found: Value) -> Comparison {
        let [declared, applied] =
            [declared, applied].map(|value| value.as_object().unwrap().clone());
        Comparison::of(&declared, &applied, &found, &Masks::new(["hunter2"]))
    }

    #[test]
    fn what_the_service_adds_omits_or_respells_is_no_difference() {
        let declared = json!({
            "num_workers": 0, "autotermination_minutes": "30", "ssh_public_keys": [],
            "data_security_mode": "DATA_SECURITY_MODE_DEDICATED", "apply_policy_default_values": true,
            "aws_attributes": {"zone_id": "auto"}, "init_scripts": [{"s3": {"destination": "d"}}],
        });
        let found = json!({
            "cluster_id": "1", "autotermination_minutes": 30, "data_security_mode": "SINGLE_USER",
            "aws_attributes": {"zone_id": "auto", "first_on_demand": 0}, "enable_elastic_disk": true,
            "init_scripts": [{"s3": {"destination": "d", "region": "r"}}],
        });
        assert_eq!(compare(declared.clone(), declared, found), Comparison::default());
    }

    #[test]
    fn a_change_of_size_alone_needs_no_edit() {
        let (fixed, scaling) =
            (json!({"num_workers": 2}), json!({"autoscale": {"max_workers": 4}}));
        let scaled = json!({"num_workers": 2, "autoscale": {"max_workers": 4}});
        for comparison in [
            compare(fixed.clone(), fixed.clone(), json!({"num_workers": 5})),
            compare(scaling.clone(), fixed.clone(), fixed.clone()),
            compare(fixed, scaling.clone(), scaled.clone()),
        ] {
            assert!(!comparison.beyond_size && comparison.differences.len() == 1, "{comparison:?}");
        }
        assert_eq!(compare(scaling.clone(), scaling, scaled), Comparison::default());
    }

    #[test]
    fn a_dropped_field_needs_an_edit_but_is_no_drift() {
        let before = json!({"spark_conf": {"a": "1", "b": "2"}});
        for declared in [json!({}), json!({"spark_conf": {"a": "1"}})] {
            let comparison = compare(declared, before.clone(), before.clone());
            assert!(
                comparison.outdated && comparison.beyond_size && comparison.differences.is_empty()
            );
        }
    }

    #[test]
    fn a_secrets_former_value_is_not_shown() {
        let declared = json!({"spark_conf": {"key": "hunter2"}});
        let comparison = compare(declared, json!({}), json!({"spark_conf": {"key": "hunter1"}}));
        assert_eq!(comparison.differences, ["spark_conf.key is not as declared"]);
    }
}
