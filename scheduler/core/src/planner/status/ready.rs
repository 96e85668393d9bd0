//! What a resource's runs, objects and checks say of Ready, whatever else may be waiting.

use super::{aspects::health_finding, finding::Finding};
use crate::{
    inventory::Item,
    model::{RunState, Section, Truth, Verb},
    planner::{
        correction::{stale_message, stale_tasks},
        input::ResourceView,
        rollback,
    },
    requests::DriftRequest,
};

/// What Ready is, by the last run that applied the spec and by the checks that followed it.
pub(crate) fn ready_finding(resource: ResourceView) -> Finding {
    rollback::ready(resource, of_what_runs(resource))
}

fn of_what_runs(resource: ResourceView) -> Finding {
    let Some(run) = resource.history.applied() else {
        return Finding::progressing("the first run has not started");
    };
    let header = run.header();
    let title = format!("run {} ({})", header.number, header.plans.join(", "));
    let Some((state, why)) = header.outcome() else {
        return match run.progress().1.as_str() {
            "" => Finding::progressing(format!("{title} is under way")),
            waiting => Finding::progressing(format!("{title}: {waiting}")),
        };
    };
    if let Some(finding) = inventory_finding(resource).filter(|_| run.has_applied()) {
        return finding;
    }
    let state = if run.has_applied() { RunState::Succeeded } else { state };
    match (state, health_finding(resource)) {
        (RunState::Succeeded, None) => {
            Finding::new(Truth::True, "AppliedSucceed", format!("{title} succeeded"))
        }
        (RunState::Succeeded, Some(health)) if health.status == Truth::Unknown => {
            Finding { reason: "AppliedSucceed", ..health }
        }
        (RunState::Succeeded, Some(health)) => health,
        (RunState::Superseded, _) => Finding::progressing(format!("{title}: {why}")),
        (RunState::Cancelled, _) => {
            Finding::new(Truth::False, "Cancelled", format!("{title}: {why}"))
        }
        _ => {
            let reason = match run.failed_instance().map(|instance| instance.section) {
                Some(Section::Prehook) => "PrehookFailed",
                Some(Section::Posthook) => "PosthookFailed",
                _ => "TaskFailed",
            };
            Finding::new(Truth::False, reason, format!("{title}: {why}"))
        }
    }
}

/// What Ready is, once the spec has been applied, if the objects that it owns decide that.
fn inventory_finding(resource: ResourceView) -> Option<Finding> {
    if let Some(run) = resource.history.maintaining() {
        let message = match run.progress().1 {
            waiting if waiting.is_empty() => run.header().reason.clone(),
            waiting => waiting,
        };
        return Some(Finding::progressing(format!("run {}: {message}", run.number())));
    }
    let items = resource.inventory.oldest_first();
    let amiss = |item: &Item| {
        item.wanted(resource.started()).is_some_and(|wanted| item.state() != Some(wanted))
    };
    if matches!(resource.requests.drift(), Some(DriftRequest::Enforce(_) | DriftRequest::Sync(_)))
        && let Some((task, _)) = items.iter().find(|(_, item)| amiss(item))
    {
        return Some(Finding::progressing(format!(
            "`{task}` has yet to be checked, and started or stopped"
        )));
    }
    if let Some(fault) = items.iter().find_map(|(_, item)| item.record.fault.as_ref()) {
        let reason = if matches!(fault.verb, Verb::Start | Verb::Stop) {
            "LifecycleFailed"
        } else {
            "TaskFailed"
        };
        return Some(Finding::new(Truth::False, reason, &fault.message));
    }
    if let Some(task) = stale_tasks(resource).next() {
        if let Some(run) = resource.history.active() {
            return Some(Finding::progressing(format!(
                "run {}: {}",
                run.number(),
                stale_message(task)
            )));
        }
        let command = if resource.is_withheld() { "trigger" } else { "sync" };
        let message = format!("{}; `windlass {command}` runs it again", stale_message(task));
        return Some(Finding::new(Truth::False, "StaleOutput", message));
    }
    resource
        .is_stopped()
        .then(|| Finding::new(Truth::True, "Stopped", "what it owns is stopped, and checks rest"))
}
