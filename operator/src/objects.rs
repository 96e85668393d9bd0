//! All that the operator writes to a cluster: a finalizer, a status and Events.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Resource, ResourceExt,
    api::{DynamicObject, Patch, PatchParams, PostParams},
};
use kube_runtime::events::{Event, EventType, Recorder};
use serde_json::json;

use crate::{
    crds::Kind,
    error::{Blocker, Error, Result},
    status::{Status, cut},
};

const FINALIZER: &str = "k8s.windlass/deletion";
const NAME: &str = "windlass-operator";
/// The most that an API server takes.
const NOTE_BYTES: usize = 1024;

/// The objects of one kind, in one namespace if it has any. Each write is refused as
/// [`Error::Outdated`] if the object has changed since it was read.
pub struct Objects {
    kind: Kind,
    pub api: Api<DynamicObject>,
    definitions: Api<CustomResourceDefinition>,
    recorder: Recorder,
}

pub fn has_finalizer(object: &DynamicObject) -> bool {
    object.finalizers().iter().any(|it| it == FINALIZER)
}

impl Objects {
    pub fn new(cluster: &kube::Client, kind: Kind, namespace: Option<&str>) -> Self {
        let api = match namespace {
            Some(namespace) => Api::namespaced_with(cluster.clone(), namespace, &kind.api()),
            None => Api::all_with(cluster.clone(), &kind.api()),
        };
        let recorder = Recorder::new(cluster.clone(), NAME.into());
        Self { kind, api, definitions: Api::all(cluster.clone()), recorder }
    }

    /// A watch may lag, and an old spec that is applied would run.
    pub async fn confirm(&self, object: &DynamicObject) -> Result<()> {
        let current = self.api.get_metadata(&object.name_any()).await?;
        if current.resource_version() == object.resource_version() {
            Ok(())
        } else {
            Err(Error::Outdated)
        }
    }

    pub async fn set_finalizer(&self, object: &DynamicObject, is_wanted: bool) -> Result<()> {
        let others = object.finalizers().iter().map(String::as_str).filter(|it| *it != FINALIZER);
        let finalizers: Vec<_> = others.chain(is_wanted.then_some(FINALIZER)).collect();
        let patch = json!({"metadata": {"resourceVersion": object.resource_version(), "finalizers": finalizers}});
        let params = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
        self.api.patch(&object.name_any(), &params, &Patch::Merge(patch)).await?;
        Ok(())
    }

    /// Whether an object goes only because its CRD does, or did when a backup was made.
    pub async fn goes_with_its_kind(&self, object: &DynamicObject) -> Result<bool> {
        let name = self.kind.definition_name();
        let unknown = |error| {
            Blocker::Unavailable(format!(
                "cannot tell whether the CRD {name} is being removed: {error}"
            ))
        };
        let definition = self.definitions.get_metadata(&name).await.map_err(unknown)?.metadata;
        Ok(definition.deletion_timestamp.is_some()
            || object.metadata.deletion_timestamp < definition.creation_timestamp)
    }

    /// Writes `status` if it differs, and then an Event for each change.
    pub async fn report(&self, object: &DynamicObject, status: Status) -> Result<()> {
        let old = Status::written(object);
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let status = status.stamped(object.metadata.generation.unwrap_or_default(), &old, &now);
        if status == old {
            return Ok(());
        }
        let mut written = object.clone();
        written.data["status"] = json!(status);
        let params = PostParams { field_manager: Some(NAME.into()), ..PostParams::default() };
        self.api.replace_status(&object.name_any(), &params, &written).await?;
        for event in events(&old, &status) {
            if let Err(error) =
                self.recorder.publish(&event, &object.object_ref(&self.kind.api())).await
            {
                tracing::warn!(%error, "cannot record an Event");
            }
        }
        Ok(())
    }
}

fn events(old: &Status, new: &Status) -> Vec<Event> {
    // The recorder counts an Event as a repeat, and drops its note, if the action too is the same.
    let action = match &new.last_run {
        Some(run) => format!("Generation{}Run{}", new.observed_generation, run.number),
        None => format!("Generation{}", new.observed_generation),
    };
    let event = |is_bad, reason: &str, note: &str| Event {
        type_: if is_bad { EventType::Warning } else { EventType::Normal },
        reason: reason.into(),
        note: Some(cut(note, NOTE_BYTES).into()),
        action: action.clone(),
        secondary: None,
    };
    let mut events = Vec::new();
    if let Some(run) = new
        .last_run
        .as_ref()
        .filter(|run| old.last_run.as_ref().is_none_or(|it| it.number != run.number))
    {
        events.push(event(
            false,
            "RunStarted",
            &format!("run {}, for the cause {}", run.number, run.cause),
        ));
    }
    for approval in new.approvals.iter().filter(|it| !old.approvals.contains(it)) {
        let note = format!(
            "task {} waits with the digest {}: {}",
            approval.task, approval.digest, approval.message
        );
        events.push(event(false, "ApprovalNeeded", &note));
    }
    let verdict = |status: &Status| status.ready().map(|it| (it.status.clone(), it.reason.clone()));
    if let Some(ready) =
        new.ready().filter(|it| it.reason != "Progressing" && verdict(old) != verdict(new))
    {
        events.push(event(
            ready.status == "False" && ready.reason != "Deleting",
            &ready.reason,
            &ready.message,
        ));
    }
    events
}
