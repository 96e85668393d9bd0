//! Which run a retry means, and whether it can start where it is asked to.

use windlass_spec::nearest;

use super::{input::ResourceView, reuse::find_start};
use crate::{
    history::History,
    model::{Refusal, Retry, Section},
    requests::ManualRequest,
    run::{Run, compile},
};

/// The run that a retry means: the one with lost tasks, the one that applies the spec if it has
/// not succeeded, or else the latest.
pub(crate) fn retried_run<'a>(
    resource: ResourceView<'a>,
    retry: &Retry,
) -> Result<&'a Run, Refusal> {
    let refuse = |message| Err(Refusal::Precondition(message));
    if let Some(run) = resource.history.active() {
        let number = run.number();
        return match (run.has_lost_tasks(), retry.abandon) {
            (true, true) => Ok(run),
            (true, false) => refuse(format!(
                "run {number} has a lost task, which may have done its work or still be at it. \
                 Find out, then retry with --abandon"
            )),
            (false, _) => {
                refuse(format!("run {number} is still active; wait for it, or cancel it first"))
            }
        };
    }
    if resource.requests.retry().is_some()
        || matches!(resource.requests.manual(), Some(ManualRequest::Retry(..)))
    {
        return refuse("a retry is waiting to start already".into());
    }
    if resource.is_deleting() {
        resource.check_may_destroy()?;
        return resource
            .history
            .failed_deletion()
            .ok_or_else(|| Refusal::Precondition("the resource is being deleted".into()));
    }
    let has_start = |run: &&Run| {
        retry.from.as_ref().is_none_or(|from| find_start(&run.header().instances, from).is_some())
    };
    let has_failures = |run: &&Run| {
        !run.has_succeeded() || run.tasks().any(|(_, row)| row.is_some_and(|row| row.tolerated))
    };
    let failed = resource.history.runs().filter(has_start).find(|run| !run.has_succeeded());
    let other = match retry.from {
        Some(_) => resource.history.runs().find(has_start).or(resource.history.applied()),
        None => resource.history.runs().find(has_failures),
    };
    match (failed.or(other), resource.history.latest()) {
        (Some(run), _) => Ok(run),
        (None, Some(run)) => refuse(format!(
            "run {} succeeded, so there is nothing to retry; name a task or a section with \
             --from",
            run.number()
        )),
        (None, None) => refuse("nothing has run yet, so there is nothing to retry".into()),
    }
}

/// Whether a retry means a removal that failed, and whose run later ones have taken the place of.
pub(crate) fn means_retired_removal(resource: ResourceView, retry: &Retry) -> bool {
    let is_plain = retry.from.is_none() && retry.skip.is_empty() && retry.run.is_none();
    is_plain
        && resource.history.runs().all(Run::has_succeeded)
        && resource.inventory.iter().any(|(_, it)| it.record.has_failed_removal())
}

/// Refuses a `--from` or a `--skip` that the run, by the current spec, does not have.
pub(crate) fn check_starting_point(
    resource: ResourceView,
    run: &Run,
    retry: &Retry,
) -> Result<(), Refusal> {
    let instances = compile(&resource.spec.resolved, &run.header().plans, &[]).instances;
    let plans = run.header().plans.join("`, `");
    let unknown = |text: &str, sections: &[Section]| {
        let names = instances.iter().map(|instance| instance.name.as_str());
        let near = nearest(text, names.chain(sections.iter().map(|section| section.name())));
        let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        let what = if sections.is_empty() { "task" } else { "task or section" };
        Refusal::Invalid(format!("plan `{plans}` has no {what} `{text}`{hint}"))
    };
    if let Some(from) = retry.from.as_ref().filter(|from| find_start(&instances, from).is_none()) {
        return Err(unknown(
            from,
            &instances.iter().map(|instance| instance.section).collect::<Vec<_>>(),
        ));
    }
    for text in &retry.skip {
        let instance = instances
            .iter()
            .find(|instance| instance.is_called(text))
            .ok_or_else(|| unknown(text, &[]))?;
        if instance.kind.facts().approval {
            return Err(Refusal::Invalid(format!(
                "`{text}` is an approval, which cannot be skipped"
            )));
        }
    }
    Ok(())
}

/// The run and the plan whose posthook can be resumed, or why there is none.
pub(crate) fn failed_posthook(history: &History) -> Result<(&Run, &str), String> {
    let run = history.applied().ok_or("nothing has run yet")?;
    let number = run.number();
    if run.is_active() {
        return Err(format!("run {number} is still active"));
    }
    let cancelled = run.is_cancelled() && run.phases_passed();
    let undone = || {
        run.tasks()
            .find(|(_, row)| !row.is_some_and(|row| row.is_cleared()))
            .map(|(instance, _)| instance)
    };
    let instance = if cancelled { undone() } else { run.failed_instance() };
    let instance = instance.filter(|instance| instance.section == Section::Posthook);
    Ok((run, &instance.ok_or_else(|| format!("no posthook failed in run {number}"))?.plan))
}
