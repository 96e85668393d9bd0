//! How the cluster's objects differ from a release's stored manifest, and undoing that. Nothing is
//! rendered, so what the chart generated stays.

use std::slice;

use kube::api::Patch;
use serde_json::Value;

use super::{objects, store::Revision, task::Task};
use crate::{
    attempt::DriverError,
    drivers::kubernetes::{api::Api, drift, object::Object},
};

/// One line for each object that differs.
pub async fn differences(
    task: &mut Task<'_>,
    revision: &Revision,
) -> Result<Vec<String>, DriverError> {
    let (server_side, mut lines) = (revision.release.is_server_side(), Vec::new());
    let deleted = task.context.assignment.deleted_parts.clone();
    for object in &lasting(task, revision, &deleted).await? {
        lines.extend(difference(&mut task.api, object, server_side).await?);
    }
    Ok(lines)
}

/// Whether the cluster serves every kind that a repair may have to write.
pub async fn is_possible(task: &mut Task<'_>, revision: &Revision) -> Result<bool, DriverError> {
    for Object { id, .. } in &lasting(task, revision, &[]).await? {
        if !objects::is_served(&mut task.api, id).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Writes the objects that differ, by the release's apply method.
pub async fn repair(task: &mut Task<'_>, revision: &Revision) -> Result<(), DriverError> {
    let server_side = revision.release.is_server_side();
    // A correction undoes nothing that another task has done since.
    let deleted = match task.is_correction() {
        true => task.context.assignment.deleted_parts.clone(),
        false => Vec::new(),
    };
    for object in &lasting(task, revision, &deleted).await? {
        let Some(line) = difference(&mut task.api, object, server_side).await? else {
            continue;
        };
        let api = &mut task.api;
        match objects::get(api, &object.id).await?.map(|live| objects::over(object, &live)) {
            None => drop(objects::create(api, object, server_side).await?),
            Some(object) if server_side => drop(objects::apply(api, &object).await?),
            Some(object) => restore_fields(api, &object).await?,
        }
        task.context.log.line(&format!("{line}: repaired")).await;
    }
    Ok(())
}

/// The objects that can drift, but for those whose keys are `deleted`.
async fn lasting(
    task: &mut Task<'_>,
    revision: &Revision,
    deleted: &[String],
) -> Result<Vec<Object>, DriverError> {
    let mut objects = objects::of(task, revision.release.manifest()).await?;
    objects.retain(|object| !object.is_one_off() && !deleted.contains(&object.id.key()));
    Ok(objects)
}

async fn difference(
    api: &mut Api,
    object: &Object,
    server_side: bool,
) -> Result<Option<String>, DriverError> {
    let merged = if server_side { None } else { merge_would_change(api, object).await? };
    if merged.as_ref().is_some_and(Vec::is_empty) {
        return Ok(None);
    }
    // An apply knows the keys of lists, and so takes no item that others have added for drift.
    match (drift::differences(api, slice::from_ref(object), None, &[]).await, merged) {
        (Err(DriverError::Failed(failure)), Some(paths)) if failure.fatal => {
            Ok(Some(format!("{} differs in {}", object.id, paths.join(", "))))
        }
        (lines, _) => Ok(lines?.pop()),
    }
}

/// The paths that a merge patch of the whole object would change, if it can be patched. Unlike an
/// apply, that takes all that a client-side release may hold, such as an unknown field.
async fn merge_would_change(
    api: &mut Api,
    object: &Object,
) -> Result<Option<Vec<String>>, DriverError> {
    let Some(live) = objects::get(api, &object.id).await? else {
        return Ok(None);
    };
    match objects::patch(api, object, Patch::Merge(whole(object)), true).await {
        Ok(patched) => Ok(Some(paths(&objects::merge_patch(&content(live), &content(patched))))),
        Err(error) if error.is_lasting() => Ok(None),
        Err(error) => Err(error.error("compare", &object.id)),
    }
}

fn paths(patch: &Value) -> Vec<String> {
    let below = |(key, value)| match &paths(value)[..] {
        [] => vec![String::clone(key)],
        rests => rests.iter().map(|rest| format!("{key}.{rest}")).collect(),
    };
    patch.as_object().into_iter().flatten().flat_map(below).collect()
}

/// A strategic patch keeps what others have put into lists, so it is tried first. It cannot undo
/// everything, and custom resources take none.
async fn restore_fields(api: &mut Api, object: &Object) -> Result<(), DriverError> {
    if object.id.built_in().is_some() {
        match objects::patch(api, object, Patch::Strategic(whole(object)), false).await {
            Ok(_) if difference(api, object, false).await?.is_none() => return Ok(()),
            Err(error) if !error.is_lasting() => return Err(error.error("patch", &object.id)),
            _ => {}
        }
    }
    let patched = objects::patch(api, object, Patch::Merge(whole(object)), false).await;
    patched.map(drop).map_err(|error| error.error("patch", &object.id))
}

fn whole(object: &Object) -> Value {
    objects::merge_patch(&Value::Null, &object.body)
}

/// An object without what the server and the controllers keep up in it.
fn content(mut object: Value) -> Value {
    object["status"] = Value::Null;
    for field in ["managedFields", "resourceVersion", "generation"] {
        object["metadata"][field] = Value::Null;
    }
    object
}
