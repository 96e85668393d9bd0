//! The children of one task, and what a person is asked before they go.

use windlass_spec::Disposal;

use crate::{
    fleet::{doomed::Doomed, registry::Registry},
    model::{ChildrenReport, Name, Pruning, Verb},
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

#[derive(Clone, Copy)]
pub(in crate::fleet) struct Children<'a> {
    pub registry: &'a Registry,
    pub parent: &'a Parent,
}

impl<'a> Children<'a> {
    pub fn all(&self) -> impl Iterator<Item = &'a Resource> + use<'a> {
        let Registry { index, families, .. } = self.registry;
        families.children(self.parent.uid, &self.parent.item).filter_map(|uid| index.get(uid))
    }

    /// Whether a person has asked for the parent's deletion, or for that of one above which takes it along.
    pub fn is_deleted_by_hand(&self) -> bool {
        let lineage = self
            .registry
            .index
            .get(self.parent.uid)
            .into_iter()
            .flat_map(|it| self.registry.index.lineage(it));
        lineage
            .take_while(|it| it.deleting().is_some())
            .any(|it| it.parent_link().is_none_or(|link| link.dropped.is_none()))
    }

    /// Whoever deletes the parent, or lists its task under `removed`, has said so already.
    pub fn needs_approval(&self, verb: Verb) -> bool {
        let is_listed =
            self.registry.index.get(self.parent.uid).map(Resource::view).is_some_and(|view| {
                let mut listed =
                    view.spec.resolved.removed.keys().filter_map(|it| view.inventory.get(it));
                listed.any(|it| it.record.key == self.parent.item)
            });
        verb != Verb::Destroy || !is_listed && !self.is_deleted_by_hand()
    }

    /// What a person is asked before a rollback deletes a child that owns something. The files still
    /// declare that child.
    fn rollback_question(&self) -> Option<String> {
        self.registry.index.get(self.parent.uid)?.current().rollback()?;
        let child = self.all().find(|it| {
            it.parent_link().is_some_and(|link| link.dropped.is_some()) && it.may_own()
        })?;
        Some(format!("The rollback would delete {}, which has objects of its own", child.name()))
    }

    /// What a person is asked before an object is destroyed that a new child may have adopted, as it
    /// would after a rename that came with an edit and without `previousName`.
    fn adoption_question(&self) -> Option<String> {
        let dropped = |it: &Resource| it.parent_link()?.dropped;
        let (since, mut doomed) = (self.all().filter_map(dropped).min()?, Doomed::default());
        let destroyed =
            |it: &&Resource| dropped(it).is_some() && pruning(it, false) == Pruning::Destroy;
        self.all().filter(destroyed).for_each(|it| doomed.add_all_of(it));
        let is_new = |it: &&Resource| {
            it.parent_link().is_some_and(|link| link.dropped.is_none() && link.adopted >= since)
        };
        self.all().filter(is_new).find_map(|new| {
            let (owner, task) = new.current().owned_tasks().find_map(|it| doomed.like(it))?;
            Some(format!(
                "Pruning would destroy `{task}` of {owner}, which the new child {} may have adopted. If it has, keep the object with `windlass delete --orphan {} -n {}`",
                new.name(), owner.name, owner.namespace
            ))
        })
    }

    /// Its children, less those that have come since the first of the dropped ones left the files.
    fn count_before_drop(&self) -> usize {
        let links = || self.all().filter_map(Resource::parent_link);
        let since = links().filter_map(|it| it.dropped).min().unwrap_or(u64::MAX);
        links().filter(|it| it.dropped.is_some() || it.adopted < since).count()
    }

    pub fn describe(&self, verb: Verb, mut report: ChildrenReport) -> ChildrenReport {
        for child in self.all() {
            let (name, link) = (child.name(), child.parent_link());
            report.count += 1;
            if verb == Verb::Destroy || link.is_some_and(|it| it.dropped.is_some()) {
                report.dropped.push(name);
            } else if child.deleting().is_some() {
                report.differences.push(format!("{name} is being deleted"));
            } else if link.is_some_and(|it| it.edited) {
                report.differences.push(format!("{name} has been edited"));
            }
        }
        let missing = self
            .registry
            .index
            .get(self.parent.uid)
            .map(|it| &it.view().declaration.missing_children);
        let missing = missing.into_iter().flatten().filter(|(item, _)| *item == self.parent.item);
        report.differences.extend(missing.map(|(_, name)| format!("{name} no longer exists")));
        report.dropped.sort_by(Name::cmp);
        if self.needs_approval(verb) {
            report.question = (self.adoption_question())
                .or_else(|| pruning_question(report.dropped.len(), self.count_before_drop()))
                .or_else(|| self.rollback_question());
        }
        report
    }
}
