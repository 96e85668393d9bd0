//! Deleting a parent's children.

use std::collections::BTreeSet;

use windlass_spec::Disposal;

use crate::{
    fleet::Fleet,
    model::{AuditEvent, ConditionType, Pruning, Readiness, Uid, Verb},
    preview::Parent,
    resource::Resource,
};

/// What a child's deletion does. Pruning destroys only where the child says so, as `--prune` does.
/// With its parent, a child goes as if it were deleted by name.
pub(in crate::fleet) fn pruning(child: &Resource, with_parent: bool) -> Pruning {
    match child.lifecycle().on_delete {
        Some(Disposal::Destroy) => Pruning::Destroy,
        None if with_parent => Pruning::Destroy,
        None | Some(Disposal::Orphan) => Pruning::Orphan,
    }
}

impl Fleet {
    /// Begins the deletions that have not begun, and says why any of them will not end by itself.
    pub(super) fn remove_children(&mut self, parent: &Parent, verb: Verb) -> Vec<String> {
        let is_doomed = |it: &&Resource| {
            verb == Verb::Destroy || it.parent_link().is_some_and(|link| link.dropped.is_some())
        };
        let doomed = self.children_of(parent).filter(is_doomed).map(Resource::uid).collect();
        let doomed = self.dependants_first(doomed);
        let with_parent = self.by_uid(parent.uid).is_some_and(|it| it.deleting().is_some());
        let (requester, mut failures) = (&parent.requester.name, Vec::new());
        for uid in &doomed {
            self.drop_child(*uid, self.counters.revision);
            let Some(child) = self.index.get(*uid).filter(|it| it.deleting().is_none()) else {
                continue;
            };
            let (name, orphan) = (child.name(), pruning(child, with_parent) == Pruning::Orphan);
            match self.begin_deletion(&name, None, orphan, requester) {
                Err(refusal) => failures.push(refusal.to_string()),
                Ok(()) => {
                    let detail = if orphan { "orphan" } else { "" };
                    let event = AuditEvent::new("delete", "Resource", &name, detail.into());
                    self.audit(self.dispatcher.calendar(), requester, event);
                }
            }
        }
        self.settle();
        let left = doomed.iter().filter_map(|uid| self.index.get(*uid));
        for child in
            left.filter(|it| it.deleting().is_some() && it.status().readiness == Readiness::Stuck)
        {
            let ready = child.status().conditions.iter().find(|it| it.kind == ConditionType::Ready);
            let reason = ready.map_or("", |it| &it.reason);
            failures.push(format!(
                "the deletion of {} has failed or is blocked ({reason})",
                child.name()
            ));
        }
        failures
    }

    fn dependants_first(&self, mut left: BTreeSet<Uid>) -> Vec<Uid> {
        let (mut order, mut stack) = (Vec::new(), Vec::new());
        while let Some((uid, is_searched)) = stack.pop().or_else(|| Some((*left.first()?, false))) {
            if is_searched {
                order.push(uid);
            } else if left.remove(&uid) {
                stack.push((uid, true));
                let name = self.index.get(uid).map(Resource::name);
                let dependants = name.iter().flat_map(|it| self.index.links().dependants(it));
                stack.extend(dependants.map(|it| (it, false)));
            }
        }
        order
    }
}
