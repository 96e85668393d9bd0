//! The children of one task, and what a person is asked before they go.

use crate::{
    fleet::{
        Outline,
        doomed::{Doomed, Owner},
        index::list_of,
        registry::Registry,
    },
    model::{ChildrenReport, Name, Verb},
    preview::Parent,
    resource::Resource,
};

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

    /// What a person is asked before an object is destroyed that another child may have adopted, as it
    /// would after a rename that came with an edit and without `previousName`.
    fn adoption_question(&self, verb: Verb) -> Option<String> {
        let (Registry { index, families, .. }, mut doomed) = (self.registry, Doomed::default());
        let is_dropped =
            |it: &Resource| it.parent_link().is_some_and(|link| link.dropped.is_some());
        let going = self
            .all()
            .filter(|it| it.deleting().is_none() && (verb == Verb::Destroy || is_dropped(it)));
        going.for_each(|it| doomed.add_pruned(self.registry, it, false));
        if doomed.is_empty() {
            return None;
        }
        let own = index.get(self.parent.uid).into_iter();
        let since = self.all().chain(own).filter_map(|it| it.parent_link()?.dropped).min()?;
        let others = families.all_children().filter_map(|uid| index.resources.outline(uid));
        let others =
            others.filter(|it| self.parent.requester.namespaces.covers(&it.metadata().namespace));
        let staying = others
            .map(Outline::resource)
            .filter(|it| !index.lineage(it).any(|it| is_dropped(it) || it.deleting().is_some()));
        let pairs = staying
            .filter(|it| verb != Verb::Destroy || it.parent() != Some(self.parent.uid))
            .filter_map(|other| {
                let is_changed = other.parent_link().is_some_and(|it| it.changed >= since);
                // A task whose object has a state says itself whether it has adopted that.
                let is_in_doubt = |name| {
                    is_changed
                        && other.view().inventory.get(name).is_none_or(|it| it.state().is_none())
                };
                let alike = other
                    .current()
                    .owned_tasks()
                    .filter(|it| is_in_doubt(&it.name))
                    .filter_map(|it| doomed.like(it));
                let Owner { resource: owner, task, .. } =
                    alike.chain(doomed.shared_with(other)).next()?;
                Some(format!("`{task}` of {owner}, which {} may have too", other.name()))
            });
        Some(format!(
            "Pruning would destroy {}. To keep such an object, first give its old owner `windlass delete --orphan`",
            list_of(pairs)?
        ))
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
            let questions =
                pruning_question(report.dropped.len(), self.count_before_drop()).into_iter();
            let questions =
                questions.chain(self.rollback_question()).chain(self.adoption_question(verb));
            report.question = questions.reduce(|all, next| format!("{all}. {next}"));
        }
        report
    }
}
