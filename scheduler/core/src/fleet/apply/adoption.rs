//! An apply may not destroy an object that another of its resources might adopt first, or has adopted.

use std::collections::BTreeMap;

use windlass_spec::Problem;

use super::StagedResource;
use crate::{
    fleet::{
        doomed::{Doomed, Owner},
        registry::Registry,
    },
    model::Name,
    planner,
};

/// `pruned` are the resources that the client will prune afterwards.
pub(super) fn check(
    registry: &Registry,
    staged: &BTreeMap<Name, StagedResource>,
    pruned: &[Name],
) -> Vec<Problem> {
    let (index, mut of_pruned) = (&registry.index, Doomed::default());
    for resource in pruned.iter().filter_map(|it| index.named(it)) {
        of_pruned.add_pruned(registry, resource, true);
    }
    let mut doomed = of_pruned.clone();
    for (it, old) in staged.values().filter_map(|it| Some((it, index.get(it.uid)?))) {
        planner::doomed(old.view(), &it.staged.spec)
            .for_each(|(name, task)| doomed.add(old, name, task));
    }
    let mut problems = Vec::new();
    for (taker, it) in staged.iter().filter(|_| !doomed.is_empty()) {
        let stored = index.get(it.uid);
        let added: Vec<_> = match stored {
            Some(old) => planner::newcomers(old.view(), &it.staged.spec).collect(),
            None => it.staged.spec.owned_tasks().collect(),
        };
        let is_other = |owner: &&Owner| stored.is_none_or(|it| it.name() != owner.resource);
        for task in added {
            let Some(Owner { resource: owner, task: old, .. }) = doomed.like(task).filter(is_other)
            else {
                continue;
            };
            let may_be_renamed =
                stored.is_none() && owner.namespace == taker.namespace && pruned.contains(owner);
            let advice = match (staged.contains_key(owner), may_be_renamed) {
                (true, _) => format!(
                    "To keep that, write `removed: {{{old}: orphan}}` there. Otherwise use two applies"
                ),
                (false, true) => format!(
                    "To rename {owner}, set `metadata.previousName: {}`. To destroy it, delete it first",
                    owner.name
                ),
                (false, false) => {
                    format!("Delete {owner} first, with `--orphan` to keep its objects")
                }
            };
            let message = format!(
                "the new task `{}` might adopt what `{old}` of {owner} has made, which this apply destroys. {advice}",
                task.name
            );
            problems.push(it.origin.problem("spec.tasks", message));
        }
        if let Some(Owner { resource: owner, task: old, .. }) =
            stored.and_then(|it| of_pruned.shared_with(it))
        {
            let message = format!(
                "{taker} seems to have the same object as `{old}` of {owner}, which pruning would destroy. \
                 Delete {owner} first, with `--orphan` to keep its objects"
            );
            problems.push(it.origin.problem("spec.tasks", message));
        }
    }
    problems
}
