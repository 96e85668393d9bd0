//! What people ask of a resource. A command only leaves a request, or acts on the active run.

use std::time::Duration;

use windlass_spec::Disposal;

use super::{
    Resource, runs,
    staged::{declared_retries, starts_at_setup},
};
use crate::{
    model::{
        Answer, Cause, Env, Outbox, Patch, Purpose, Refusal, Reply, Requester, Retry, RunNumber,
    },
    planner::{self, approvals, promotion},
    requests::{Candidate, Decision, DriftRequest, Override, RetryRequest, Start},
    revision::Deleting,
    run::{LastSections, Run, approval, by, lost, stop},
};

const OVERRIDE_LIFE: Duration = Duration::from_secs(3600);

pub(crate) fn patch(
    resource: &mut Resource,
    patch: &Patch,
    requester: &str,
    id: &str,
) -> Result<Reply, Refusal> {
    resource.check_etag(patch.etag.as_deref())?;
    resource.declaration.check_not_deleting()?;
    let declaration = resource.declaration.patched(patch)?;
    let mut requests = resource.requests.clone();
    let asked = declared_retries(
        resource,
        &mut requests,
        &declaration.metadata,
        patch.operation.as_ref(),
        requester,
    );
    if asked.mark.is_some() && resource.declared().git().is_some() && starts_at_setup(&requests) {
        refetch(resource);
    }
    if requests.retry() != resource.requests.retry() {
        requests.name_retry(id);
    }
    resource.declaration.set(declaration);
    resource.requests.replace(requests);
    let notes: Vec<_> = asked.mark.into_iter().chain(asked.operation).collect();
    Ok(done(notes.join("; ")))
}

pub(crate) fn trigger(
    resource: &mut Resource,
    plan: String,
    reason: &str,
    requester: &str,
    id: &str,
) -> Result<Reply, Refusal> {
    resource.declaration.check_not_deleting()?;
    let plans = &resource.current().resolved.plans;
    if !plans.contains_key(&plan) {
        let known = plans.keys().map(|plan| format!("`{plan}`")).collect::<Vec<_>>().join(", ");
        return Err(Refusal::Invalid(format!(
            "{} has no plan `{plan}`; it has {known}",
            resource.name()
        )));
    }
    planner::check_may_trigger(resource.view(), &plan)?;
    let what = format!("plan `{plan}`");
    let request = RetryRequest::new(Start::Setup, Cause::Trigger, reason, requester);
    resource.requests.ask_trigger(plan, RetryRequest { id: id.into(), ..request })?;
    Ok(accepted(resource, &what))
}

pub(crate) fn retry(
    resource: &mut Resource,
    retry: Retry,
    requester: &str,
    id: &str,
    env: &Env,
    out: &mut Outbox,
) -> Result<Reply, Refusal> {
    if let Some(id) = retry.id.as_ref().filter(|id| resource.requests.has_used(id)) {
        return Ok(done(format!("retry `{id}` has fired before; nothing was started")));
    }
    if let Some(meant) = retry.run
        && let Ok(number) = planner::retried_run(resource.view(), &retry).map(Run::number)
        && number != meant
    {
        return Err(Refusal::Precondition(format!(
            "run {meant} is not the one that a retry repeats; run {number} is"
        )));
    }
    let (is_deleting, is_rolled_back) =
        (resource.deleting().is_some(), resource.current().rollback().is_some());
    let is_idle = resource.history.active().is_none() && !is_deleting;
    let is_repeat = planner::rollback::is_under_way(resource.view())
        || planner::rollback::has_failed(resource.view());
    // A retry that names a run is of that run, and so never ends a rollback.
    let is_auxiliary = |it: &Run| it.header().purpose != Purpose::Apply;
    let repeats_auxiliary = retry.run.is_some()
        && planner::retried_run(resource.view(), &retry).is_ok_and(is_auxiliary);
    if is_rolled_back && is_idle && !is_repeat && !repeats_auxiliary {
        if let Some(meant) = retry.run {
            return Err(Refusal::Precondition(format!(
                "run {meant} cannot be retried, since the resource is rolled back"
            )));
        }
        if retry.from.is_some() || !retry.skip.is_empty() {
            return Err(Refusal::Invalid(
                "a retry that ends a rollback runs all its tasks, and takes no --from or --skip"
                    .into(),
            ));
        }
        let request = RetryRequest::new(Start::Setup, Cause::Retry, &retry.reason, requester);
        resource.requests.use_id(retry.id);
        resource.requests.ask_retry(RetryRequest { id: id.into(), ..request });
        return Ok(done("the rollback is lifted, and the declared spec runs again"));
    }
    if resource.source.error().is_some() && is_idle && !is_rolled_back {
        refetch(resource);
        if resource.history.applied().is_none_or(Run::has_succeeded) && retry.from.is_none() {
            resource.requests.use_id(retry.id);
            return Ok(done("the git source is fetched again"));
        }
    }
    if is_idle && !is_repeat && planner::means_retired_removal(resource.view(), &retry) {
        resource.inventory.clear_failed_removals();
        resource.inventory.confirm_removals();
        resource.requests.use_id(retry.id);
        return Ok(done("the removal that failed is tried again"));
    }
    // A rollback whose checks fail has no unfinished task to go on from.
    let is_whole = is_repeat
        && is_idle
        && resource.history.has_applied()
        && resource.history.latest().is_some_and(|it| it.has_succeeded());
    let retry = Retry { from: retry.from.or(is_whole.then(|| "phases".into())), ..retry };
    let run = planner::retried_run(resource.view(), &retry)?;
    planner::check_starting_point(resource.view(), run, &retry)?;
    let (number, purpose) = (run.number(), run.header().purpose);
    if matches!(purpose, Purpose::Removal | Purpose::Deletion) {
        resource.inventory.confirm_removals();
    }
    // An active run is meant only if it has lost tasks, and the retry gives up on them.
    runs::with_run(resource, number, env, out, |run, scope| lost::abandon(run, requester, scope));
    if is_deleting && purpose != Purpose::Deletion {
        return Ok(done(format!("run {number} is given up, and the deletion goes on")));
    }
    let start = retry.from.map_or(Start::Unfinished, Start::From);
    let request = RetryRequest {
        skip: retry.skip,
        id: id.into(),
        ..RetryRequest::new(start, Cause::Retry, &retry.reason, requester)
    };
    resource.requests.use_id(retry.id);
    match purpose {
        Purpose::Apply => resource.requests.ask_retry(request),
        _ => resource.requests.ask_auxiliary_retry(number, request),
    }
    Ok(accepted(resource, &format!("a retry of run {number}")))
}

/// With `abandon`, that requester gives up on the run's lost attempts.
pub(crate) fn cancel(
    resource: &mut Resource,
    meant: Option<RunNumber>,
    who: String,
    abandon: Option<&str>,
    keep_finally: bool,
    env: &Env,
    out: &mut Outbox,
) -> Result<Reply, Refusal> {
    if resource.history.active().is_none()
        && meant.is_none()
        && (resource.requests.withdraw_retry(false) | resource.requests.withdraw_manual())
    {
        return Ok(done("the requests that were waiting are withdrawn"));
    }
    let run = active_run(resource)?;
    let number = run.number();
    if let Some(meant) = meant.filter(|meant| *meant != number) {
        return Err(Refusal::Precondition(format!(
            "run {meant} is not the active run; run {number} is"
        )));
    }
    let gives_up = abandon.is_some() && run.has_lost_tasks();
    let changed = run.header().generation() != resource.generation();
    // Giving up on a task is no leave to repeat it.
    let withdrawn =
        gives_up && resource.requests.withdraw_retry(resource.history.applying().is_some());
    runs::with_run(resource, number, env, out, |run, scope| {
        // Abandoning the lost task of a cancelled run must not cost the run its `finally`.
        let reach = LastSections { finally: !(gives_up || keep_finally), lifecycle: !gives_up };
        stop::cancel(run, who, reach, scope);
        if let Some(requester) = abandon {
            lost::abandon(run, requester, scope);
        }
    });
    let mut message = match resource.history.active() {
        None => format!("run {number} is cancelled"),
        Some(run) if run.has_lost_tasks() => format!(
            "run {number} is being cancelled, but has a lost task: it ends when that task's \
                 runner returns, or with `windlass cancel --abandon`"
        ),
        Some(_) => format!("run {number} is being cancelled"),
    };
    if withdrawn {
        message.push_str("; the retry that was waiting is withdrawn");
    }
    if changed && resource.deleting().is_none() {
        message.push_str("; the spec has changed since it began, which may start a new run");
    }
    Ok(Reply::Done { run: Some(number), message })
}

pub(crate) fn answer(
    resource: &mut Resource,
    answer: &Answer,
    voter: &Requester,
    env: &Env,
    out: &mut Outbox,
) -> Result<Reply, Refusal> {
    if approvals::is_for_rule_change(resource.view(), answer) {
        let (left, message) = approvals::answer_rule_change(resource.view(), answer, voter)?;
        resource.requests.set_rule_change(left);
        return Ok(done(message));
    }
    let (run, declared) = (active_run(resource)?, resource.declared().clone());
    let (number, requesters) = (run.number(), approvals::requesters(resource.view(), run));
    let message = runs::with_run(resource, number, env, out, |run, scope| {
        approval::answer(run, (answer, voter), (&declared, requesters), scope)
    });
    Ok(Reply::Done { run: Some(number), message: message.transpose()?.unwrap_or_default() })
}

pub(crate) fn set_suspended(resource: &mut Resource, suspended: bool) -> Reply {
    resource.requests.set_suspended(suspended);
    done(match (suspended, resource.view().is_suspended()) {
        (true, _) => "suspended: no new run starts",
        (false, false) => "resumed",
        (false, true) => "still suspended by `spec.suspend`; take that out of the manifest",
    })
}

/// Stops counting a resource's failure against its group.
pub(crate) fn clear_failure(resource: &mut Resource, out: &mut Outbox) {
    resource.membership.clear_failure(resource.uid, out);
}

/// Has a resource's git ref resolved now, and then its drift corrected.
pub(crate) fn sync(resource: &mut Resource, requester: &str) -> Result<Reply, Refusal> {
    resource.declaration.check_not_deleting()?;
    if resource.declared().git().is_none() || resource.source.is_pinned(resource.declared()) {
        return scan(resource, Some(requester));
    }
    refetch(resource);
    // After a failed run there is nothing to correct to, but a new commit may be the fix.
    Ok(done(match scan(resource, Some(requester)) {
        Ok(_) => "the git source is fetched, and any drift is corrected",
        Err(_) => "the git source is fetched",
    }))
}

/// Asks for a drift scan, and with a requester for a correction of what it finds.
pub(crate) fn scan(resource: &mut Resource, correct_for: Option<&str>) -> Result<Reply, Refusal> {
    resource.declaration.check_not_deleting()?;
    if let Some(run) = resource.history.unapplied().filter(|_| correct_for.is_some()) {
        return Err(Refusal::Precondition(format!(
            "run {} did not succeed, so there is nothing to correct to; fix it, or give \
                 `windlass retry`",
            run.number()
        )));
    }
    resource
        .requests
        .ask_scan(correct_for.map_or(DriftRequest::Check, |it| DriftRequest::Sync(it.into())));
    resource.drift.outdate();
    Ok(done(match correct_for {
        Some(_) => "its objects are checked for drift, and any drift is corrected",
        None => "its objects are checked for drift",
    }))
}

/// Begins or resumes the deletion.
pub(crate) fn delete(
    resource: &mut Resource,
    orphan: bool,
    requester: &str,
    env: &Env,
    out: &mut Outbox,
) -> Result<(), Refusal> {
    resource.view().check_may_destroy()?;
    let (latest, who) = (
        resource.history.latest_number(),
        by("cancelled", requester, "the resource is being deleted"),
    );
    if orphan || resource.lifecycle().on_delete == Some(Disposal::Orphan) {
        if resource.deleting().is_none() {
            planner::approvals::check_may_orphan(resource.view())?;
        }
        runs::with_run(resource, latest, env, out, |run, scope| stop::discard(run, who, scope));
        let since = resource.deleting().unwrap_or(env.calendar);
        resource.declaration.edit().deleting = Some(Deleting { since, orphans: true });
        resource.requests.withdraw_all();
    } else if resource.deleting().is_none() {
        let declaration = resource.declaration.edit();
        declaration.deleting = Some(Deleting { since: env.calendar, orphans: false });
        declaration.author = requester.into();
        resource.requests.withdraw_all();
        runs::with_run(resource, latest, env, out, |run, scope| {
            stop::drop_lifecycle(run, true, scope);
            stop::cancel(run, who, LastSections::default(), scope);
        });
    } else if resource.history.failed_deletion().is_some() && resource.requests.manual().is_none() {
        let request = RetryRequest::new(Start::Unfinished, Cause::Delete, "", requester);
        resource.requests.ask_auxiliary_retry(latest, request);
    }
    Ok(())
}

fn refetch(resource: &mut Resource) {
    if !resource.source.is_pinned(resource.declared()) {
        resource.source.invalidate();
    }
    resource.source.refetch(false);
}

fn active_run(resource: &Resource) -> Result<&Run, Refusal> {
    let none = || Refusal::Precondition(format!("resource {} has no active run", resource.name()));
    resource.history.active().ok_or_else(none)
}

/// The answer to a request that has been queued. The fleet completes it if it starts at once.
fn accepted(resource: &Resource, what: &str) -> Reply {
    done(match resource.history.active() {
        Some(active) => format!("{what} waits for run {} to end", active.number()),
        None if resource.view().is_suspended() => {
            format!("{what} waits until the resource is resumed")
        }
        None => format!("{what} is accepted"),
    })
}

pub(crate) fn set_candidate(resource: &mut Resource, candidate: Candidate) -> Reply {
    let values = candidate.values.describe();
    let message = match candidate.decision {
        Decision::Rejected(_) => format!("rejected the promotion of {values}"),
        Decision::Approved(_) => format!("approved the promotion of {values}"),
        Decision::Open => format!(
            "the promotion of {values} waits{}",
            promotion::missing_approvals(resource.view(), &candidate)
        ),
    };
    resource.requests.set_candidate(Some(candidate));
    Reply::Done { run: None, message }
}

/// An override lapses unused if nothing is outstanding, with the next edit of the spec, or after an hour.
pub(crate) fn grant_override(resource: &mut Resource, env: &Env) -> Reply {
    let run = resource
        .history
        .active()
        .filter(|it| it.is_held() || it.is_waiting())
        .map(|it| it.number());
    let is_own = run.is_some_and(|it| {
        resource.run(it).is_some_and(|it| it.header.generation() == resource.generation())
    });
    resource.requests.set_override(Some(
        run.filter(|_| is_own)
            .map_or(Override::Unused(env.calendar + OVERRIDE_LIFE), Override::UsedBy),
    ));
    Reply::Done { run: None, message: "one run bypasses windows and freezes".into() }
}

fn done(message: impl Into<String>) -> Reply {
    Reply::Done { run: None, message: message.into() }
}
