//! Lending a run what it needs, and taking its events to the inventory.

use super::Resource;
use crate::{
    history::History,
    inventory::Inventory,
    model::{
        Assignment, AttemptId, Directive, Env, ObjectIdentity, Outbox, RunNumber, Section,
        TaskInstance, Time, Verb,
    },
    planner,
    render::CurrentOutputs,
    run::{ManagedObjects, ObjectEvent, ObjectFacts, Run, Scope, flow},
};

/// Does something to the active run, if it has that number, and lets the run go on from there.
pub(crate) fn with_run<T>(
    resource: &mut Resource,
    number: RunNumber,
    env: &Env,
    out: &mut Outbox,
    act: impl FnOnce(&mut Run, &mut Scope) -> T,
) -> Option<T> {
    // A parent's next task may have to wait for its children.
    let is_steady = |history: &History| {
        history.applying().is_some_and(|run| run.is_steady() && !run.spec().is_parent())
    };
    let was_steady = is_steady(&resource.history);
    let result = with_active(resource, number, env, out, act)?;
    // The next tasks must find the inventory as `act` has left it.
    with_active(resource, number, env, out, flow::advance);
    // Most results only lead to the next task, which leaves the resource nothing to decide.
    out.push(match was_steady && is_steady(&resource.history) {
        true if resource.inventory.has_changed() => {
            Directive::ReconcileSoon(resource.uid, resource.inventory.len())
        }
        true => Directive::Flush(resource.uid),
        false => Directive::Reconcile(resource.uid),
    });
    Some(result)
}

pub(super) fn with_active<T>(
    resource: &mut Resource,
    number: RunNumber,
    env: &Env,
    out: &mut Outbox,
    act: impl FnOnce(&mut Run, &mut Scope) -> T,
) -> Option<T> {
    with_scope(resource, env, out, |history, scope| {
        Some(act(history.active_mut().filter(|run| run.number() == number)?, scope))
    })
}

pub(super) fn with_scope<T>(
    resource: &mut Resource,
    env: &Env,
    out: &mut Outbox,
    act: impl FnOnce(&mut History, &mut Scope) -> T,
) -> T {
    let mut scope = Scope {
        env,
        out,
        prevent_destroy: resource.lifecycle().prevent_destroy,
        metadata: &resource.declaration.metadata,
        owner: resource.declaration.owner(),
        outputs: &mut resource.outputs,
        successes: &resource.successes,
        objects: &resource.inventory,
        events: Vec::new(),
    };
    let result = act(&mut resource.history, &mut scope);
    for event in scope.events {
        record(resource, event, env.calendar, out);
    }
    result
}

/// Takes which object a task has, if it has told that.
pub(super) fn identify(
    resource: &mut Resource,
    task: &str,
    identity: Option<Box<ObjectIdentity>>,
    out: &mut Outbox,
) {
    if let Some(identity) = identity {
        resource.inventory.set_identity(task, identity);
        index(resource, task, out);
    }
}

/// Lets the fleet find a task's object by what is now known of it.
pub(super) fn index(resource: &Resource, task: &str, out: &mut Outbox) {
    if let Some(item) = resource.inventory.get(task) {
        let (order, keys) = (item.record.order, planner::likeness::keys(resource.view(), item));
        out.push(Directive::Identify { resource: resource.uid, order, keys });
    }
}

/// Takes a task's object out of the inventory, with its outputs.
pub(super) fn forget(resource: &mut Resource, task: &str, out: &mut Outbox) {
    resource.outputs.remove(task);
    if let Some(item) = resource.inventory.remove(task) {
        let order = item.record.order;
        out.push(Directive::Identify { resource: resource.uid, order, keys: Vec::new() });
    }
}

fn record(resource: &mut Resource, event: ObjectEvent, now: Time, out: &mut Outbox) {
    let (inventory, table) = (&mut resource.inventory, &mut resource.outputs);
    match event {
        ObjectEvent::Claimed { attempted, key, spec, task } => {
            let name = task.name.clone();
            inventory.claim(attempted, key, spec, task);
            index(resource, &name, out);
        }
        ObjectEvent::Checkpointed { task, checkpoint, identity } => {
            inventory.set_checkpoint(&task, checkpoint);
            identify(resource, &task, identity, out);
        }
        ObjectEvent::OutputsReported { task, outputs } => {
            inventory.set_outputs(&task, outputs);
            index(resource, &task, out);
        }
        ObjectEvent::OutputsReplaced { task, keys } => {
            resource.history.outdate(planner::readers(resource.view(), &task, &keys))
        }
        ObjectEvent::PartsDeleted { task, parts } => inventory.note_deleted(&task, &parts),
        ObjectEvent::Disabled { task } => inventory.undeclare(&task),
        ObjectEvent::Succeeded { instance, .. } if instance.verb == Verb::Destroy => {
            forget(resource, &instance.name, out)
        }
        ObjectEvent::Succeeded { instance, rank, outputs, observation } => {
            let TaskInstance { name, verb, section, .. } = instance;
            inventory.note_success(&name, verb, observation.unwrap_or_default(), now);
            if section == Section::Correct {
                inventory.note_correction(&name, table);
            }
            if inventory.get(&name).is_some() && (verb == Verb::Apply || outputs.is_some()) {
                // A plan's task has published its own.
                if section.is_inventory_action() {
                    table.refresh(&name, rank, outputs.clone());
                }
                inventory.set_outputs(&name, outputs);
                index(resource, &name, out);
            }
        }
    }
}

impl ManagedObjects for Inventory {
    fn facts(&self, task: &str) -> Option<ObjectFacts> {
        let item = self.get(task)?;
        Some(ObjectFacts {
            can_start_and_stop: item.task.verbs().start_stop,
            made: item.record.made,
            is_intact: item.is_intact(),
        })
    }

    fn assignment(
        &self,
        id: AttemptId,
        owner: &str,
        instance: TaskInstance,
        outputs: CurrentOutputs,
        env: &Env,
    ) -> Result<Box<Assignment>, String> {
        let item = self.get(&instance.name).ok_or("it is no longer in the inventory")?;
        item.assignment(id, owner, instance, outputs, env.secrets)
    }
}
