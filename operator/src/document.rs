//! From a Kubernetes object to the document that is applied for it.

use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};
use windlass_proto::{json::from_struct, v1::Resource};
use windlass_spec::{
    API_VERSION, Document, Input, Labels,
    tree::{self, LAST_APPLIED},
};

use crate::{crds::Kind, error::Blocker};

pub const SUSPEND: &str = "windlass/suspend";
pub const APPROVE: &str = "windlass/approve";
pub const REJECT: &str = "windlass/reject";
pub const ORPHAN: &str = "windlass/orphan";

/// In Windlass: the uid of the object that was last applied.
const OBJECT: &str = "k8s.windlass/object";
/// In Windlass: the id that was given to an `operation` with none, for as long as that stays.
const OPERATION: &str = "k8s.windlass/operation";

/// The uid of the object that these annotations of Windlass were applied for.
pub fn applied_for(annotations: &Labels) -> Option<&str> {
    annotations.get(OBJECT).map(String::as_str)
}

pub fn is_set(object: &DynamicObject, annotation: &str) -> Result<bool, Blocker> {
    let refusal = || {
        Blocker::invalid(format!(
            "metadata.annotations.{annotation}: expected \"true\" or \"false\""
        ))
    };
    object
        .annotations()
        .get(annotation)
        .map_or(Ok(false), |text| tree::boolean(text).ok_or_else(refusal))
}

/// `stored` are the annotations that Windlass has for it now.
pub fn of(kind: Kind, object: &DynamicObject, stored: &Labels) -> Result<Value, Blocker> {
    let mut document = object.data.as_object().cloned().unwrap_or_default();
    document.remove("status");
    let mut document = Value::Object(document);
    let uid = object.uid().unwrap_or_default();
    let mut annotations = object.annotations().clone();
    annotations.retain(|key, _| {
        ![LAST_APPLIED, SUSPEND, APPROVE, REJECT, ORPHAN, OPERATION].contains(&key.as_str())
    });
    if let Some(operation) = document.get_mut("operation").and_then(Value::as_object_mut)
        && operation.get("id").is_none_or(Value::is_null)
        && let Some(hook) = operation.get("retryPosthook").and_then(Value::as_str)
    {
        let prefix = format!("{hook}-");
        let earlier = stored.get(OPERATION).filter(|id| id.starts_with(&prefix)).cloned();
        let generation = object.metadata.generation.unwrap_or_default();
        let id = earlier.unwrap_or_else(|| format!("{prefix}{uid}-{generation}"));
        operation.insert("id".into(), id.as_str().into());
        annotations.insert(OPERATION.into(), id);
    }
    annotations.insert(OBJECT.into(), uid);
    document["apiVersion"] = API_VERSION.into();
    document["kind"] = kind.name().into();
    document["metadata"] =
        json!({"name": object.name_any(), "labels": object.labels(), "annotations": annotations});
    if let Some(namespace) = object.namespace() {
        document["metadata"]["namespace"] = namespace.into();
    }
    is_set(object, ORPHAN)?;
    if is_set(object, SUSPEND)? {
        suspend(&mut document);
    }
    Ok(document)
}

/// The spec that is in force, for an object that is invalid. It can still be suspended.
pub fn in_force(object: &DynamicObject, live: &Resource) -> Value {
    let metadata = live.metadata.clone().unwrap_or_default();
    let mut document = json!({
        "apiVersion": API_VERSION,
        "kind": Kind::Resource.name(),
        "metadata": {"name": metadata.name, "namespace": metadata.namespace, "labels": metadata.labels, "annotations": metadata.annotations},
        "spec": live.spec.as_ref().map(from_struct),
    });
    if is_set(object, SUSPEND) == Ok(true) {
        suspend(&mut document);
    }
    document
}

fn suspend(document: &mut Value) {
    if document["spec"].is_object() || document["spec"].is_null() {
        document["spec"]["suspend"] = true.into();
    }
}

/// Makes every check that needs no scheduler.
pub fn parse(document: &Value) -> Result<Document, Blocker> {
    let text = document.to_string();
    let parsed =
        windlass_spec::parse(&[Input { name: "", bytes: text.as_bytes() }], &Labels::new())?;
    let parsed =
        parsed.into_iter().next().ok_or_else(|| Blocker::invalid("the object is empty"))?;
    let source = match &parsed.document {
        Document::Resource(it) => it.spec.source.as_ref(),
        Document::Blueprint(it) => it.spec.source(),
        Document::Secret(_) => None,
    };
    if source.is_some_and(|it| it.path.is_some()) {
        return Err(Blocker::invalid(
            "spec.source.path: a cluster has no folder to upload; use `git`, `oci` or `files`",
        ));
    }
    Ok(parsed.document)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(generation: i64, annotations: Value, operation: Value) -> DynamicObject {
        let metadata = json!({"name": "shop", "namespace": "web", "uid": "u1", "generation": generation, "annotations": annotations});
        serde_json::from_value(json!({"metadata": metadata, "operation": operation, "status": {}}))
            .unwrap()
    }

    #[test]
    fn an_operation_keeps_its_id_until_it_is_removed() {
        let mut stored = Labels::new();
        let mut apply = |generation, operation: Value| {
            let document =
                of(Kind::Resource, &object(generation, json!({}), operation), &stored).unwrap();
            stored = serde_json::from_value(document["metadata"]["annotations"].clone()).unwrap();
            document["operation"]["id"].clone()
        };
        let retry = json!({"retryPosthook": "deployPosthook"});
        let first = apply(1, retry.clone());
        assert!(first.is_string());
        assert_eq!(apply(2, retry.clone()), first);
        assert_eq!(apply(3, Value::Null), Value::Null);
        assert_ne!(apply(4, retry), first);
        assert_eq!(apply(5, json!({"retryPosthook": "deployPosthook", "id": "own"})), "own");
    }

    #[test]
    fn marks_pass_and_the_operators_own_annotations_do_not() {
        let annotations = json!({"windlass/retry": "2", SUSPEND: "true", APPROVE: "abc", LAST_APPLIED: "{}", OBJECT: "forged"});
        let document =
            of(Kind::Resource, &object(1, annotations, Value::Null), &Labels::new()).unwrap();
        assert_eq!(
            document["metadata"]["annotations"],
            json!({"windlass/retry": "2", OBJECT: "u1"})
        );
        assert_eq!(document["spec"], json!({"suspend": true}));
    }

    #[test]
    fn a_switch_that_is_neither_true_nor_false_is_refused() {
        for key in [SUSPEND, ORPHAN] {
            let refused =
                of(Kind::Resource, &object(1, json!({key: "ture"}), Value::Null), &Labels::new());
            assert!(refused.unwrap_err().message().contains(key));
        }
    }
}
