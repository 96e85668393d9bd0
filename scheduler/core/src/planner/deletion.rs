//! Deleting a resource: once its run has ended, `cleanup` runs, and what it owns is destroyed.

use windlass_spec::Disposal;

use super::{
    actions::inventory_actions,
    admit::{Blocker, Intent, admit},
    calendar,
    input::{Input, ResourceView},
    launch::launch_manual,
    next::hold,
    step::{Launch, Scans, Step},
    tidy::tidy,
};
use crate::{
    model::{Cause, Purpose, Refusal},
    revision::CLEANUP,
    run::Run,
};

/// The next step of a resource that is being deleted.
pub(super) fn deletion_step(input: &Input) -> Step {
    let resource = input.resource;
    let ResourceView { spec, history, requests, declaration, .. } = resource;
    let wait = |blocker| Step::Wait { blocker, scans: Scans::Stopped };
    let blocker = admit(Intent::Deletion, input).err();
    if let Some(step) = history.deletion().and_then(|_| hold(input)) {
        return step;
    }
    // Its own work ends by itself, and its status tells of that as part of the deletion.
    if matches!(blocker, Some(Blocker::Run | Blocker::DriftScan)) || is_removable(input) {
        return wait(None);
    }
    // An apply may have set it since the deletion failed.
    if spec.resolved.lifecycle.prevent_destroy {
        return if requests.manual().is_some() { Step::WithdrawManual } else { wait(None) };
    }
    if blocker.is_some() || leaves_all_standing(resource) {
        return wait(blocker);
    }
    if let Some(step) = tidy(resource) {
        return step;
    }

    let mut inputs = input.desired();
    if inputs.source.is_none() && spec.git().is_some() {
        inputs.source = history.acknowledged().and_then(|last| last.source.clone());
    }
    if history.failed_deletion().is_some() {
        return requests
            .manual()
            .map_or(wait(None), |retry| launch_manual(resource, retry, inputs));
    }
    let reason = "the resource is being deleted";
    let mut launch = Launch::for_inventory(
        Purpose::Deletion,
        Cause::Delete,
        reason,
        &declaration.author,
        inputs,
    );
    if history.deletion().is_none() {
        launch.plans = cleanup_plans(resource);
    }
    Step::Start(launch)
}

/// `cleanup`, if there is such a plan and any task has ever started.
pub(crate) fn cleanup_plans(resource: ResourceView) -> Vec<String> {
    let due = resource.history.ever_started() && resource.spec.resolved.plans.contains_key(CLEANUP);
    Vec::from_iter(due.then(|| CLEANUP.to_owned()))
}

/// Refuses to run the teardown by hand where a deletion would be refused.
pub(crate) fn check_may_trigger(resource: ResourceView, plan: &str) -> Result<(), Refusal> {
    if plan == CLEANUP { resource.check_may_destroy() } else { Ok(()) }
}

/// Whether its deletion has only its removal left.
pub(crate) fn is_removable(input: &Input) -> bool {
    let Input { resource, external, .. } = *input;
    let (history, lifecycle) = (resource.history, &resource.spec.resolved.lifecycle);
    if !resource.is_deleting() || history.active().is_some() || lifecycle.prevent_destroy {
        return false;
    }
    let is_orphaned = resource.declaration.deleting.is_some_and(|it| it.orphans);
    let is_held = calendar::freeze(input).is_some()
        || resource.requests.rule_change().is_some() && !is_orphaned;
    if is_held && !history.deletion().is_some_and(Run::has_succeeded) {
        return false;
    }
    // Even one that destroys nothing stays, as it is what holds back those that it depends on.
    if leaves_all_standing(resource) {
        return external.dependants.is_none() || resource.spec.resolved.depends_on.is_empty();
    }
    if external.dependants.is_some() {
        return false;
    }
    // `cleanup` itself may have made something, after the list of what to destroy was drawn up.
    inventory_actions(resource, Purpose::Deletion, &[]).is_empty()
        && history.deletion().map_or_else(|| cleanup_plans(resource).is_empty(), Run::has_succeeded)
}

fn leaves_all_standing(resource: ResourceView) -> bool {
    resource.declaration.deleting.is_some_and(|it| it.orphans)
        || resource.spec.resolved.lifecycle.on_delete == Some(Disposal::Orphan)
}
