//! Tying together the resources between which an apply may move objects.

use std::collections::{BTreeMap, BTreeSet};

use windlass_spec::{Problem, Task};

use super::StagedResource;
use crate::{
    fleet::Fleet,
    model::{HandoverId, Name, Uid},
    planner,
    resource::Resource,
};

impl Fleet {
    /// Puts the resources that get a new spec, and that own something or will, into one handover. If
    /// one of them is in a handover that is still open, as when its failure is fixed, all join that,
    /// and several such become one: it gives the members of the others, which are to join it.
    pub(super) fn tie_together(
        &mut self,
        staged: &mut BTreeMap<Name, StagedResource>,
    ) -> Option<(HandoverId, Vec<Uid>)> {
        let (mut members, mut open, mut may_give) = (Vec::new(), BTreeSet::new(), false);
        for StagedResource { uid, staged, .. } in staged.values_mut() {
            let old = self.index.get(*uid);
            if old.map(Resource::generation) == Some(staged.spec.generation) {
                continue;
            }
            let owns = old.is_some_and(Resource::may_own);
            staged.set_handover(None);
            if owns || staged.spec.owned_tasks().next().is_some() {
                open.extend(old.and_then(|it| self.handovers.open(it.uid())));
                may_give |= owns;
                members.push(staged);
            }
        }
        let mut id = open.pop_first();
        if id.is_none() && may_give && members.len() > 1 {
            // Two applies of one batch must not get the same.
            self.counters.revision += 1;
            id = Some(HandoverId(self.counters.revision));
        }
        members.into_iter().for_each(|staged| staged.set_handover(id));
        let absorbed: Vec<_> = open.iter().flat_map(|id| self.handovers.members(*id)).collect();
        id.map(|id| (id, absorbed))
    }

    /// Refuses to destroy a task's object while another resource gets a task of the same kind, and of
    /// the same name or spec. That one might adopt the object first.
    pub(super) fn check_moves(&self, staged: &BTreeMap<Name, StagedResource>) -> Vec<Problem> {
        let marks = |name: &str, task: &Task| {
            [name.to_owned(), task.spec.to_string()].map(|mark| (task.kind, mark))
        };
        let mut doomed = BTreeMap::new();
        for (owner, it) in staged {
            let old = self.index.get(it.uid).map(Resource::view);
            for (name, task) in
                old.into_iter().flat_map(|old| planner::doomed(old, &it.staged.spec))
            {
                doomed.extend(marks(name, task).map(|mark| (mark, (owner, name))));
            }
        }
        let mut problems = Vec::new();
        for (taker, it) in staged.iter().filter(|_| !doomed.is_empty()) {
            let added: Vec<_> = match self.index.get(it.uid) {
                Some(old) => planner::newcomers(old.view(), &it.staged.spec).collect(),
                None => it.staged.spec.owned_tasks().collect(),
            };
            for task in added {
                let found =
                    marks(&task.name, task).iter().find_map(|mark| doomed.get(mark).copied());
                if let Some((owner, old)) = found.filter(|(owner, _)| *owner != taker) {
                    let message = format!(
                        "the new task `{}` might adopt what `{old}` of {owner} has made, which this \
                         apply destroys. To keep that, write `removed: {{{old}: orphan}}` there. \
                         Otherwise use two applies",
                        task.name
                    );
                    problems.push(it.origin.problem("spec.tasks", message));
                }
            }
        }
        problems
    }

    /// Moves resources into a handover. Nothing may be staged for them any more.
    pub(super) fn join_handover(&mut self, id: HandoverId, resources: Vec<Uid>) {
        for uid in resources {
            self.with_resource(uid, |resource, _, _| resource.join_handover(id));
            if let Some(resource) = self.index.get(uid) {
                self.handovers.update(resource, &mut self.pending);
                self.pending.insert(uid);
            }
        }
    }
}
