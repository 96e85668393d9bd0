//! Keeps a task from destroying an object that another task has too.
//!
//! Where tasks report an identity, as for a Terraform state, that is known and nothing overrides it.
//! Elsewhere an adoption is grounds for doubt, and a person decides.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound::{Excluded, Unbounded},
};

use super::registry::Registry;
use crate::{
    inventory::{Confirmation, Item},
    model::{IdentityKey, ObjectIdentity, TaskId, Uid, Verb},
    planner::{self, likeness},
    resource::Resource,
};

/// The inventory items by the identities of their objects, or by their likeness.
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
        if keys.is_empty() {
            return;
        }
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
    /// Its attempt has stored a checkpoint.
    pub has_begun: bool,
}

impl<'a> Destruction<'a> {
    pub fn of(registry: &'a Registry, id: TaskId) -> Option<Self> {
        let resource = registry.index.get(id.resource)?;
        let run = resource.view().history.active().filter(|it| it.number() == id.run)?;
        let instance = run.header().instances.get(id.index.position())?;
        let task = Some(&instance.name).filter(|_| instance.verb == Verb::Destroy)?;
        let item = resource.view().inventory.get(task)?;
        Some(Self { registry, resource, task, item, has_begun: run.has_checkpoint(id.index) })
    }

    /// Why an attempt may not begin, now that it has `found` this object or else the one that it had.
    pub fn refusal(&self, found: Option<&ObjectIdentity>) -> Option<String> {
        let identity = found.or(self.item.record.identity.as_deref())?;
        let is_same =
            |it: &Item| it.record.identity.as_ref().is_some_and(|it| it.overlaps(identity));
        let other = self.other_holder(identity.sought_keys(), is_same)?;
        Some(format!(
            "nothing was destroyed, because {other} has the same object. {}. To destroy it, orphan \
             the other task, and retry",
            self.way_to_keep()
        ))
    }

    /// Why a person must confirm it first.
    pub fn doubt(&self) -> Option<String> {
        let Self { resource, item, .. } = self;
        let removal = item.record.removal;
        if !likeness::destroys_blindly(&item.task) || removal == Confirmation::Given {
            return None;
        }
        // A deletion is explicit, so only a likeness holds it back.
        let is_named = removal == Confirmation::NotAsked && resource.deleting().is_some();
        let adopter = if is_named { None } else { self.nearby_adopter() };
        let why = adopter.map(|it| format!("{it} has adopted an object, which may be this one"));
        let why = why.or_else(|| {
            let other =
                self.other_holder(likeness::sought_keys(resource.view(), item), |_| true)?;
            Some(format!("{other} seems to have the same object"))
        });
        let why = match why {
            Some(why) => why,
            None if is_named => return None,
            None if removal == Confirmation::Asked => {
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

    /// Describes another task whose item is found under one of `keys`, and `is_same`.
    fn other_holder(
        &self,
        keys: impl IntoIterator<Item = IdentityKey>,
        is_same: impl Fn(&Item) -> bool,
    ) -> Option<String> {
        let Self { registry, resource, item, .. } = self;
        let own = resource.uid();
        // A deletion destroys the resource's other objects too. Another resource that is being deleted
        // still counts, as it may have an approval or a `cleanup` to pass.
        let (first, last) = match resource.deleting() {
            Some(_) => (0, u32::MAX),
            None => (item.record.order, item.record.order),
        };
        let found = keys.into_iter().filter_map(|it| registry.identities.items.get(&it));
        let mut others = found.flat_map(|items| {
            items.range(..(own, first)).chain(items.range((Excluded((own, last)), Unbounded)))
        });
        others.find_map(|(uid, order)| {
            let other = registry.index.get(*uid)?;
            // No one knows what a resource declares that is set aside.
            if registry.is_set_aside(*uid) {
                return Some(self.describe(other, "a task"));
            }
            let (task, item) =
                other.view().inventory.iter().find(|it| it.1.record.order == *order)?;
            let is_destroyed_too =
                *uid == own && other.current().resolved.removed.contains_key(task);
            (is_same(item) && !is_destroyed_too).then(|| self.describe(other, &format!("`{task}`")))
        })
    }

    /// Describes a task of its resource or of its apply that has adopted an object of its kind.
    fn nearby_adopter(&self) -> Option<String> {
        let Self { registry, resource, item, .. } = self;
        let is_of_kind = |(_, it): &(&String, &Item)| it.task.kind == item.task.kind;
        let own =
            planner::adopted(resource.view()).find(is_of_kind).map(|(task, _)| (*resource, task));
        let mut others = registry.handovers.adopters(resource.uid());
        let (other, task) = own.or_else(|| {
            others.find_map(|uid| {
                let other = registry.index.get(uid)?;
                Some((other, planner::adopted_lately(other.view()).find(is_of_kind)?.0))
            })
        })?;
        Some(self.describe(other, &format!("`{task}`")))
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
