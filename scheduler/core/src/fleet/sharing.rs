//! Keeps a task from destroying an object that another task has too.
//!
//! Where tasks report an identity, as for a Terraform state, that is known and nothing overrides it.
//! Elsewhere an adoption is grounds for doubt, and a person decides.

use std::collections::{BTreeMap, BTreeSet};

use super::registry::Registry;
use crate::{
    inventory::{Confirmation, Item},
    model::{IdentityKey, ObjectIdentity, TaskId, Uid, Verb},
    planner,
    resource::Resource,
};

/// The inventory items by the identities of their objects. An item that is gone stays here as long as its
/// resource does.
#[derive(Default)]
pub(super) struct Identities {
    items: BTreeMap<IdentityKey, BTreeSet<ItemId>>,
    by_item: BTreeMap<ItemId, Vec<IdentityKey>>,
}

/// A resource, and the `order` of an item.
type ItemId = (Uid, u32);

impl Identities {
    pub fn set(&mut self, uid: Uid, order: u32, keys: Vec<IdentityKey>) {
        self.forget((uid, order));
        for key in &keys {
            self.items.entry(key.clone()).or_default().insert((uid, order));
        }
        self.by_item.insert((uid, order), keys);
    }

    pub fn remove(&mut self, uid: Uid) {
        while let Some((&item, _)) = self.by_item.range((uid, 0)..=(uid, u32::MAX)).next() {
            self.forget(item);
        }
    }

    fn forget(&mut self, item: ItemId) {
        for key in self.by_item.remove(&item).into_iter().flatten() {
            let items = self.items.entry(key.clone()).or_default();
            items.remove(&item);
            if items.is_empty() {
                self.items.remove(&key);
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

    /// Why an attempt may not begin, now that it has `found` this object or else the one that it had.
    pub fn refusal(&self, found: Option<&ObjectIdentity>) -> Option<String> {
        let Self { registry, resource, item, .. } = self;
        let identity = found.or(item.record.identity.as_deref())?;
        let items =
            identity.sought_keys().filter_map(|it| registry.identities.items.get(&it)).flatten();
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
            // Another resource that is being deleted may have an approval or a `cleanup` to pass.
            let is_destroyed_too = *uid == resource.uid()
                && (other.deleting().is_some()
                    || other.current().resolved.removed.contains_key(task));
            (is_same && !is_destroyed_too).then(|| self.describe(other, &format!("`{task}`")))
        })?;
        Some(format!(
            "nothing was destroyed, because {other} has the same object. {}. To destroy it, orphan \
             the other task, and retry",
            self.way_to_keep()
        ))
    }

    /// Why a person must confirm it first.
    pub fn doubt(&self) -> Option<String> {
        let Self { registry, resource, item, .. } = self;
        let checks_owner =
            !planner::is_destroyed_whole(&item.task) || item.task.kind.facts().marks_owner;
        let is_confirmed = match item.record.removal {
            // Whoever deletes a resource has named it.
            Confirmation::NotAsked => resource.deleting().is_some(),
            Confirmation::Asked => false,
            Confirmation::Given => true,
        };
        if checks_owner || is_confirmed {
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
            None if item.record.removal == Confirmation::Asked => {
                "another task may have adopted the object".into()
            }
            None if item.record.adopted.and(item.spec.rollback()).is_some() => {
                "the object was there already when a rollback brought its task back".into()
            }
            None => return None,
        };
        Some(format!(
            "nothing was destroyed yet, because {why}. {}. To destroy it, retry",
            self.way_to_keep()
        ))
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
