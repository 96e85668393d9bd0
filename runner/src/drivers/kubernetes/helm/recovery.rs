//! Revisions that failed or were left halfway, and uninstalling.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use kube::api::Patch;

use super::{
    objects,
    release::Status,
    store::{History, Revision},
    surplus,
    task::{Task, WRITER},
    tool::{Tool, timeout_flag},
    unserved,
};
use crate::{
    attempt::DriverError,
    drivers::kubernetes::{
        readiness::{self, Readiness},
        waiter::EarlyEnd,
    },
};

/// Nothing in the cluster tells a Helm that is waiting from one that was killed. It is taken for
/// dead once it has been silent for this long, or for the task's time-out if that is longer.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// The release's history, once no revision is pending. Another Helm is waited for.
pub async fn settled(task: &mut Task<'_>) -> Result<History, EarlyEnd> {
    loop {
        let history = task.history().await?;
        let Some(latest) = history.latest().filter(|it| it.status.is_pending()) else {
            return Ok(history);
        };
        let (number, status) = (latest.number, latest.status);
        let mut revision = task.read(number).await?;
        let is_own = match status {
            Status::Uninstalling => false,
            Status::PendingInstall if task.owns(&history) => true,
            _ => latest.has_label(WRITER, &task.signature(number)),
        };
        if !is_own && !is_abandoned(&revision, task.context.timeout()) {
            let command = match status {
                Status::PendingInstall | Status::Uninstalling => "uninstall",
                _ => "rollback",
            };
            task.pause(&format!(
                "another Helm: revision {number} is {status} (if none is at work, run `helm {command}`)"
            ))
            .await?;
            continue;
        }
        task.context.log.line(&format!("revision {number} was left {status}")).await;
        if status == Status::Uninstalling {
            let tool = Tool::new(task).await?;
            uninstall(task, &tool, &history).await?;
        } else {
            mark_failed(task, &mut revision, &format!("Left {status}")).await?;
        }
    }
}

fn is_abandoned(revision: &Revision, timeout: Duration) -> bool {
    let silence = revision.release.last_active().map(|it| Timestamp::now().duration_since(it));
    let silence = silence.and_then(|it| Duration::try_from(it).ok());
    silence.is_some_and(|it| it >= timeout.max(ABANDONED_AFTER))
}

pub async fn mark_failed(
    task: &mut Task<'_>,
    revision: &mut Revision,
    why: &str,
) -> Result<(), DriverError> {
    revision.release.set_status(Status::Failed);
    revision.release.describe(&task.context.log.masks.message(why));
    task.write(revision).await
}

/// Readies a release whose first install did not succeed for `helm install --replace`. Nothing is
/// uninstalled, since its volumes may hold data by now.
pub async fn prepare_reinstall(task: &mut Task<'_>, number: u64) -> Result<(), DriverError> {
    let mut revision = task.read(number).await?;
    if revision.release.status() != Status::Failed {
        mark_failed(task, &mut revision, "Replaced before it was ready").await?;
    }
    // A Job that has failed stays so, and no retry could ever pass.
    let mut manifests: Vec<_> =
        revision.release.hooks().into_iter().map(|it| it.manifest).collect();
    manifests.push(revision.release.manifest().into());
    manifests.retain(|manifest| objects::documents(manifest).is_ok());
    for manifest in &manifests {
        let mut jobs = objects::parse(&mut task.api, manifest).await?;
        jobs.retain(|object| object.is_one_off());
        for job in &jobs {
            let live = objects::get(&mut task.api, &job.id).await?;
            if live.is_some_and(|it| matches!(readiness::judge(&job.id, &it), Readiness::Failed(_)))
            {
                objects::delete(&mut task.api, &job.id).await?;
            }
        }
    }
    Ok(())
}

/// Helm compares a revision with the last that succeeded, and an install with none. This removes
/// what only the failed ones in between have made.
pub async fn clear_after_failures(
    task: &mut Task<'_>,
    revision: &Revision,
) -> Result<(), DriverError> {
    let history = task.history().await?;
    let failures = history.failures_before(revision.number);
    if failures.is_empty() {
        return Ok(());
    }
    // A client-side install over existing objects removes no field, and skips custom resources.
    let lacks_changes =
        history.only_failed_before(revision.number) && !revision.release.is_server_side();
    let declared = objects::of(task, revision.release.manifest()).await?;
    let declared: BTreeMap<_, _> = declared.iter().map(|it| (it.id.key(), it)).collect();
    for number in failures {
        let failed = task.read(number).await?;
        for old in objects::of(task, failed.release.manifest()).await? {
            match declared.get(&old.id.key()) {
                Some(new) if lacks_changes && !new.is_one_off() && new.body != old.body => {
                    let patch = Patch::Merge(objects::merge_patch(&old.body, &new.body));
                    let patched = objects::patch(&mut task.api, new, patch, false).await;
                    patched.map_err(|error| error.error("patch", &new.id))?;
                }
                Some(_) => {}
                None if task.record.surplus.contains(&old.id) => {}
                None => {
                    let live = objects::get(&mut task.api, &old.id).await?;
                    if live.is_some_and(|live| objects::goes_with_release(task, &live)) {
                        objects::delete(&mut task.api, &old.id).await?;
                        let line = format!("{} deleted: only revision {number} had it", old.id);
                        task.context.log.line(&line).await;
                    }
                }
            }
        }
    }
    Ok(())
}

pub async fn uninstall(
    task: &mut Task<'_>,
    tool: &Tool,
    history: &History,
) -> Result<(), DriverError> {
    unserved::update_manifests(task, history).await?;
    if let Some(latest) = history.latest() {
        unserved::drop_delete_hooks(task, latest.number).await?;
        surplus::spare_held(task, latest.number).await?;
    }
    // With `--ignore-not-found`, Helm would succeed whenever it cannot read the release.
    let command = ["uninstall", "--wait", &timeout_flag(task.context)];
    task.context.progress(&format!("uninstalling the release {}", task.store));
    tool.run(task.context, &command, &[tool.release()]).await?;
    match task.history().await?.latest() {
        Some(_) => Err(task.store.changed_meanwhile()),
        None => Ok(()),
    }
}
