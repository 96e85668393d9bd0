//! A release's objects, and writing them in Helm's name: a later upgrade removes only those fields
//! that Helm is recorded to have set.

use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};
use windlass_spec::{JsonMap, TemplateFile};

use super::task::Task;
use crate::{
    attempt::DriverError,
    drivers::kubernetes::{
        api::Api,
        error::ApiError,
        marks::Marks,
        object::{Object, ObjectRef},
        retention::{HELM_POLICY, HELM_RELEASE},
        templates,
        writing::{discreet, marked},
    },
};

const MANAGER: &str = "helm";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
const RENDERED: &str = "what Helm rendered";

pub fn documents(manifest: &str) -> Result<Vec<JsonMap>, DriverError> {
    TemplateFile { name: RENDERED, text: manifest }.parse().map_err(DriverError::fatal)
}

/// Whether the server gives it its name, so that it cannot be found again.
pub fn is_nameless(document: &JsonMap) -> bool {
    document.get("metadata").is_some_and(|it| it["name"].is_null() && !it["generateName"].is_null())
}

/// The objects of `manifest` that have names.
pub async fn parse(api: &mut Api, manifest: &str) -> Result<Vec<Object>, DriverError> {
    let named = documents(manifest)?.into_iter().filter(|it| !is_nameless(it));
    let named = named.map(|it| (RENDERED.to_owned(), it)).collect();
    templates::locate(api, named).await
}

/// The objects of a release's manifest as Helm sends them, with its marks of ownership.
pub async fn of(task: &mut Task<'_>, manifest: &str) -> Result<Vec<Object>, DriverError> {
    let mut objects = parse(&mut task.api, manifest).await?;
    for object in &mut objects {
        mark(&mut object.body, &task.record.release, &task.record.namespace);
    }
    Ok(objects)
}

fn mark(body: &mut Value, release: &str, namespace: &str) {
    let metadata = &mut body["metadata"];
    for field in ["labels", "annotations"] {
        // Helm reads a null as empty text, and drops the whole map if a value is a number or such.
        let text =
            |value: &Value| value.as_str().or(value.is_null().then_some("")).map(Value::from);
        let entries = metadata[field].as_object().into_iter().flatten();
        let read: Option<JsonMap> =
            entries.map(|(key, it)| Some((key.clone(), text(it)?))).collect();
        metadata[field] = read.unwrap_or_default().into();
    }
    metadata["labels"]["app.kubernetes.io/managed-by"] = json!("Helm");
    metadata["annotations"][HELM_RELEASE] = json!(release);
    metadata["annotations"][RELEASE_NAMESPACE] = json!(namespace);
}

/// Whether Helm would delete `live` once it has left the task's release.
pub fn goes_with_release(task: &Task<'_>, live: &Value) -> bool {
    is_of_release(task, live) && live["metadata"]["annotations"][HELM_POLICY] != "keep"
}

pub fn is_of_release(task: &Task<'_>, live: &Value) -> bool {
    let annotations = &live["metadata"]["annotations"];
    annotations[HELM_RELEASE] == task.record.release
        && annotations[RELEASE_NAMESPACE] == task.record.namespace
}

/// `object` as it is written over `live`: without what the cluster fills in, such as a `caBundle`.
pub fn over(object: &Object, live: &Value) -> Object {
    let mut body = marked(object, &Marks::default(), Some(live));
    if let Some(metadata) = body["metadata"].as_object_mut() {
        metadata.remove("resourceVersion");
    }
    Object { id: object.id.clone(), body }
}

pub async fn get(api: &mut Api, id: &ObjectRef) -> Result<Option<Value>, DriverError> {
    api.get(id).await.map_err(|error| error.error("read", id))
}

pub async fn is_served(api: &mut Api, id: &ObjectRef) -> Result<bool, DriverError> {
    Ok(api.discover(id).await.map_err(|error| error.error("look up", id))?.is_some())
}

/// Deletes an object whatever has become of it, and does not wait until it is gone.
pub async fn delete(api: &mut Api, id: &ObjectRef) -> Result<(), DriverError> {
    match api.delete(id, &Value::Null).await {
        Ok(()) | Err(ApiError::NotServed { .. }) => Ok(()),
        Err(error) => Err(error.error("delete", id)),
    }
}

/// Makes an object by the release's apply method, and gives it as it was stored.
pub async fn create(
    api: &mut Api,
    object: &Object,
    server_side: bool,
) -> Result<Value, DriverError> {
    if server_side {
        return apply(api, object).await;
    }
    let options = PostParams { field_manager: Some(MANAGER.into()), dry_run: false };
    let body = object.body.to_string().into_bytes();
    answer(api.send(&object.id, |all| all.create(&options, body)).await)
        .map_err(|error| discreet(error, object).error("create", &object.id))
}

/// A server-side apply, which takes over the fields that others have set.
pub async fn apply(api: &mut Api, object: &Object) -> Result<Value, DriverError> {
    try_apply(api, object, true).await.map_err(|error| error.error("apply", &object.id))
}

/// The same, or without `force` a conflict over such fields.
pub async fn try_apply(api: &mut Api, object: &Object, force: bool) -> Result<Value, ApiError> {
    let options = PatchParams { force, ..PatchParams::apply(MANAGER) };
    api.patch_as(&object.id, options, Patch::Apply(&object.body))
        .await
        .map_err(|error| discreet(error, object))
}

/// A patch as a client-side release gets them.
pub async fn patch(
    api: &mut Api,
    object: &Object,
    patch: Patch<Value>,
    dry_run: bool,
) -> Result<Value, ApiError> {
    let options =
        PatchParams { dry_run, field_manager: Some(MANAGER.into()), ..PatchParams::default() };
    answer(api.send(&object.id, |all| all.patch(&object.id.name, &options, &patch)).await)
        .map_err(|error| discreet(error, object))
}

fn answer(sent: Result<String, ApiError>) -> Result<Value, ApiError> {
    serde_json::from_str(&sent?).map_err(|_| ApiError::Unreachable("it sent no object".into()))
}

/// The JSON merge patch that makes `new` of `old`. A null counts as a field that is left out.
pub fn merge_patch(old: &Value, new: &Value) -> Value {
    let Value::Object(fields) = new else {
        return new.clone();
    };
    let present = |(_, value): &(&String, &Value)| !value.is_null();
    let changed = fields.iter().filter(present).filter(|(key, value)| old[key] != **value);
    let removed = old.as_object().into_iter().flatten().filter(present);
    let removed = removed.filter(|(key, _)| new[key].is_null());
    changed
        .map(|(key, value)| (key.clone(), merge_patch(&old[key], value)))
        .chain(removed.map(|(key, _)| (key.clone(), Value::Null)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_marked_as_helm_marks_it() {
        let labels = json!({"app.kubernetes.io/managed-by": "kustomize", "empty": null});
        let mut body =
            json!({"metadata": {"labels": labels, "annotations": {"a": "b", "port": 80}}});
        mark(&mut body, "shop", "prod");
        let marked = json!({
            "labels": {"app.kubernetes.io/managed-by": "Helm", "empty": ""},
            "annotations": {HELM_RELEASE: "shop", RELEASE_NAMESPACE: "prod"},
        });
        assert_eq!(body["metadata"], marked);
    }

    #[test]
    fn a_merge_patch_has_what_changed_and_what_left_but_no_null_of_the_chart() {
        let old = json!({"same": 1, "spec": {"gone": 1, "list": [1], "never": null}});
        let new = json!({"same": 1, "spec": {"list": [2], "added": {"a": 1, "b": null}}});
        let patch = json!({"spec": {"gone": null, "list": [2], "added": {"a": 1}}});
        assert_eq!(merge_patch(&old, &new), patch);
    }
}
