//! The run that a change or a request comes to.

use super::{
    choose::Choice,
    deletion::cleanup_plans,
    input::ResourceView,
    step::{Demand, Launch, Step},
};
use crate::{
    model::{Cause, Purpose},
    requests::{ManualRequest, RetryRequest, Start},
    revision::Inputs,
};

/// The plans of the one run that a change and the waiting retry come to.
pub(super) fn plans_to_apply(resource: ResourceView, choice: Option<&Choice>) -> Vec<String> {
    let (applied, retry) = (resource.history.applied(), resource.requests.retry());
    let earlier = || {
        let plans = applied.iter().flat_map(|run| &run.header().plans);
        plans.filter(|plan| resource.spec.resolved.plans.contains_key(*plan)).cloned()
    };
    let hooks_left = retry
        .is_some_and(|retry| matches!(retry.start, Start::Posthook | Start::Unfinished))
        && applied.is_some_and(|run| !run.has_applied() && run.phases_passed());
    match choice {
        Some(Choice::Plans(plans, _)) if !hooks_left => plans.clone(),
        // The hooks belong to a plan that the change need not choose.
        Some(Choice::Plans(plans, _) | Choice::ResumeThen(plans, _)) => {
            earlier().filter(|plan| !plans.contains(plan)).chain(plans.iter().cloned()).collect()
        }
        Some(Choice::Resume(_)) => earlier().collect(),
        Some(Choice::Nothing(_)) | None => earlier().filter(|_| retry.is_some()).collect(),
    }
}

/// Starts the run that applies the spec.
pub(super) fn launch_apply(resource: ResourceView, change: Option<Choice>, inputs: Inputs) -> Step {
    let plans = plans_to_apply(resource, change.as_ref());
    if plans.is_empty() && change.is_none() {
        return Step::DropRetry(
            "the retry started nothing: the spec no longer has its plan".into(),
        );
    }
    let request = resource.requests.retry().cloned().unwrap_or_else(|| {
        let start =
            if matches!(change, Some(Choice::Plans(..))) { Start::Setup } else { Start::Posthook };
        let cause =
            if resource.history.applied().is_some() { Cause::Changed } else { Cause::Created };
        let reason = change.as_ref().map_or("", Choice::reason);
        RetryRequest::new(start, cause, reason, &resource.declaration.author)
    });
    let demand = Demand::Apply(change);
    Step::Start(Box::new(Launch { demand, purpose: Purpose::Apply, plans, request, inputs }))
}

/// Starts a run that was asked for by hand, unless it has lost its meaning while it waited.
pub(super) fn launch_manual(resource: ResourceView, asked: &ManualRequest, inputs: Inputs) -> Step {
    let (purpose, plans, request, retry_of) = match asked {
        ManualRequest::Trigger(plan, request) => {
            (Purpose::Trigger, vec![plan.clone()], request, None)
        }
        ManualRequest::Retry(number, request) => {
            let Some(earlier) = resource.history.auxiliary().filter(|run| run.number() == *number)
            else {
                return Step::DropManual(format!(
                    "the retry of run {number} was dropped: another run came between"
                ));
            };
            let header = earlier.header();
            let plans = match header.purpose {
                Purpose::Deletion if !header.plans.is_empty() => cleanup_plans(resource),
                _ => header.plans.clone(),
            };
            (header.purpose, plans, request, Some(*number))
        }
    };
    if let Some(plan) = plans.iter().find(|plan| !resource.spec.resolved.plans.contains_key(*plan))
    {
        return Step::DropManual(format!("plan `{plan}` was not run: the spec no longer has it"));
    }
    let (demand, request) = (Demand::Manual { retry_of }, request.clone());
    Step::Start(Box::new(Launch { demand, purpose, plans, request, inputs }))
}
