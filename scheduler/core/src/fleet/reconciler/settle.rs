//! Reconciling the resources that are pending, and passing on to others what comes of that.

use super::{Reconciler, family, order::UpstreamFirst, revise};
use crate::{
    fleet::deferred,
    model::{Activity, Name, Uid, first_spelling},
    planner::{ExternalInputs, Handover},
    resource::{Pause, Reconciliation, Resource},
};

/// Goes on until none is pending.
pub(in crate::fleet) fn settle(reconciler: &mut Reconciler) {
    let mut order = UpstreamFirst::default();
    while let Some(uid) = order.next(&reconciler.registry, &mut reconciler.pending) {
        let Some((name, external)) = gather_inputs(reconciler, uid) else { continue };
        let Some(is_removable) = reconcile(reconciler, uid, &name, &external) else { continue };
        reconciler.touched.insert(uid);
        reconciler.update_handovers(uid);
        if reconciler.waking.remove(&uid) {
            wake_related(reconciler, uid, &name);
        }
        if is_removable {
            reconciler.remove(uid);
        } else {
            family::follow(reconciler, uid);
        }
    }
}

/// What the rest of the fleet means to a resource, which is woken when what it lacks there has come.
/// `None` if it is gone or set aside.
fn gather_inputs(reconciler: &mut Reconciler, uid: Uid) -> Option<(Name, ExternalInputs)> {
    let (registry, calendar) = (&mut reconciler.registry, reconciler.dispatcher.calendar());
    let resource = registry.index.get(uid).filter(|_| !registry.is_set_aside(uid))?;
    let mut external = ExternalInputs {
        dependants: registry.awaited_dependants(resource),
        ..registry.external_inputs(uid, resource.metadata(), resource.current(), calendar)
    };
    let name = resource.name();
    if external.handover.is_none()
        && let Some(first) = registry.index.removing_dependant(resource)
    {
        external.handover = Some(match first.status().activity {
            Activity::Working => Handover::Progressing,
            _ => Handover::Stuck(first.name()),
        });
        registry.handovers.watch(first.uid(), uid);
    }
    for secret in &external.missing_secrets {
        let secret = Name::new(&name.namespace, &first_spelling(secret));
        reconciler.awaiting_secrets.entry(secret).or_default().insert(uid);
    }
    Some((name, external))
}

/// Says whether the resource's deletion has only its removal left. `None` if it has published no status,
/// as when it has been given a new generation and so is pending again.
fn reconcile(
    reconciler: &mut Reconciler,
    uid: Uid,
    name: &Name,
    external: &ExternalInputs,
) -> Option<bool> {
    let has_failed =
        |it: &Reconciler| it.registry.index.get(uid).is_some_and(Resource::counts_against_group);
    let had_failed = has_failed(reconciler);
    let pause = reconciler.with_resource(uid, |resource, env, out| {
        Reconciliation { resource, external, env, out }.reconcile()
    })?;
    let is_removable = match pause {
        Pause::Waits(blocker) => {
            let conflict = reconciler.registry.conflicts.get(name).cloned();
            reconciler.with_resource(uid, |resource, env, out| {
                Reconciliation { resource, external, env, out }
                    .publish(blocker.as_ref(), conflict.as_deref())
            })
        }
        Pause::Revise(revise) => {
            revise::revise(reconciler, uid, revise);
            None
        }
    };
    if !had_failed && has_failed(reconciler) {
        revise::roll_back_group(reconciler, uid);
    }
    is_removable
}

/// Has those reconciled that go by how a resource is doing.
fn wake_related(reconciler: &mut Reconciler, uid: Uid, name: &Name) {
    let Reconciler { registry, pending, deferred, dispatcher, .. } = reconciler;
    let Some(resource) = registry.index.get(uid) else { return };
    for dependant in registry.index.dependants(name) {
        let (uid, size) = (dependant.uid(), dependant.current().resolved.depends_on.len());
        let can_wait = size > deferred::SMALL && dependant.can_hear_later_of(resource);
        if !can_wait || deferred.defer(uid, size, dispatcher).is_none() {
            pending.insert(uid);
        }
    }
    pending.extend(registry.index.links().takers(resource));
    // Its dependencies may be waiting for its deletion.
    if resource.deleting().is_some() {
        pending.extend(registry.index.dependencies(resource.current()));
    }
}
