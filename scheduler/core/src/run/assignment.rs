//! What a runner is given for an attempt.

use windlass_spec::OnLost;

use super::{objects::ObjectEvent, scope::Scope, task::TaskRef};
use crate::{
    model::{Assignment, AttemptId, Name, Purpose, is_secret},
    render::{
        Attempted, CurrentOutputs, Refresh, decode_checkpoint, draft_assignment, providers,
        workspace_for,
    },
};

/// Has a task entered in the inventory before it is applied, unless it cannot be rendered.
pub(crate) fn claim(task: TaskRef, scope: &mut Scope) -> Result<(), String> {
    let (definition, instance) = (task.definition().clone(), task.instance());
    if instance.section.is_inventory_action() || !task.is_owned() {
        return Ok(());
    }
    task.context(scope)?.check(&definition).map_err(|error| error.to_string())?;
    let frozen: Vec<_> =
        definition.references().iter().filter(|reference| !is_secret(reference)).cloned().collect();
    let mut context = task.context_of(&frozen, scope)?;
    // It keeps the run's artifacts, and whatever is in them.
    if task.run.execution.artifacts.range(..task.index).next().is_some() {
        context.masked.extend(task.run.execution.secrets.all().cloned());
    }
    let attempted = Attempted {
        generation: task.run.spec().generation,
        task: definition.name.clone(),
        plan: (task.run.header().purpose == Purpose::Apply).then(|| instance.plan.to_string()),
        providers: providers(&context, scope.outputs),
        context,
        archives: task.workspace().archives,
        checksum: task.run.checksum(),
    };
    let (key, spec) = (task.idempotency_key(), task.run.spec().clone());
    scope.events.push(ObjectEvent::Claimed { attempted, key, spec, task: definition });
    Ok(())
}

pub(super) fn make(task: TaskRef, id: AttemptId, scope: &Scope) -> Result<Box<Assignment>, String> {
    let (definition, row, instance) = (task.definition(), task.row(), task.instance().clone());
    let mut assignment = if task.is_owned() {
        let refresh = match task.run.header().purpose {
            _ if !instance.section.is_inventory_action() => Refresh::Nothing,
            Purpose::Deletion => Refresh::Deletion(task.run.number()),
            Purpose::Removal => Refresh::Credentials,
            _ => Refresh::All,
        };
        let outputs =
            CurrentOutputs { table: scope.outputs, deps: &task.run.header().inputs.deps, refresh };
        scope.objects.assignment(id, scope.owner, instance, outputs, scope.env)?
    } else {
        let mut context = task.context(scope)?;
        let needs = definition.kind.facts().needs_workspace;
        let workspace =
            workspace_for(&mut context, (task.run.spec(), scope.env.secrets), needs, || {
                task.workspace()
            })?;
        let mut assignment = draft_assignment(
            id,
            Name::new(&scope.metadata.namespace, &scope.metadata.name),
            instance,
            definition,
            context,
            (workspace, task.run.checksum()),
        )?;
        assignment.idempotency_key = task.idempotency_key();
        assignment.checkpoint = decode_checkpoint(row.checkpoint.as_ref())?;
        assignment
    };
    assignment.attempt = row.spent + 1;
    assignment.cancelled = row.cancelling;
    let approved = row.proposal.as_ref().filter(|it| it.granted.is_some());
    assignment.approved_plan = approved.map(|it| it.plan.clone());
    assignment.prevent_destroy = scope.prevent_destroy;
    assignment.unattended = task.run.header().unattended;
    assignment.repeatable = definition.on_lost == OnLost::Retry;
    assignment.grace_period = definition.grace_period;
    assignment.timeout = task.deadline().map_or(definition.timeout, |at| at.since(scope.env.now));
    Ok(assignment)
}
