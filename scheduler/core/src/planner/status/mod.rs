//! A resource's status, derived from all else that is known of it.

mod aspects;
mod caveats;
mod finding;
mod ready;

pub use self::finding::REASONS;
pub(super) use self::{
    aspects::health_finding,
    finding::{Finding, RESTORED},
    ready::ready_finding,
};
use self::{
    aspects::{drift_finding, fetch_finding, suspension_finding, trigger_finding},
    caveats::{awaited_handover, caveats},
};
use super::{
    admit::{Blocker, recheck, unplaced_fetch},
    approvals, children,
    choose::has_change,
    input::{Handover, Input, ResourceView},
    promotion, rollback,
};
use crate::{
    model::{Activity, Condition, ConditionType, Readiness, Status, Time, Truth},
    requests::DriftRequest,
    run::Run,
};

/// The status of a resource whose next step is to wait, for `blocker` if there is one.
///
/// `conflict` is a person's choice that its state awaits. A condition that stays as it is in `old`
/// keeps its time.
pub(crate) fn status(
    input: &Input,
    blocker: Option<&Blocker>,
    conflict: Option<&str>,
    old: &Status,
) -> Status {
    let resource = input.resource;
    let (history, applying) = (resource.history, resource.history.applying());
    let hold = history.active().filter(|run| run.is_stopped_by_hold()).and_then(|_| recheck(input));
    let awaited = if applying.is_some() { hold.as_ref() } else { blocker };
    let (mut ready, mut own_activity) = match awaited {
        _ if resource.is_deleting() => deletion_finding(resource, hold.as_ref().or(blocker)),
        Some(blocker) => blocker.finding(resource),
        None => match ready_finding(resource) {
            own if own.status == Truth::Unknown => (own, Activity::Working),
            own => (own, Activity::Settled),
        },
    };
    if ready.status == Truth::True && matches!(awaited, Some(Blocker::Source)) && has_change(input)
    {
        ready = Finding::progressing("a change waits until the git source has been fetched again");
    }
    if ready.status == Truth::True
        && let Some(children) = children::unready(input)
    {
        let (finding, activity) = children.finding();
        ready = finding;
        if own_activity == Activity::Settled {
            own_activity = activity;
        }
    }
    if let Some(conflict) = conflict {
        match ready.status {
            Truth::True => ready = Finding::new(Truth::False, "StateConflict", conflict),
            _ if ready.message.contains(conflict) => {}
            _ => ready.message = format!("{}; {conflict}", ready.message),
        }
    }
    if ready.status == Truth::True {
        ready.message.extend(caveats(input).map(|caveat| format!("; {caveat}")));
    }
    let mut activity = match &hold {
        Some(hold) => hold.finding(resource).1,
        None => with_other_work(resource, own_activity, blocker.is_some()),
    };
    // Dependants go by the spec's own state, and not by what else has been asked for.
    let readiness = match (ready.status, own_activity) {
        (Truth::True, Activity::Settled) => Readiness::Ready,
        (_, Activity::Working) if activity != Activity::Blocked => Readiness::Progressing,
        _ => Readiness::Stuck,
    };
    if activity == Activity::Settled
        && matches!(awaited_handover(input), Some(Handover::Progressing))
    {
        activity = Activity::Working;
    }
    let held = promotion::blocker(input)
        .filter(|_| activity == Activity::Settled && ready.status == Truth::True);
    if let Some(held) = held {
        activity = Activity::Blocked;
        ready.message += &format!("; a promotion waits: {}", held.finding(resource).0.message);
    } else if activity == Activity::Blocked
        && awaited.or(blocker).is_none()
        && resource.is_suspended()
    {
        ready.message = format!("{}; what was asked for waits until it is resumed", ready.message);
    }
    let mut held_by_restore = matches!(blocker, Some(Blocker::Restored));
    if input.restored && activity == Activity::Working {
        (held_by_restore, activity) = (true, Activity::Blocked);
        ready.message = format!("{}; {RESTORED}", ready.message);
    }

    let has_failed = history.unapplied().is_some_and(|run| !run.is_superseded());
    let stalled = has_failed && blocker.is_none() && !resource.is_deleting()
        || ready.reason == "DeleteFailed";
    let stalled = stalled.then(|| Finding { status: Truth::True, ..ready.clone() });
    let findings = [
        (ConditionType::Ready, Some(ready)),
        (ConditionType::HealthCheck, health_finding(resource)),
        (ConditionType::Drifted, drift_finding(resource)),
        (ConditionType::Stalled, stalled),
        (ConditionType::Suspended, suspension_finding(resource)),
        (ConditionType::FetchFailed, fetch_finding(resource)),
        (ConditionType::TriggerFailed, trigger_finding(resource)),
        (ConditionType::RolledBack, rollback::finding(resource)),
        (ConditionType::Promoted, promotion::finding(input)),
    ];
    let conditions = findings.into_iter().filter_map(|(kind, finding)| {
        let Finding { status, reason, message } = finding?;
        let same = old.conditions.iter().find(|old| old.kind == kind && old.status == status);
        let since = same.map_or(input.calendar, |old| old.since);
        Some(Condition { kind, status, reason: reason.into(), message, since })
    });
    Status {
        observed_generation: applying
            .map_or(resource.spec.generation, |run| run.header().generation()),
        conditions: conditions.collect(),
        activity,
        active_run: history.active().map(Run::progress),
        pending_approvals: history.active().map_or(0, Run::pending_approvals)
            + u32::from(approvals::open_rule_change(resource).is_some()),
        lost_tasks: history.active().map_or(0, Run::lost_tasks),
        missing_runner: missing_runner(resource).filter(|_| !input.restored).unwrap_or_default(),
        awaited_dependency: match awaited {
            Some(Blocker::Dependency(name, _)) => name.clone(),
            _ => String::new(),
        },
        held_by_restore,
        readiness,
    }
}

/// The status of a resource that is set aside, for this reason.
pub(crate) fn unreadable_status(why: String, now: Time) -> Status {
    let Finding { status, reason, message } = Finding::new(Truth::False, "Unreadable", why);
    let ready = Condition {
        kind: ConditionType::Ready,
        status,
        reason: reason.into(),
        message,
        since: now,
    };
    Status {
        conditions: vec![ready],
        activity: Activity::Blocked,
        readiness: Readiness::Stuck,
        ..Status::default()
    }
}

fn missing_runner(resource: ResourceView) -> Option<String> {
    (resource.history.active().and_then(Run::missing_runner))
        .or_else(|| resource.health.missing_runner())
        .or_else(|| unplaced_fetch(resource))
}

/// The `activity` that goes with Ready, and on top of it the work that leaves Ready alone.
fn with_other_work(resource: ResourceView, activity: Activity, is_held_back: bool) -> Activity {
    let ResourceView { spec, history, requests, followed, drift, .. } = resource;
    // The answer may lift a rollback.
    let is_fetching = followed.is_rechecking()
        || spec.rollback().is_some() && followed.is_stale() && followed.error().is_none();
    if history.active().is_some() || is_fetching && !resource.is_deleting() {
        return Activity::Working;
    }
    if requests.drift().is_none() && requests.manual().is_none() {
        return activity;
    }
    let scanning = drift.is_open()
        && (!resource.is_suspended() || requests.drift() == Some(&DriftRequest::Check));
    match activity {
        _ if scanning => Activity::Working,
        Activity::Working if is_held_back || !resource.is_suspended() => Activity::Working,
        _ => Activity::Blocked,
    }
}

/// Ready during a deletion, and whether more is to come.
fn deletion_finding(resource: ResourceView, blocker: Option<&Blocker>) -> (Finding, Activity) {
    let ResourceView { history, requests, .. } = resource;
    if let Some(run) = history.failed_deletion().filter(|_| requests.manual().is_none()) {
        let why = run.header().outcome().map(|(_, why)| why).unwrap_or_default();
        let message = format!(
            "run {}: {why}; `windlass retry` resumes the deletion, and `windlass delete \
             --orphan` leaves the rest standing",
            run.number()
        );
        return (Finding::new(Truth::False, "DeleteFailed", message), Activity::Settled);
    }
    let message = match (history.active().map(|run| (run.number(), run.progress().1)), blocker) {
        (_, Some(Blocker::Frozen(freeze))) => freeze.clone(),
        (Some((number, waiting)), _) if waiting.is_empty() => {
            format!("run {number} has yet to end")
        }
        (Some((number, waiting)), _) => format!("run {number}: {waiting}"),
        (None, Some(blocker)) => blocker.finding(resource).0.message,
        (None, None) => "a drift check has yet to end".into(),
    };
    let activity = match blocker {
        Some(Blocker::Dependants(Readiness::Stuck) | Blocker::Frozen(_)) => Activity::Blocked,
        _ => Activity::Working,
    };
    (Finding::new(Truth::False, "Deleting", message), activity)
}
