//! A run in full, before it begins: its tasks, its inventory actions and the results that it keeps.

use std::{collections::BTreeMap, mem};

use windlass_spec::Task;

use super::{
    actions::inventory_actions,
    choose::Choice,
    input::ResourceView,
    reuse::Reuse,
    step::{Demand, Launch},
};
use crate::{
    model::{Cause, RunNumber, Section, Snapshot, TaskIndex, TaskInstance, Time},
    requests::{RetryRequest, Start},
    revision::{Difference, Inputs, Revision, RollbackTrigger},
    run::{Compiled, Rows, Run, RunHeader, RunTable, TaskState},
};

/// The table and the tree that a run begins with. Its requests must not have been consumed yet.
pub(crate) fn draft(
    resource: ResourceView,
    launch: &Launch,
    now: Time,
    nonce: u64,
) -> (RunTable, Compiled) {
    let ResourceView { spec, history, .. } = resource;
    let actions = inventory_actions(resource, launch.purpose, &launch.plans);
    let mut compiled = (history.compile(spec, &launch.plans, &actions))
        .expect("inventory actions are drawn from the spec and the inventory");
    let Inheritance { retry_of, rows, source } =
        inherit(resource, launch, &compiled, now).unwrap_or_default();
    let rows = with_current_outputs(resource, &compiled, rows);
    let (purpose, plans) = (launch.purpose, launch.plans.clone());
    let (request, mut inputs) = (launch.request.clone(), launch.inputs.clone());
    inputs.source = source.or(inputs.source);

    // A retry goes on with a change that its run began, even if the baseline has moved since.
    let same_change = |run: &&Run| {
        run.header().plans == plans && run.spec().resolved.params == spec.resolved.params
    };
    let previous_params = match retry_of.and_then(|number| history.run(number)).filter(same_change)
    {
        Some(run) => run.header().previous_params.clone(),
        // What is left may never have become the baseline.
        None if request.cause == Cause::Rollback => {
            history.applied().map(|run| run.spec().resolved.params.clone()).unwrap_or_default()
        }
        None => (history.baseline())
            .map(|inputs| history.revision(inputs).spec.resolved.params.clone())
            .unwrap_or_default(),
    };
    let same_spec = history.acknowledged().is_some_and(|it| it.generation == inputs.generation);
    let header = RunHeader {
        number: RunNumber(history.latest_number().0 + 1),
        plans,
        cause: request.cause,
        purpose,
        unattended: match request.cause {
            Cause::Drift | Cause::Schedule => true,
            Cause::Changed => same_spec,
            Cause::Rollback => {
                spec.rollback().is_some_and(|it| it.trigger != RollbackTrigger::Person)
            }
            _ => false,
        },
        reason: request.reason,
        requester: request.requester,
        request: request.id,
        retry_of,
        instances: TaskInstance::share(mem::take(&mut compiled.instances)),
        started: now,
        ended: None,
        ready: None,
        stop_reason: None,
        finally_cancelled: false,
        lifecycle_dropped: false,
        actions,
        inputs,
        previous_params,
        nonce,
    };
    (RunTable { header, rows }, compiled)
}

/// A kept result must not bring back outputs that have been replaced: by a correction, a start or a
/// stop, which keep the rank of that result, or by a run by hand of a task that owns an object.
fn with_current_outputs(resource: ResourceView, compiled: &Compiled, mut rows: Rows) -> Rows {
    let Some(applied) = resource.history.applied() else {
        return rows;
    };
    for (position, instance) in compiled.instances.iter().enumerate() {
        if let Some(row) = rows.get_mut(&TaskIndex::at(position))
            && row.state == TaskState::Succeeded
            && let Some(((run, index), outputs)) = resource.outputs.by_task().get(&instance.name)
            && (*run == applied.number()
                && applied.header().instances.get(index.position()) == Some(instance)
                || *run > applied.number() && resource.inventory.get(&instance.name).is_some())
            && row.outputs.is_some()
        {
            row.outputs = Some(outputs.clone());
        }
    }
    rows
}

/// What a run takes over from an earlier one.
#[derive(Default)]
struct Inheritance {
    retry_of: Option<RunNumber>,
    rows: Rows,
    /// The earlier run's commit, where the new one has the same files.
    source: Option<Snapshot>,
}

fn inherit(
    resource: ResourceView,
    launch: &Launch,
    compiled: &Compiled,
    now: Time,
) -> Option<Inheritance> {
    let ResourceView { spec, history, requests, .. } = resource;
    let RetryRequest { start, skip, .. } = &launch.request;
    let since = |earlier| {
        Difference::between(Run::revision(earlier), Revision { spec, inputs: &launch.inputs })
    };
    match &launch.demand {
        Demand::Apply(change) => {
            let is_retry = requests.retry().is_some();
            let afresh = !is_retry && matches!(change, Some(Choice::Plans(..)));
            // A run that retries nothing is laid over the last too, for what that one abandoned.
            let earlier = history.applied().filter(|run| !afresh || run.has_abandoned_tasks())?;
            let (difference, chosen) =
                (&since(earlier), change.as_ref().map_or(&[][..], Choice::plans));
            let is_overwritten = history.triggered_since_applied().next().is_some();
            let overwrites = overwrites(resource, earlier, &launch.inputs);
            let changed = &|instance: &TaskInstance, task: &Task, before: Option<&Task>| {
                if chosen.iter().any(|plan| **plan == *instance.plan) {
                    requests.is_plan_requested()
                        || is_overwritten
                        || difference.reaches(task, before)
                } else if instance.section > Section::Phases {
                    // Edited hooks call for no run by themselves, and never repeat the phases.
                    is_retry && before.is_some_and(|before| before != task)
                } else {
                    // No change is due, but one may have been withheld, or carried out by hand.
                    let is_overwritten = |(tasks, difference): &Overwrite| {
                        (tasks.get(&task.name)).is_some_and(|it| difference.reaches(task, Some(it)))
                    };
                    is_retry
                        && chosen.is_empty()
                        && instance.section != Section::Prehook
                        && (difference.reaches(task, before)
                            || overwrites.iter().any(is_overwritten))
                }
            };
            let pinned =
                !difference.source && *start != Start::Setup && earlier.spec().git() == spec.git();
            Some(Inheritance {
                retry_of: (!afresh).then(|| earlier.number()),
                rows: Reuse { earlier, start, skip, changed, difference }.rows(compiled, now),
                source: earlier.header().inputs.source.clone().filter(|_| pinned),
            })
        }
        Demand::Manual { retry_of } => {
            let earlier = history.run((*retry_of)?)?;
            let difference = &since(earlier);
            let changed = &|_: &TaskInstance, task: &Task, before: Option<&Task>| {
                difference.reaches(task, before)
            };
            let rows = Reuse { earlier, start, skip, changed, difference }.rows(compiled, now);
            Some(Inheritance { retry_of: *retry_of, rows, source: None })
        }
        Demand::Schedule | Demand::Inventory => None,
    }
}

/// Some tasks as they have run, by name, and how what they were given differs from a new run's.
type Overwrite<'a> = (BTreeMap<&'a String, &'a Task>, Difference<'a>);

/// What may have run since `earlier`: the plans that were triggered, and the baseline if that has
/// moved on.
fn overwrites<'a>(
    resource: ResourceView<'a>,
    earlier: &Run,
    new: &'a Inputs,
) -> Vec<Overwrite<'a>> {
    let history = resource.history;
    let triggered = history.deviations().triggered.iter();
    let triggered = triggered.filter(|(_, run)| run.number > earlier.number());
    let baseline = history.baseline().filter(|_| earlier.phases_passed());
    let all = triggered.map(|(plan, run)| (Some(plan), &run.inputs));
    let overwrite = |(only, inputs): (Option<&String>, &'a Inputs)| {
        let old = history.revision(inputs);
        let plans =
            old.spec.resolved.plans.iter().filter(|(it, _)| only.is_none_or(|only| only == *it));
        let tasks = plans.flat_map(|(_, plan)| plan.tasks()).map(|task| (&task.name, &**task));
        (tasks.collect(), Difference::between(old, Revision { spec: resource.spec, inputs: new }))
    };
    all.chain(baseline.map(|inputs| (None, inputs))).map(overwrite).collect()
}
