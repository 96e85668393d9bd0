//! What `helm --wait` does after it has applied: wait for the workloads, then run the last hooks.

use std::sync::Arc;

use serde_json::Value;

use super::{
    hooks, objects, recovery,
    release::{HookEvent, Release},
    store::Revision,
    task::Task,
    tool::Tool,
};
use crate::{
    attempt::DriverError,
    drivers::kubernetes::{
        object::ObjectRef,
        readiness::{self, Readiness},
        waiter::EarlyEnd,
    },
};

/// A Job that is deleted sooner after its end could come and go between two attempts.
const SHORTEST_TTL_SECONDS: u64 = 60;

/// Whether the waiting can be done here with the result that Helm's own would have. `after` is the
/// event of the hooks that follow it.
pub async fn can_take_over(
    task: &mut Task<'_>,
    tool: &Tool,
    rendered: &Release,
    after: HookEvent,
) -> Result<bool, DriverError> {
    let Ok(documents) = objects::documents(rendered.manifest()) else {
        return Ok(false);
    };
    let could_be_missed = documents.iter().any(|document| {
        let ttl = document.get("spec").and_then(|it| it["ttlSecondsAfterFinished"].as_u64());
        objects::is_nameless(document) || ttl.is_some_and(|it| it < SHORTEST_TTL_SECONDS)
    });
    if could_be_missed || !rendered.hooks_of(after).iter().all(hooks::can_run) {
        return Ok(false);
    }
    let before = match after {
        HookEvent::PostInstall => HookEvent::PreInstall,
        _ => HookEvent::PreUpgrade,
    };
    // Unless it is told to wait, Helm 4 makes a hook anew without waiting for the old one to go.
    Ok(tool.is_helm_3() || !hooks::any_would_linger(task, &rendered.hooks_of(before)).await?)
}

/// If a new revision fails here, it is recorded as failed, as Helm would record it.
pub async fn finish(task: &mut Task<'_>, revision: &mut Revision) -> Result<(), EarlyEnd> {
    let ended = async {
        if task.waits() && !hooks::have_begun(task, &revision.release) {
            await_ready(task, &revision.release).await?;
        }
        Ok(hooks::run_owed(task, revision).await?)
    }
    .await;
    if let Err(EarlyEnd::Error(DriverError::Failed(failure))) = &ended
        && failure.fatal
        && task.record.unfinished
    {
        recovery::mark_failed(task, revision, &failure.message).await?;
    }
    ended
}

async fn await_ready(task: &mut Task<'_>, release: &Release) -> Result<(), EarlyEnd> {
    let mut objects = objects::of(task, release.manifest()).await?;
    if !task.record.unfinished {
        // Jobs have done their work before, and other tasks may have deleted objects since.
        let deleted = &task.context.assignment.deleted_parts;
        objects.retain(|object| !object.is_one_off() && !deleted.contains(&object.id.key()));
    }
    objects.retain(|object| !task.record.by_helm_3 || helm_3_waits_for(&object.id));
    task.waiter.await_ready((task.context, &mut task.api), &objects, Arc::new(judge)).await
}

fn helm_3_waits_for(id: &ObjectRef) -> bool {
    id.built_in().is_some_and(|kind| kind != "APIService")
}

/// The rules of `Apply`, but where Helm's own differ.
fn judge(id: &ObjectRef, live: &Value) -> Readiness {
    match id.built_in() {
        Some("Deployment") if live["spec"]["paused"] == true => Readiness::Ready,
        Some("PersistentVolumeClaim") if live["status"]["phase"] != "Bound" => {
            Readiness::Waiting("it is not bound".into())
        }
        _ => readiness::judge(id, live),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_is_waited_for_and_a_paused_deployment_is_not() {
        for (kind, live, is_ready) in [
            ("PersistentVolumeClaim", json!({"status": {"phase": "Pending"}}), false),
            ("PersistentVolumeClaim", json!({"status": {"phase": "Bound"}}), true),
            ("Deployment", json!({"spec": {"paused": true}}), true),
            ("Deployment", json!({"spec": {}}), false),
        ] {
            let id = ObjectRef { kind: kind.into(), ..ObjectRef::of_namespace("x") };
            assert_eq!(judge(&id, &live) == Readiness::Ready, is_ready, "{kind} {live}");
        }
    }
}
