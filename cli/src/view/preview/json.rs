//! A preview as JSON.

use serde_json::{Value, json};
use windlass_proto::v1::{Disposal, DocumentPreview, ObjectChange, TaskPreview, Verb};

use super::Totals;
use crate::{
    manifests::FileChanges,
    view::{
        applied,
        json::{given, present},
    },
};

pub fn preview(documents: &[DocumentPreview], files: &FileChanges, totals: &Totals) -> Value {
    let items = documents.iter().map(|it| document(it, files));
    json!({"totals": totals, "items": Value::from_iter(items)})
}

fn document(document: &DocumentPreview, files: &FileChanges) -> Value {
    let result = document.result.clone().unwrap_or_default();
    let mut item = applied::json(&result);
    if document.pruned() != Disposal::Unspecified {
        (item["action"], item["onDelete"]) =
            ("Pruned".into(), format!("{:?}", document.pruned()).to_lowercase().into());
    }
    item["owner"] = json!(given(&document.owner));
    item["files"] = files.json(&result);
    item["tasks"] = document.tasks.iter().map(task).collect();
    present(item)
}

fn task(task: &TaskPreview) -> Value {
    let forecast = task.forecast.as_ref();
    present(json!({
        "name": task.name,
        "kind": task.kind,
        "plan": given(&task.plan),
        "section": task.section,
        "verb": if task.verb() == Verb::Destroy { "destroy" } else { "apply" },
        "outlook": format!("{:?}", task.outlook()),
        "message": given(&task.message),
        "changes": Value::from_iter(forecast.into_iter().flat_map(|it| &it.changes).map(change)),
        "text": forecast.and_then(|it| given(&it.text)),
    }))
}

fn change(change: &ObjectChange) -> Value {
    json!({
        "action": format!("{:?}", change.action()),
        "object": change.object,
        "fields": Value::from_iter(change.fields.iter().map(applied::change_json)),
    })
}
