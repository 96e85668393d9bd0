//! The conditions beside Ready.

use windlass_spec::Drift;

use super::finding::Finding;
use crate::{model::Truth, planner::input::ResourceView};

/// The Drifted condition, if anything that it owns is held to the spec.
pub(super) fn drift_finding(resource: ResourceView) -> Option<Finding> {
    let mut items = resource.inventory.oldest_first();
    items.retain(|(task, item)| {
        item.is_declared() && item.task.verbs().observe && resource.spec.owned(task).is_some()
    });
    if items.is_empty() || resource.spec.resolved.drift == Drift::Ignore {
        return None;
    }
    let drifted = items.iter().flat_map(|(task, item)| {
        item.drift(resource.started())
            .into_iter()
            .map(move |difference| format!("`{task}`: {difference}"))
    });
    let mut drifted: Vec<_> = drifted.take(11).collect();
    if let Some(eleventh) = drifted.get_mut(10) {
        *eleventh = "and more".into();
    }
    let unchecked =
        items.iter().find_map(|(task, item)| Some((task, item.record.check_error.as_ref()?)));
    Some(match unchecked {
        _ if !drifted.is_empty() => Finding::new(Truth::True, "DriftDetected", drifted.join("; ")),
        Some((task, cause)) => Finding::new(
            Truth::Unknown,
            "ObserveFailed",
            format!("`{task}` could not be checked: {cause}"),
        ),
        None => Finding::new(Truth::False, "InSync", "nothing differs from the spec"),
    })
}

/// The HealthCheck condition, if checks have started.
pub(in crate::planner) fn health_finding(resource: ResourceView) -> Option<Finding> {
    let count = Some(resource.health.count()).filter(|count| *count > 0)?;
    let listed = |status| {
        let checks = resource.health.statuses().filter(move |check| check.status == status).take(5);
        let checks = checks.map(|check| match check.message {
            "" => format!("`{}`", check.name),
            message => format!("`{}` ({message})", check.name),
        });
        checks.collect::<Vec<_>>().join(", ")
    };
    Some(match (listed(Truth::False).as_str(), listed(Truth::Unknown).as_str()) {
        ("", "") if count == 1 => {
            Finding::new(Truth::True, "HealthCheckSucceed", "the check passed")
        }
        ("", "") => {
            Finding::new(Truth::True, "HealthCheckSucceed", format!("all {count} checks passed"))
        }
        ("", waiting) => {
            Finding::new(Truth::Unknown, "HealthChecking", format!("checking {waiting}"))
        }
        (failed, _) => {
            Finding::new(Truth::False, "HealthCheckFailed", format!("check failed: {failed}"))
        }
    })
}

/// With both holds the reason is the command's, and becomes the spec's once that is lifted.
pub(super) fn suspension_finding(resource: ResourceView) -> Option<Finding> {
    let (reason, message) = match resource.requests.is_suspended() {
        true => ("Suspended", "held by `windlass suspend`"),
        false => ("SuspendedBySpec", "held by `spec.suspend`"),
    };
    resource.is_suspended().then(|| Finding::new(Truth::True, reason, message))
}

/// The FetchFailed condition. Runs go on with what was last fetched, so Ready says nothing of it.
pub(super) fn fetch_finding(resource: ResourceView) -> Option<Finding> {
    let ResourceView { followed, spec, .. } = resource;
    let cause = followed.outage().or(followed.error().filter(|_| spec.rollback().is_some()))?;
    let message = format!("the git source could not be fetched: {cause}");
    Some(Finding::new(Truth::True, "SourceFailed", message))
}

/// The TriggerFailed condition, which lasts until each plan that it names has succeeded.
pub(super) fn trigger_finding(resource: ResourceView) -> Option<Finding> {
    let failed = resource.history.deviations().failed_triggers.iter();
    let failed = failed.filter(|(plan, _)| resource.spec.resolved.plans.contains_key(*plan));
    let told: Vec<_> = failed.map(|(plan, run)| format!("run {run} ({plan}) failed")).collect();
    (!told.is_empty()).then(|| Finding::new(Truth::True, "TaskFailed", told.join("; ")))
}
