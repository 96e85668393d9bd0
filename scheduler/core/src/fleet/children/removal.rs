//! Deleting a parent's children.

use std::collections::BTreeSet;

use windlass_spec::Disposal;

use crate::{
    fleet::Fleet,
    model::{AuditEvent, Pruning, Readiness, Uid, Verb},
    preview::Parent,
    resource::Resource,
};

/// What a child's deletion does. Pruning destroys only where the child says so, as `--prune` does.
/// With a parent that a person deletes, a child goes as if it were deleted by name.
pub(in crate::fleet) fn pruning(child: &Resource, with_parent: bool) -> Pruning {
    match child.lifecycle().on_delete {
        Some(Disposal::Destroy) => Pruning::Destroy,
        None if with_parent => Pruning::Destroy,
        None | Some(Disposal::Orphan) => Pruning::Orphan,
    }
}

/// What a person is asked, if over a third of the children would go and that is more than a few.
pub(in crate::fleet) fn pruning_question(dropped: usize, count: usize) -> Option<String> {
    const UNASKED: usize = 3;
    (dropped > UNASKED && dropped * 3 > count)
        .then(|| format!("Pruning would delete {dropped} of {count} children"))
}

impl Fleet {
    /// Whether a person has asked for its deletion, or for that of a parent which takes it along.
    fn is_deleted_by_hand(&self, uid: Uid) -> bool {
        let lineage = self.by_uid(uid).into_iter().flat_map(|it| self.lineage(it));
        lineage
            .take_while(|it| it.deleting().is_some())
            .any(|it| it.parent_link().is_none_or(|link| link.dropped.is_none()))
    }

    /// Whoever deletes the parent, or lists its task under `removed`, has said so already.
    pub(in crate::fleet) fn needs_approval(&self, parent: &Parent, verb: Verb) -> bool {
        let is_listed = self.by_uid(parent.uid).map(Resource::view).is_some_and(|view| {
            let mut listed =
                view.spec.resolved.removed.keys().filter_map(|it| view.inventory.get(it));
            listed.any(|it| it.record.key == parent.item)
        });
        verb != Verb::Destroy || !is_listed && !self.is_deleted_by_hand(parent.uid)
    }

    /// What a person is asked before a rollback deletes a child that owns something. The files still
    /// declare that child.
    pub(super) fn rollback_question(&self, parent: &Parent) -> Option<String> {
        self.by_uid(parent.uid)?.current().rollback()?;
        let child = self.children_of(parent).find(|it| {
            it.parent_link().is_some_and(|link| link.dropped.is_some()) && it.may_own()
        })?;
        Some(format!("The rollback would delete {}, which has objects of its own", child.name()))
    }

    /// Its children, less those that have come since the first of the dropped ones left the files.
    pub(super) fn count_before_drop(&self, parent: &Parent) -> usize {
        let links = || self.children_of(parent).filter_map(Resource::parent_link);
        let since = links().filter_map(|it| it.dropped).min().unwrap_or(u64::MAX);
        links().filter(|it| it.dropped.is_some() || it.adopted < since).count()
    }

    /// Begins the deletions that have not begun, and says why any of them will not end by itself.
    pub(super) fn remove_children(&mut self, parent: &Parent, verb: Verb) -> Vec<String> {
        let is_doomed = |it: &&Resource| {
            verb == Verb::Destroy || it.parent_link().is_some_and(|link| link.dropped.is_some())
        };
        let doomed = self.children_of(parent).filter(is_doomed).map(Resource::uid).collect();
        let doomed = self.dependants_first(doomed);
        let with_parent = self.is_deleted_by_hand(parent.uid);
        let (requester, mut failures) = (&parent.requester.name, Vec::new());
        for uid in &doomed {
            self.drop_child(*uid, self.counters.revision);
            let Some(child) = self.index.get(*uid).filter(|it| it.deleting().is_none()) else {
                continue;
            };
            let (name, orphan) = (child.name(), pruning(child, with_parent) == Pruning::Orphan);
            if self.authorize_change(&name, &parent.requester).is_err() {
                // Its `namespaces` have been narrowed since.
                self.link(*uid, None);
                continue;
            }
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
            let ready = child.status().ready();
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
