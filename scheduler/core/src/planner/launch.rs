//! The run that a change or a request comes to.

use std::slice;

use super::{
    admit::{Blocker, Intent, admit},
    approvals::passed_over,
    calendar,
    choose::{Choice, withheld_plans},
    deletion::{check_may_trigger, cleanup_plans},
    input::{Input, ResourceView},
    rollback,
    step::{Demand, Launch, Step},
};
use crate::{
    model::{Cause, Purpose},
    requests::{ManualRequest, RetryRequest, Start},
    revision::{Difference, Inputs, ROLLBACK, Revision},
};

/// The plans of the one run that a change and the waiting retry come to.
pub(super) fn plans_to_apply(resource: ResourceView, choice: Option<&Choice>) -> Vec<String> {
    let (applied, retry) = (resource.history.applied(), resource.requests.retry());
    let earlier = || {
        let plans = applied.iter().flat_map(|run| &run.header().plans);
        let is_over = |plan: &str| plan == ROLLBACK && resource.spec.rollback().is_none();
        plans
            .filter(move |plan| resource.spec.resolved.plans.contains_key(*plan) && !is_over(plan))
            .cloned()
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
        Some(Choice::Nothing(_)) | None if retry.is_none() => Vec::new(),
        // The retry makes the current spec the baseline, so it must carry all of that out.
        Some(Choice::Nothing(_)) | None => {
            let mut plans: Vec<_> = earlier().collect();
            plans.extend(withheld_plans(resource, &plans));
            plans
        }
    }
}

/// Starts the run that applies the spec.
pub(super) fn launch_apply(input: &Input, change: Option<Choice>, inputs: Inputs) -> Step {
    let resource = input.resource;
    let plans = plans_to_apply(resource, change.as_ref());
    if plans.is_empty() && change.is_none() {
        return Step::DropRetry(
            "the retry started nothing: the spec no longer has its plan".into(),
        );
    }
    let request = resource.requests.retry().cloned().unwrap_or_else(|| {
        let start =
            if matches!(change, Some(Choice::Plans(..))) { Start::Setup } else { Start::Posthook };
        if let Some(it) = resource.spec.rollback().filter(|_| rollback::is_pending(resource)) {
            return RetryRequest::new(start, Cause::Rollback, &rollback::reason(it), &it.requester);
        }
        let cause =
            if resource.history.applied().is_some() { Cause::Changed } else { Cause::Created };
        let reason = change.as_ref().map_or("", Choice::reason);
        RetryRequest::new(start, cause, reason, &author(input, &inputs))
    });
    let demand = Demand::Apply(change);
    Step::Start(Box::new(Launch { demand, purpose: Purpose::Apply, plans, request, inputs }))
}

/// Who made the change that a run of `inputs` carries out: whoever applied the spec or a Secret, the
/// commit, or whoever is behind the run that gave a dependency new outputs.
fn author(input: &Input, inputs: &Inputs) -> String {
    let ResourceView { spec, history, declaration, .. } = input.resource;
    let Some(last) = history.acknowledged().filter(|it| it.generation == inputs.generation) else {
        return declaration.author.clone();
    };
    let difference = Difference::between(history.revision(last), Revision { spec, inputs });
    let commit = inputs.source.as_ref().and_then(|source| source.commit.as_ref());
    let of_secrets = difference.secrets.iter().filter_map(|it| input.external.secrets.get(*it));
    let of_deps = difference.deps.iter().filter_map(|it| input.external.deps.get(*it));
    (commit.filter(|_| difference.source).map(|commit| format!("commit {commit:.12}")).into_iter())
        .chain(of_secrets.map(|secret| secret.author.clone()))
        .chain(of_deps.map(|dependency| dependency.requester.clone()))
        .find(|author| !author.is_empty())
        .unwrap_or_else(|| declaration.author.clone())
}

/// Starts a run that was asked for by hand, if its gates are open. While a freeze or a window holds a
/// change that is `due`, a plan that deploys nothing runs as it is deployed, or it would take part of
/// that change past them.
pub(super) fn manual_step(
    input: &Input,
    asked: &ManualRequest,
    desired: &Inputs,
    due: bool,
) -> Result<Step, Blocker> {
    let ResourceView { spec, history, .. } = input.resource;
    let (is_change, plans) = match asked {
        ManualRequest::Trigger(plan, _) => (spec.is_change(plan), slice::from_ref(plan)),
        ManualRequest::Retry(number, _) => (history.run(*number))
            .map_or((false, &[][..]), |run| (run.is_change(), &run.header().plans)),
    };
    let is_harmless = |deployed: &&Inputs| {
        let spec = history.revision(deployed).spec;
        plans.iter().all(|plan| spec.resolved.plans.contains_key(plan) && !spec.is_change(plan))
    };
    let inputs = match !is_change && due && calendar::is_closed(input) {
        true => history.baseline().filter(is_harmless),
        false => Some(desired),
    };
    admit(Intent::manual(is_change || inputs.is_none()), input)?;
    Ok(launch_manual(input.resource, asked, inputs.unwrap_or(desired).clone()))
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
    // An apply may have set `preventDestroy` while the request waited.
    if let Some(refusal) = plans.iter().find_map(|plan| check_may_trigger(resource, plan).err()) {
        return Step::DropManual(format!("the teardown was not run: {refusal}"));
    }
    let passed_over = |plan: &String| Some((plan.clone(), passed_over(resource, plan, &inputs)?));
    if let Some((plan, task)) =
        plans.iter().filter(|_| purpose == Purpose::Trigger).find_map(passed_over)
    {
        return Step::DropManual(format!(
            "plan `{plan}` was not run: it would deploy a change that has not passed task `{task}`"
        ));
    }
    let (demand, request) = (Demand::Manual { retry_of }, request.clone());
    Step::Start(Box::new(Launch { demand, purpose, plans, request, inputs }))
}
