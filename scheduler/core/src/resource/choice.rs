//! Which plan a change calls for.

use super::difference::{Difference, Revision};
use crate::{StopReason, run::Run};

/// What a change sets off. The text says why.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Choice {
    /// These plans, as one run.
    Plans(Vec<String>, String),
    /// The hooks that the last run left undone after its phases.
    Resume(String),
    /// Those hooks, and then these plans.
    ResumeThen(Vec<String>, String),
    Nothing(String),
}

/// What has happened so far.
pub(crate) struct History<'a> {
    /// The last version whose phases succeeded.
    pub baseline: Option<Revision<'a>>,
    /// The last run that applied the spec, unless it succeeded.
    pub unfinished: Option<&'a Run>,
    /// `spec.plan` has been given a new value.
    pub plan_requested: bool,
}

pub(crate) fn choose(history: &History, new: Revision) -> Choice {
    if let Some(plan) = new.spec.resolved.plan.as_ref().filter(|_| history.plan_requested) {
        return Choice::Plans(vec![plan.clone()], format!("`spec.plan` names `{plan}`"));
    }
    let resolved = &new.spec.resolved;
    let has_run = (history.unfinished).map_or(history.baseline.is_some(), |run| {
        run.header().stop_reason != Some(StopReason::Superseded)
    });
    if has_run && !resolved.automatic && resolved.plan.is_none() {
        return Choice::Nothing("`spec.automatic` is false, and `spec.plan` names no plan".into());
    }
    let first: &[&str] = if resolved.automatic { &["install", "deploy"] } else { &["deploy"] };
    let since_baseline = history.baseline.map(|baseline| Difference::between(baseline, new));
    let against_baseline = match &since_baseline {
        Some(difference) => by_table(difference, new),
        None => (resolved.plan.clone().or_else(|| first_of(new, first)))
            .map(|plan| (vec![plan], "no run had applied it yet".into())),
    };
    let Some(run) = history.unfinished else {
        return match against_baseline {
            Some((plans, why)) => Choice::Plans(plans, why),
            None => Choice::Nothing("nothing differs that calls for a run".into()),
        };
    };

    let header = run.header();
    let since_run = Difference::between(Revision { spec: run.spec(), inputs: &header.inputs }, new);
    // A superseded run has a successor even if the change that replaced it has been taken back.
    let superseded = header.stop_reason == Some(StopReason::Superseded);
    let stays = || {
        Choice::Nothing(format!(
            "nothing that run {} depends on differs; only a retry repeats it",
            header.number
        ))
    };
    let mended = !matches!(header.stop_reason, Some(StopReason::Cancelled(_)))
        && (since_run.in_selector() || header.plans.iter().any(|plan| since_run.in_hooks_of(plan)));
    let resume =
        || Choice::Resume(format!("the hooks that run {} left undone resume", header.number));
    if run.phases_passed() {
        return match against_baseline {
            Some((plans, why))
                if mended && !header.plans.iter().all(|plan| plans.contains(plan)) =>
            {
                Choice::ResumeThen(plans, why)
            }
            Some((plans, why)) => Choice::Plans(plans, why),
            None if superseded || mended => resume(),
            None => stays(),
        };
    }
    // In a run of several plans, the hooks of one come before the phases of the next.
    if mended && run.is_at_hooks() && since_run.only_in_hooks() {
        return resume();
    }

    // The run may have half made what it was given, so going back is a change too.
    let goes_back =
        since_baseline.is_some_and(|it| !it.in_blueprint() && since_run.goes_beyond(&it));
    let both = match (against_baseline, by_table(&since_run, new)) {
        (Some((forward, _)), Some((mut plans, why))) if goes_back => {
            let further: Vec<_> =
                forward.into_iter().filter(|plan| !plans.contains(plan)).collect();
            plans.extend(further);
            Some((plans, why))
        }
        (forward, back) => forward.or(back),
    };
    let (plans, why) = both.unwrap_or_else(|| {
        let plans = header.plans.iter().filter(|plan| new.spec.resolved.plans.contains_key(*plan));
        (plans.cloned().collect(), format!("the spec differs from that of run {}", header.number))
    });
    let mut concerned = plans.iter().chain(&header.plans);
    let differs = since_run.in_inputs()
        || since_run.in_blueprint()
        || since_run.in_selector()
        || concerned.any(|plan| since_run.in_work_of(plan) || since_run.in_hooks_of(plan));
    match (superseded || differs, plans.is_empty()) {
        (false, _) => stays(),
        (true, false) => Choice::Plans(plans, why),
        // Its plan is gone, and the resource must not stay failed for want of one.
        (true, true) => match first_of(new, &["update", "deploy", "install"]) {
            Some(plan) => Choice::Plans(vec![plan], why),
            None => stays(),
        },
    }
}

/// The plans that a difference calls for, and why.
fn by_table(difference: &Difference, new: Revision) -> Option<(Vec<String>, String)> {
    if difference.only_in_hooks() {
        return None;
    }
    let resolved = &new.spec.resolved;
    if difference.in_blueprint() {
        let why = match &new.spec.stored.blueprint {
            Some(blueprint) => {
                format!("the Blueprint is now `{}` {}", blueprint.name, blueprint.version)
            }
            None => "it no longer has a Blueprint".into(),
        };
        return first_of(new, &["upgrade", "update", "deploy"]).map(|plan| (vec![plan], why));
    }

    let triggers: Vec<(&str, &String)> = (resolved.parameters.iter())
        .filter(|parameter| difference.params.contains(parameter.name.as_str()))
        .filter_map(|parameter| Some((parameter.name.as_str(), parameter.trigger.as_ref()?)))
        .collect();
    let general = resolved.plan.clone().or_else(|| first_of(new, &["update", "deploy"]));
    let mut causes: Vec<String> = (difference.params.iter())
        .filter(|name| !triggers.iter().any(|(trigger, _)| trigger == *name))
        .map(|name| format!("parameter `{name}`"))
        .collect();
    causes.extend(difference.source.then(|| "the source".into()));
    causes.extend(difference.deps.iter().map(|name| format!("an output of `{name}`")));
    causes.extend(difference.secrets.iter().map(|name| format!("Secret `{name}`")));
    causes.extend(
        general
            .iter()
            .filter(|plan| difference.in_work_of(plan))
            .map(|plan| format!("the tasks of `{plan}`")),
    );

    let mut plans = Vec::from_iter(general.filter(|_| !causes.is_empty()));
    for (name, plan) in triggers {
        causes.push(format!("parameter `{name}`"));
        if !plans.contains(plan) {
            plans.push(plan.clone());
        }
    }
    (!plans.is_empty()).then(|| (plans, format!("{} changed", enumerate(&causes))))
}

/// "a", "a and b", "a, b and c".
fn enumerate(items: &[String]) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => items.concat(),
    }
}

fn first_of(version: Revision, names: &[&str]) -> Option<String> {
    let plans = &version.spec.resolved.plans;
    names.iter().find(|name| plans.contains_key(**name)).map(|name| (*name).to_owned())
}
