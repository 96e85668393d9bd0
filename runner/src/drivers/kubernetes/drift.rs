//! How a live object differs from its declaration. Only the paths of fields are told, never values.

use serde_json::Value;

use super::{
    api::Api,
    error::ApiError,
    filled,
    marks::{Marks, Owner},
    object::Object,
    writing::{RACES, discreet, marked},
};
use crate::attempt::DriverError;

/// One line for each of `objects` that differs. `deleted` lists those that other tasks have
/// removed: what has such a name now is no longer this task's to judge.
pub async fn differences(
    api: &mut Api,
    objects: &[Object],
    holder: Option<&Owner>,
    deleted: &[String],
) -> Result<Vec<String>, DriverError> {
    let mut lines = Vec::new();
    for object in
        objects.iter().filter(|object| !object.is_one_off() && !deleted.contains(&object.id.key()))
    {
        let found = difference(api, object, holder).await;
        let found = found.map_err(|error| discreet(error, object).error("compare", &object.id))?;
        lines.extend(found.map(|how| format!("{} {how}", object.id)));
    }
    Ok(lines)
}

/// The server is asked what an apply would make of the object, so its defaults and its spelling
/// of quantities never show as differences.
async fn difference(
    api: &mut Api,
    object: &Object,
    holder: Option<&Owner>,
) -> Result<Option<String>, ApiError> {
    let mut races = 0;
    loop {
        let Some(live) = api.get(&object.id).await? else {
            return Ok(Some("no longer exists".into()));
        };
        let marks = Marks::of(&live);
        if holder.is_some_and(|holder| marks.is_superseded(holder)) {
            return Ok(None);
        }
        match api.apply(&object.id, &marked(object, &marks, Some(&live)), true).await {
            Ok(wanted) => {
                let mut paths = Vec::new();
                compare(&object.body, &wanted, &live, "", &mut paths);
                paths.retain(|path| path != "spec.replicas" || !filled::is_autoscaled(&live));
                return Ok((!paths.is_empty()).then(|| format!("differs in {}", paths.join(", "))));
            }
            Err(error) if error.has_code(409) && races < RACES => races += 1,
            Err(error) if error.has_code(422) => {
                return Ok(Some(
                    "differs in a field that is immutable, or that excludes a declared one".into(),
                ));
            }
            Err(error) => return Err(error),
        }
    }
}

/// Collects the paths that `declared` has, and at which `wanted` and `live` differ.
fn compare(declared: &Value, wanted: &Value, live: &Value, path: &str, paths: &mut Vec<String>) {
    match (declared, wanted, live) {
        _ if wanted == live => {}
        (Value::Object(fields), Value::Object(_), Value::Object(_)) => {
            // A field that is only live is one that an apply would take out of an atomic map.
            let surplus = live
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| wanted.get(key).is_none() && !fields.contains_key(*key));
            let below =
                |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
            if !path.is_empty() && !path.starts_with("metadata") {
                paths.extend(surplus.map(|(key, _)| below(key)));
            }
            for (key, field) in fields {
                compare(field, &wanted[key], &live[key], &below(key), paths);
            }
        }
        (Value::Array(items), Value::Array(wanted), Value::Array(live))
            if items.len() == wanted.len() && items.len() == live.len() =>
        {
            for (index, item) in items.iter().enumerate() {
                compare(item, &wanted[index], &live[index], &format!("{path}[{index}]"), paths);
            }
        }
        _ => paths.push(path.to_owned()),
    }
}
