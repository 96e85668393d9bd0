//! What an alert says.

use jiff::Timestamp;
use serde_json::{Value, json};
use windlass_core::{Condition, Removal, Resource, Uid};
use windlass_spec::Metadata;

use crate::words;

pub(super) struct Alert {
    /// The same whenever the alert is sent again.
    pub id: String,
    pub revision: u64,
    pub is_deletion: bool,
    pub body: String,
}

impl Alert {
    pub fn changed(resource: &Resource) -> Self {
        let (uid, revision) = (resource.uid(), resource.revision());
        let mut data = identity(uid, revision, resource.metadata());
        data["generation"] = json!(resource.generation());
        data["run"] = json!(resource.last_run().map(|run| run.header.number));
        data["conditions"] = resource.status().conditions.iter().map(condition).collect();
        let body = json!({"type": "resource.conditions", "data": data}).to_string();
        Self { id: format!("{uid}-{revision}"), revision, is_deletion: false, body }
    }

    pub fn deleted(Removal { uid, metadata, revision }: &Removal) -> Self {
        let data = identity(*uid, *revision, metadata);
        let body = json!({"type": "resource.deleted", "data": data}).to_string();
        Self { id: format!("{uid}-{revision}"), revision: *revision, is_deletion: true, body }
    }
}

fn identity(uid: Uid, revision: u64, metadata: &Metadata) -> Value {
    json!({
        "namespace": metadata.namespace,
        "name": metadata.name,
        "labels": metadata.labels,
        "uid": uid.to_string(),
        "revision": revision,
    })
}

fn condition(condition: &Condition) -> Value {
    let since = Timestamp::from_microsecond(condition.since.0 as i64).unwrap_or_default();
    json!({
        "type": words::condition(condition.kind),
        "status": words::truth(condition.status),
        "reason": condition.reason,
        "message": condition.message,
        "lastTransitionTime": since.to_string(),
    })
}
