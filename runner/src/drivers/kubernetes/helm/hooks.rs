//! Running post-install and post-upgrade hooks as Helm does, once the workloads are ready.

use std::time::Duration;

use kube::api::WatchParams;
use serde_json::Value;

use super::{
    objects,
    release::{Hook, HookEvent, Release},
    store::Revision,
    task::Task,
};
use crate::{
    attempt::DriverError,
    drivers::kubernetes::{
        object::{Object, ObjectRef},
        readiness::condition,
    },
};

const BEFORE_CREATION: &str = "before-hook-creation";
const ON_SUCCESS: &str = "hook-succeeded";
const ON_FAILURE: &str = "hook-failed";
const POLL: Duration = Duration::from_millis(500);

/// Whether it asks for nothing that only Helm does.
pub fn can_run(hook: &Hook) -> bool {
    let documents = objects::documents(&hook.manifest);
    hook.output_log_policies.is_empty()
        && documents.is_ok_and(|documents| !documents.iter().any(objects::is_nameless))
}

/// Whether an earlier object of any of `hooks` would outlast its deletion.
pub async fn any_would_linger(task: &mut Task<'_>, hooks: &[Hook]) -> Result<bool, DriverError> {
    for hook in hooks.iter().filter(|hook| has_policy(hook, BEFORE_CREATION)) {
        if objects::documents(&hook.manifest).is_err() {
            return Ok(true);
        }
        for Object { id, .. } in objects::parse(&mut task.api, &hook.manifest).await? {
            let lingers = |live: Value| match id.built_in() {
                Some("Namespace") => true,
                Some("Pod") if verdict(&id, &live).is_none() => true,
                _ => live["metadata"]["finalizers"].is_array(),
            };
            if objects::get(&mut task.api, &id).await?.is_some_and(lingers) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether an attempt has got as far as the hooks that are owed.
pub fn have_begun(task: &Task<'_>, release: &Release) -> bool {
    let hooks = task.record.owed_hooks.map(|event| release.hooks_of(event)).unwrap_or_default();
    hooks.iter().any(|hook| !hook.last_run.phase.is_empty())
}

/// Goes on where an earlier attempt ended. A hook is work in progress, so it keeps the slot.
pub async fn run_owed(task: &mut Task<'_>, revision: &mut Revision) -> Result<(), DriverError> {
    let Some(event) = task.record.owed_hooks else {
        return Ok(());
    };
    task.save().await?;
    let hooks = revision.release.hooks_of(event);
    for (at, hook) in hooks.iter().enumerate() {
        if hook.last_run.phase == "Succeeded" {
            continue;
        }
        match run(task, revision, hook).await {
            Ok(()) => revision.release.set_phase(hook, "Succeeded"),
            Err(DriverError::Failed(mut failure)) if failure.fatal => {
                revision.release.set_phase(hook, "Failed");
                delete_by_policy(task, hook, ON_FAILURE).await?;
                for passed in &hooks[..at] {
                    delete_by_policy(task, passed, ON_SUCCESS).await?;
                }
                failure.message = format!("a {event} hook failed: {}", failure.message);
                return Err(DriverError::Failed(failure));
            }
            Err(error) => return Err(error),
        }
        task.write(revision).await?;
        let line = format!("the {event} hook {} {} has passed", hook.kind, hook.name);
        task.context.log.line(&line).await;
    }
    for hook in hooks.iter().rev() {
        delete_by_policy(task, hook, ON_SUCCESS).await?;
    }
    let is_install = event == HookEvent::PostInstall;
    revision.release.describe(if is_install { "Install complete" } else { "Upgrade complete" });
    task.write(revision).await
}

async fn run(task: &mut Task<'_>, revision: &mut Revision, hook: &Hook) -> Result<(), DriverError> {
    let has_begun = hook.last_run.phase == "Running";
    if !has_begun {
        delete_by_policy(task, hook, BEFORE_CREATION).await?;
        revision.release.set_phase(hook, "Running");
        task.write(revision).await?;
    }
    let (server_side, mut made) = (revision.release.is_server_side(), Vec::new());
    for object in objects::parse(&mut task.api, &hook.manifest).await? {
        let live = match objects::get(&mut task.api, &object.id).await? {
            Some(live) if has_begun => live,
            _ => objects::create(&mut task.api, &object, server_side).await?,
        };
        made.push((object.id, live));
    }
    for (id, live) in made {
        await_end(task, &id, live).await?;
    }
    Ok(())
}

async fn await_end(
    task: &mut Task<'_>,
    id: &ObjectRef,
    mut live: Value,
) -> Result<(), DriverError> {
    loop {
        if let Some(ended) = verdict(id, &live) {
            return ended.map_err(|why| DriverError::fatal(format!("{id} has failed: {why}")));
        }
        linger(task, &format!("the hook {id}")).await?;
        live = match objects::get(&mut task.api, id).await? {
            Some(live) => live,
            None => last_state(task, id, &live).await?,
        };
    }
}

/// `None` while it runs. Only Jobs and Pods are waited for.
fn verdict(id: &ObjectRef, live: &Value) -> Option<Result<(), String>> {
    match (id.built_in(), live["status"]["phase"].as_str()) {
        (Some("Job"), _) => (condition(live, "Failed", "True").map(Err))
            .or_else(|| condition(live, "Complete", "True").map(|_| Ok(()))),
        (Some("Pod"), Some("Failed")) => Some(Err("its phase is Failed".into())),
        (Some("Pod"), phase) => (phase == Some("Succeeded")).then_some(Ok(())),
        _ => Some(Ok(())),
    }
}

/// How a Job ended that was deleted at once, as with `ttlSecondsAfterFinished: 0`. The server still
/// has the changes since it was `seen`.
async fn last_state(
    task: &mut Task<'_>,
    id: &ObjectRef,
    seen: &Value,
) -> Result<Value, DriverError> {
    let version = seen["metadata"]["resourceVersion"].as_str().unwrap_or_default();
    let options = WatchParams::default().fields(&format!("metadata.name={}", id.name)).timeout(1);
    let events = task.api.send(id, |all| all.watch(&options, version)).await;
    let events = events.map_err(|error| error.error("watch", id))?;
    let events = events.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let ended = events.map(|event| event["object"].clone()).find(|it| verdict(id, it).is_some());
    ended.ok_or_else(|| DriverError::fatal(format!("{id} was deleted before it ended")))
}

fn has_policy(hook: &Hook, policy: &str) -> bool {
    match &hook.delete_policies[..] {
        [] => policy == BEFORE_CREATION,
        policies => policies.iter().any(|it| it == policy),
    }
}

/// Deletes the hook's objects if it has `policy`, and waits until they are gone.
async fn delete_by_policy(
    task: &mut Task<'_>,
    hook: &Hook,
    policy: &str,
) -> Result<(), DriverError> {
    if !has_policy(hook, policy) {
        return Ok(());
    }
    for Object { id, .. } in objects::parse(&mut task.api, &hook.manifest).await? {
        // All of its instances would go with it.
        if id.built_in() == Some("CustomResourceDefinition") {
            continue;
        }
        objects::delete(&mut task.api, &id).await?;
        while objects::get(&mut task.api, &id).await?.is_some() {
            linger(task, &format!("the hook {id} to be deleted")).await?;
        }
    }
    Ok(())
}

/// Lets some time pass without giving up the slot.
async fn linger(task: &mut Task<'_>, what: &str) -> Result<(), DriverError> {
    // The attempt would otherwise time out first, and be tried again.
    task.waiter.stay(task.context, what, POLL, POLL * 2).await
}
