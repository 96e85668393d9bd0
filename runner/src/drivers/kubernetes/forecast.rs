//! What would happen to one object, field by field.

use serde_json::Value;
use windlass_proto::v1::object_change::Action;
use windlass_spec::{FieldChange, field_changes};

use super::{
    api::Api,
    error::ApiError,
    object::{Object, ObjectRef},
    writing::discreet,
};
use crate::attempt::{DriverError, ObjectChange, conceal};

/// What the server writes in every object.
const SERVERS_OWN: [&str; 5] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];
/// It repeats the whole object, and so a Secret's values.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub fn change(api: &Api, action: Action, id: &ObjectRef) -> ObjectChange {
    let part = format!("{} {}", api.connection.endpoint.server(), id.key());
    ObjectChange { part, ..ObjectChange::new(action, id) }
}

/// Of an object that is `live` or not there, and of which a dry run of its write has `answered` this.
pub fn write(
    api: &Api,
    object: &Object,
    live: Option<&Value>,
    answered: Result<Value, ApiError>,
) -> Result<ObjectChange, DriverError> {
    let (action, fields) = match (live, answered) {
        // Its namespace, its kind or its service account may come with the same change.
        (None, Ok(_) | Err(ApiError::NotServed { .. } | ApiError::Refused { code: 404, .. })) => {
            (Action::Create, fields(&object.id, None, &object.body))
        }
        (None, Err(ApiError::Refused { code: 403, message }))
            if message.contains("service account") =>
        {
            (Action::Create, fields(&object.id, None, &object.body))
        }
        (Some(live), Ok(wanted)) => match fields(&object.id, Some(live), &wanted) {
            none if none.is_empty() => (Action::Keep, none),
            fields => (Action::Update, fields),
        },
        (_, Err(error)) => return Err(discreet(error, object).error("apply", &object.id)),
    };
    Ok(ObjectChange { fields, ..change(api, action, &object.id) })
}

/// How two states of an object differ, with none of a Secret's values.
pub fn fields(id: &ObjectRef, before: Option<&Value>, after: &Value) -> Vec<FieldChange> {
    let mut fields = field_changes(before.map(declarable).as_ref(), &declarable(after));
    let is_secret = id.built_in() == Some("Secret");
    let is_data =
        |it: &&mut FieldChange| it.path.starts_with("data") || it.path.starts_with("stringData");
    fields.iter_mut().filter(|_| is_secret).filter(is_data).for_each(conceal);
    fields
}

/// An object without its name, its status and the marks of ownership.
fn declarable(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(top) = object.as_object_mut() {
        top.retain(|key, _| !["apiVersion", "kind", "status"].contains(&key.as_str()));
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        for map in metadata.values_mut().filter_map(Value::as_object_mut) {
            map.retain(|key, _| !key.starts_with("windlass/") && key != LAST_APPLIED);
        }
        let is_empty = |value: &Value| value.as_object().is_some_and(|it| it.is_empty());
        let is_name = |key: &str| key == "name" || key == "namespace";
        metadata.retain(|key, value| {
            !SERVERS_OWN.contains(&key.as_str()) && !is_name(key) && !is_empty(value)
        });
        if metadata.is_empty() {
            object.as_object_mut().and_then(|it| it.remove("metadata"));
        }
    }
    object
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let secret = |data: Value| {
            let metadata = json!({"name": "s", "annotations": {LAST_APPLIED: data.to_string()}});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})
        };
        let (old, new) = (
            secret(json!({"a": "b2xk", "b": "c2FtZQ=="})),
            secret(json!({"a": "bmV3", "b": "c2FtZQ=="})),
        );
        let id = Object::new(new.clone()).unwrap().id;
        let hidden = Some(json!("***"));
        assert_eq!(
            fields(&id, Some(&old), &new),
            [FieldChange { path: "data.a".into(), before: hidden.clone(), after: hidden }]
        );
    }
}
