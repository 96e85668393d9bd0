//! Objects that another controller made for the object which the resource was imported from.
//!
//! Kubernetes deletes them along with that object. So the resource adopts each one that it applies,
//! and takes the owner reference off it.

use serde_json::{Value, json};

use super::{api::Api, error::ApiError, object::ObjectRef};

/// The API group and the kind of each such object.
const OWNERS: [(&str, &str); 2] =
    [("kudo.dev", "Instance"), ("infra.contrib.fluxcd.io", "Terraform")];

fn references(live: &Value) -> impl Iterator<Item = &Value> {
    live["metadata"]["ownerReferences"].as_array().into_iter().flatten()
}

fn is_predecessor(reference: &Value, resource: &str) -> bool {
    let group = reference["apiVersion"].as_str().and_then(|it| it.split('/').next());
    reference["name"] == resource
        && OWNERS.iter().any(|(own, kind)| group == Some(own) && reference["kind"] == *kind)
}

/// Whether a predecessor of the resource's name owns the object.
pub fn owns(live: &Value, resource: &str) -> bool {
    references(live).any(|it| is_predecessor(it, resource))
}

/// Whether `wanted` is rendered as KUDO would for an Instance of the resource's name.
pub fn is_of_instance(wanted: &Value, resource: &str) -> bool {
    wanted["metadata"]["labels"]["kudo.dev/instance"] == resource
}

/// Call once the object is marked as the resource's own, so that it always has an owner.
pub async fn disown(
    api: &mut Api,
    id: &ObjectRef,
    live: &Value,
    resource: &str,
) -> Result<(), ApiError> {
    let others: Vec<_> = references(live).filter(|it| !is_predecessor(it, resource)).collect();
    let version = &live["metadata"]["resourceVersion"];
    let patch = json!({"metadata": {"resourceVersion": version, "ownerReferences": others}});
    api.merge(id, &patch).await.map(drop)
}

/// What KUDO calls the object that a `Pipe` makes of the file `key`.
pub fn piped_name(scope: &Value, task: &str, key: &str) -> String {
    let run = &scope["run"];
    let known = [&scope["resource"]["name"], &run["plan"], &run["phase"], &run["step"]];
    let parts = known.map(|it| it.as_str().unwrap_or_default()).into_iter().chain([task, key]);
    let plain = |part: &str| part.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
    parts.map(plain).collect::<Vec<_>>().join(".")
}
