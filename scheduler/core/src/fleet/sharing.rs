//! Keeps a task from destroying an object that another task has too.
//!
//! Where tasks report an identity, as for a Terraform state, that is known and nothing overrides it.
//! Elsewhere an adoption is grounds for doubt, and a person decides.

use std::collections::{BTreeMap, BTreeSet};

use super::registry::Registry;
use crate::{
    inventory::Item,
    model::{ObjectIdentity, TaskId, Uid, Verb},
    planner::{self, ResourceView},
    resource::Resource,
};

/// Opens the failure that asks a person. An item with that fault has been asked about.
const IN_DOUBT: &str = "nothing was destroyed yet";

/// The inventory items that have had an object of each origin. An entry goes only with its resource, so
/// the inventories decide what still holds.
#[derive(Default)]
pub(super) struct Origins {
    /// Each item by its resource and its `order`.
    items: BTreeMap<String, BTreeSet<(Uid, u32)>>,
    by_resource: BTreeMap<Uid, BTreeSet<(String, u32)>>,
}

impl Origins {
    pub fn add(&mut self, uid: Uid, order: u32, origin: String) {
        if !origin.is_empty() {
            self.items.entry(origin.clone()).or_default().insert((uid, order));
            self.by_resource.entry(uid).or_default().insert((origin, order));
        }
    }

    pub fn remove(&mut self, uid: Uid) {
        for (origin, order) in self.by_resource.remove(&uid).into_iter().flatten() {
            let items = self.items.entry(origin.clone()).or_default();
            items.remove(&(uid, order));
            if items.is_empty() {
                self.items.remove(&origin);
            }
        }
    }
}

/// A task instance that destroys its object.
pub(super) struct Destruction<'a> {
    registry: &'a Registry,
    resource: &'a Resource,
    task: &'a str,
    item: &'a Item,
}

impl<'a> Destruction<'a> {
    pub fn of(registry: &'a Registry, id: TaskId) -> Option<Self> {
        let resource = registry.index.get(id.resource)?;
        let instance = resource.run(id.run)?.header.instances.get(id.index.position())?;
        let task = Some(&instance.name).filter(|_| instance.verb == Verb::Destroy)?;
        Some(Self { registry, resource, task, item: resource.view().inventory.get(task)? })
    }

    /// Why its attempt may not go on, now that it has `found` this object or else the one that it had.
    pub fn refusal(&self, found: Option<&ObjectIdentity>) -> Option<String> {
        let Self { registry, resource, item, .. } = self;
        let identity = found.or(item.record.identity.as_deref())?;
        let items = registry.origins.items.get(&identity.origin)?.iter();
        let mut others = items.filter(|it| **it != (resource.uid(), item.record.order));
        let other = others.find_map(|(uid, order)| {
            let other = registry.index.get(*uid)?;
            // No one knows what a resource declares that is set aside.
            if registry.is_set_aside(*uid) {
                return Some(self.describe(other, "a task"));
            }
            let (task, item) =
                other.view().inventory.iter().find(|it| it.1.record.order == *order)?;
            let is_same = item.record.identity.as_ref()?.overlaps(identity);
            (is_same && !self.goes_too(other, task))
                .then(|| self.describe(other, &format!("`{task}`")))
        })?;
        Some(format!(
            "nothing was destroyed, because {other} has the same object. {}. To destroy it, remove \
             the other task too",
            self.way_to_keep()
        ))
    }

    /// Why a person must confirm it, if it is a removal. Whoever deletes a resource has named it.
    pub fn doubt(&self) -> Option<String> {
        let Self { registry, resource, item, .. } = self;
        let is_asked = item.record.fault.as_ref().is_some_and(|it| it.message.contains(IN_DOUBT));
        let is_blind =
            planner::is_destroyed_whole(&item.task) && !item.task.kind.facts().marks_owner;
        if is_asked || !is_blind || resource.deleting().is_some() {
            return None;
        }
        let is_alike = |(_, it): &(&String, &Item)| it.task.kind == item.task.kind;
        let own =
            planner::adopted(resource.view()).find(is_alike).map(|(task, _)| (*resource, task));
        let mut others = registry.handovers.adopters(resource.uid());
        let adopter = own.or_else(|| {
            others.find_map(|uid| {
                let other = registry.index.get(uid)?;
                Some((other, planner::adopted_lately(other.view()).find(is_alike)?.0))
            })
        });
        let why = match adopter {
            Some((other, task)) => {
                let other = self.describe(other, &format!("`{task}`"));
                format!("{other} has adopted an object, which may be this one")
            }
            None if item.record.adopted.and(item.spec.rollback()).is_some() => {
                "the object was there already when a rollback brought its task back".into()
            }
            None => return None,
        };
        Some(format!("{IN_DOUBT}, because {why}. {}. To destroy it, retry", self.way_to_keep()))
    }

    /// Another resource may be held back, or have a `cleanup` that needs the object, until it has
    /// itself begun to destroy that.
    fn goes_too(&self, other: &Resource, task: &str) -> bool {
        let ResourceView { spec, history, .. } = other.view();
        let mut begun = history.latest().into_iter().flat_map(|run| run.tasks());
        (other.deleting().is_some() || spec.resolved.removed.contains_key(task))
            && (other.uid() == self.resource.uid()
                || begun.any(|(instance, row)| {
                    (instance.verb, &*instance.name) == (Verb::Destroy, task)
                        && row.is_some_and(|it| !it.attempts.is_empty())
                }))
    }

    /// The reader may have no right to see another namespace.
    fn describe(&self, other: &Resource, task: &str) -> String {
        match other.metadata().namespace == self.resource.metadata().namespace {
            true => format!("{task} of {}", other.name()),
            false => "a task in another namespace".into(),
        }
    }

    fn way_to_keep(&self) -> String {
        let Self { resource, task, .. } = self;
        let how = match resource.deleting() {
            Some(_) => "`windlass delete --orphan`".into(),
            None => format!("`removed: {{{task}: orphan}}`"),
        };
        format!("To keep the object, give {} {how}", resource.name())
    }
}
