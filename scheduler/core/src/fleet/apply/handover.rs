//! Tying together the resources between which an apply may move objects.

use std::collections::{BTreeMap, BTreeSet};

use super::StagedResource;
use crate::{
    fleet::reconciler::Reconciler,
    model::{HandoverId, Name, Uid},
    resource::Resource,
};

/// Puts the resources that get a new spec, and that own something or will, into one handover. If
/// one of them is in a handover that is still open, as when its failure is fixed, all join that,
/// and several such become one: it gives the members of the others, which are to join it.
pub(super) fn tie_together(
    reconciler: &mut Reconciler,
    staged: &mut BTreeMap<Name, StagedResource>,
) -> Option<(HandoverId, Vec<Uid>)> {
    let (mut members, mut open, mut may_give) = (Vec::new(), BTreeSet::new(), false);
    for StagedResource { uid, staged, .. } in staged.values_mut() {
        let old = reconciler.registry().index.get(*uid);
        if old.map(Resource::generation) == Some(staged.spec.generation) {
            continue;
        }
        let owns = old.is_some_and(Resource::may_own);
        staged.set_handover(None);
        if owns || staged.spec.owned_tasks().next().is_some() {
            open.extend(old.and_then(|it| reconciler.registry().handovers.open(it.uid())));
            may_give |= owns;
            members.push(staged);
        }
    }
    let mut id = open.pop_first();
    if id.is_none() && may_give && members.len() > 1 {
        // Two applies of one batch must not get the same.
        reconciler.counters.revision += 1;
        id = Some(HandoverId(reconciler.counters.revision));
    }
    members.into_iter().for_each(|staged| staged.set_handover(id));
    let absorbed: Vec<_> =
        open.iter().flat_map(|id| reconciler.registry().handovers.members(*id)).collect();
    id.map(|id| (id, absorbed))
}

/// Moves resources into a handover. Nothing may be staged for them any more.
pub(super) fn join(reconciler: &mut Reconciler, id: HandoverId, resources: Vec<Uid>) {
    for uid in resources {
        reconciler.with_woken(uid, |resource, _, _| resource.join_handover(id));
        reconciler.update_handovers(uid);
    }
}
