//! What the dispatcher and the runners tell a resource.

use std::collections::{BTreeMap, BTreeSet};

use super::{Resource, runs};
use crate::{
    drift::DriftResult,
    health::CheckReport,
    model::{
        AttemptId, Directive, Ending, Env, JobId, JobRole, Outbox, Outputs, Placement, RunnerId,
        Snapshot, TaskId, TaskIndex,
    },
    render::{CurrentOutputs, Refresh},
    run::{ManagedObjects, assignment, attempt},
    source::FetchOutcome,
};

/// Opens the notice about a fetch that no one was waiting for.
const BACKGROUND_FAILURE: &str = "the git source could not be fetched";

/// Gives a queued drift check to a runner. `deps` are the dependencies' outputs as they are now.
pub(crate) fn dispatch_drift_check(
    resource: &mut Resource,
    index: TaskIndex,
    runner: &RunnerId,
    deps: &BTreeMap<String, Outputs>,
    env: &Env,
    out: &mut Outbox,
) {
    let owner = resource.declaration.owner();
    let outputs = CurrentOutputs { table: &resource.outputs, deps, refresh: Refresh::All };
    let assign = |id, instance| resource.inventory.assignment(id, owner, instance, outputs, env);
    let result = resource.drift.dispatch(index, runner, out, assign);
    note_drift(resource, result, env, out);
}

/// Gives a queued task instance to a runner, or fails it for a `doubt` that a person must settle.
pub(crate) fn dispatch(
    resource: &mut Resource,
    task: TaskId,
    runner: &RunnerId,
    doubt: Option<String>,
    env: &Env,
    out: &mut Outbox,
) {
    let TaskId { run, index, .. } = task;
    let doubted =
        doubt.as_ref().and_then(|_| resource.run(run)?.header.instances.get(index.position()));
    if let Some(name) = doubted.map(|it| it.name.clone()) {
        resource.inventory.ask_about_removal(&name);
    }
    // The assignment is made from the inventory, so the claim must be there first.
    if let Some(claimed) = runs::with_active(resource, run, env, out, |run, scope| {
        doubt.map_or_else(|| assignment::claim(run.task(index), scope), Err)
    }) {
        runs::with_run(resource, run, env, out, |run, scope| {
            attempt::dispatch(&mut run.task_mut(index, scope), runner, claimed)
        });
    }
}

/// Takes the end of a drift check, if it is one that `runner` has.
pub(crate) fn report_drift(
    resource: &mut Resource,
    runner: &RunnerId,
    id: AttemptId,
    ending: Ending,
    env: &Env,
    out: &mut Outbox,
) {
    let result = resource.drift.settle(runner, id, ending, out);
    note_drift(resource, result, env, out);
}

pub(crate) fn place_job(resource: &mut Resource, role: JobRole, placement: Placement) {
    match role {
        JobRole::Check(position) => resource.health.place(position, placement),
        JobRole::Fetch => resource.source.place(placement),
    }
}

pub(crate) fn report_checks(resource: &mut Resource, reports: &[CheckReport], out: &mut Outbox) {
    resource.health.report(reports, out);
}

/// Says whether it was the awaited answer, and named a commit.
pub(crate) fn report_source(
    resource: &mut Resource,
    runner: &RunnerId,
    job: JobId,
    result: Result<Snapshot, String>,
    env: &Env,
    out: &mut Outbox,
) -> bool {
    let spec = resource.declared().clone();
    let outcome = resource.source.report((runner, job), result, &spec, env.now, out);
    let is_resolved = matches!(outcome, Some(FetchOutcome::Resolved));
    if let Some(outcome) = outcome {
        note_fetch(resource, outcome);
    }
    is_resolved
}

/// Takes word that a resource's git ref has moved to this commit.
pub(crate) fn expect_commit(resource: &mut Resource, commit: &str) {
    if resource.deleting().is_none() && !resource.source.is_pinned(resource.declared()) {
        resource.source.expect(commit);
    }
}

/// Notes that jobs have gone with their runner's stream, and whether the runner is `gone` too.
pub(crate) fn drop_jobs(resource: &mut Resource, jobs: &BTreeSet<JobId>, gone: bool) {
    jobs.iter().for_each(|job| resource.source.drop_job(*job));
    resource.health.drop_jobs(resource.uid, jobs, gone);
}

pub(super) fn note_fetch(resource: &mut Resource, outcome: FetchOutcome) {
    match outcome {
        FetchOutcome::Resolved if resource.notice().starts_with(BACKGROUND_FAILURE) => {
            resource.requests.set_notice(String::new())
        }
        FetchOutcome::FailedInBackground(cause) => {
            resource.requests.set_notice(format!("{BACKGROUND_FAILURE}: {cause}"))
        }
        FetchOutcome::Resolved | FetchOutcome::Failed => {}
    }
}

fn note_drift(resource: &mut Resource, result: Option<DriftResult>, env: &Env, out: &mut Outbox) {
    out.push(match resource.drift.is_open() && resource.drift.is_scanning() {
        true => Directive::ReconcileSoon(resource.uid, resource.inventory.len()),
        false => Directive::Reconcile(resource.uid),
    });
    let started = resource.lifecycle().started;
    match result {
        Some(DriftResult { task, seen: Ok(mut seen) }) => {
            runs::identify(resource, &task, seen.identity.take(), out);
            resource.inventory.note_observation(&task, seen, started, env.calendar)
        }
        Some(DriftResult { task, seen: Err(cause) }) => {
            resource.inventory.note_check_error(&task, cause)
        }
        None => {}
    }
}
