//! Tying together the resources between which an apply may move objects.

use std::collections::{BTreeMap, BTreeSet};

use windlass_spec::Problem;

use super::StagedResource;
use crate::{
    fleet::{children::pruning, doomed::Doomed, index::Index, reconciler::Reconciler},
    model::{HandoverId, Name, Pruning, Uid},
    planner,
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

/// Refuses to destroy a task's object while another resource gets a task of the same kind, and of
/// the same name or spec. That one might adopt the object first.
pub(super) fn check_moves(
    index: &Index,
    staged: &BTreeMap<Name, StagedResource>,
    pruned: &[Name],
) -> Vec<Problem> {
    let mut doomed = Doomed::default();
    for (owner, it) in staged {
        let old = index.get(it.uid).map(Resource::view);
        for (name, task) in old.into_iter().flat_map(|old| planner::doomed(old, &it.staged.spec)) {
            doomed.add(owner, name, task);
        }
    }
    let pruned = pruned.iter().filter_map(|it| index.named(it));
    pruned.filter(|it| pruning(it, false) == Pruning::Destroy).for_each(|it| doomed.add_all_of(it));
    let mut problems = Vec::new();
    for (taker, it) in staged.iter().filter(|_| !doomed.is_empty()) {
        let added: Vec<_> = match index.get(it.uid) {
            Some(old) => planner::newcomers(old.view(), &it.staged.spec).collect(),
            None => it.staged.spec.owned_tasks().collect(),
        };
        for task in added {
            let Some((owner, old)) = doomed.like(task).filter(|(owner, _)| owner != taker) else {
                continue;
            };
            let advice = match staged.contains_key(owner) {
                true => format!(
                    "To keep that, write `removed: {{{old}: orphan}}` there. Otherwise use two applies"
                ),
                false => format!(
                    "To rename {owner}, set `metadata.previousName: {}`. If the two have nothing in common, apply without pruning first",
                    owner.name
                ),
            };
            let message = format!(
                "the new task `{}` might adopt what `{old}` of {owner} has made, which this apply destroys. {advice}",
                task.name
            );
            problems.push(it.origin.problem("spec.tasks", message));
        }
    }
    problems
}

/// Moves resources into a handover. Nothing may be staged for them any more.
pub(super) fn join(reconciler: &mut Reconciler, id: HandoverId, resources: Vec<Uid>) {
    for uid in resources {
        reconciler.with_woken(uid, |resource, _, _| resource.join_handover(id));
        reconciler.update_handovers(uid);
    }
}
