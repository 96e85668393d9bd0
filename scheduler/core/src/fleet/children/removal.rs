//! Deleting a parent's children.

use std::collections::BTreeSet;

use super::Children;
use crate::{
    fleet::{
        deletion,
        doomed::pruning,
        index::Index,
        reach,
        reconciler::{Reconciler, family, settle},
    },
    model::{AuditEvent, Pruning, Readiness, Uid, Verb},
    preview::Parent,
    resource::Resource,
};

/// Begins the deletions that have not begun, and says why any of them will not end by itself.
pub(super) fn remove_children(
    reconciler: &mut Reconciler,
    parent: &Parent,
    verb: Verb,
) -> Vec<String> {
    let is_doomed = |it: &&Resource| {
        verb == Verb::Destroy || it.parent_link().is_some_and(|link| link.dropped.is_some())
    };
    let children = Children { registry: reconciler.registry(), parent };
    let doomed = children.all().filter(is_doomed).map(Resource::uid).collect();
    let doomed = dependants_first(&reconciler.registry().index, doomed);
    let with_parent = children.is_deleted_by_hand();
    let (requester, mut failures) = (&parent.requester.name, Vec::new());
    for uid in &doomed {
        family::drop_child(reconciler, *uid, reconciler.counters.revision);
        let Some(child) =
            reconciler.registry().index.get(*uid).filter(|it| it.deleting().is_none())
        else {
            continue;
        };
        let (name, orphan) = (child.name(), pruning(child, with_parent) == Pruning::Orphan);
        if reach::authorize_change(reconciler.registry(), &name, &parent.requester).is_err() {
            // Its `namespaces` have been narrowed since.
            family::set_link(reconciler, *uid, None);
            continue;
        }
        match deletion::begin(reconciler, &name, None, orphan, requester) {
            Err(refusal) => failures.push(refusal.to_string()),
            Ok(()) => {
                let detail = if orphan { "orphan" } else { "" };
                let event = AuditEvent::new("delete", "Resource", &name, detail.into());
                reconciler.audit(requester, event);
            }
        }
    }
    settle(reconciler);
    let left = doomed.iter().filter_map(|uid| reconciler.registry().index.get(*uid));
    for child in
        left.filter(|it| it.deleting().is_some() && it.status().readiness == Readiness::Stuck)
    {
        let ready = child.status().ready();
        let reason = ready.map_or("", |it| &it.reason);
        failures
            .push(format!("the deletion of {} has failed or is blocked ({reason})", child.name()));
    }
    failures
}

fn dependants_first(index: &Index, mut left: BTreeSet<Uid>) -> Vec<Uid> {
    let (mut order, mut stack) = (Vec::new(), Vec::new());
    while let Some((uid, is_searched)) = stack.pop().or_else(|| Some((*left.first()?, false))) {
        if is_searched {
            order.push(uid);
        } else if left.remove(&uid) {
            stack.push((uid, true));
            let name = index.get(uid).map(Resource::name);
            let dependants = name.iter().flat_map(|it| index.links().dependants(it));
            stack.extend(dependants.map(|it| (it, false)));
        }
    }
    order
}
