//! Tasks that have reported the same object, such as one Terraform state.

use std::collections::{BTreeMap, BTreeSet};

use super::index::Index;
use crate::{model::Uid, planner::Keeper, resource::Resource};

/// It forgets a report only with its resource, so the inventories decide what still holds.
#[derive(Default)]
pub(super) struct Sharing {
    /// The resources and tasks that have reported each identity.
    reporters: BTreeMap<String, BTreeSet<(Uid, String)>>,
    reported: BTreeMap<Uid, BTreeSet<String>>,
    /// The resources with an identity that two tasks have reported. Only these are examined.
    suspects: BTreeSet<Uid>,
    /// Who waits for each resource to let go of an object.
    waiting: BTreeMap<Uid, BTreeSet<Uid>>,
}

impl Sharing {
    /// Takes the identity that a task has now, and adds those whom that concerns to `woken`.
    pub fn note(&mut self, uid: Uid, task: String, identity: String, woken: &mut BTreeSet<Uid>) {
        self.reported.entry(uid).or_default().insert(identity.clone());
        let reporters = self.reporters.entry(identity).or_default();
        reporters.insert((uid, task));
        if reporters.len() > 1 {
            // With more than two, the others are suspects already.
            self.suspects.extend(reporters.iter().take(2).map(|(uid, _)| *uid).chain([uid]));
        }
        self.wake_waiting(uid, woken);
    }

    /// Follows a change by which a resource may have let go of an object.
    pub fn wake_waiting(&mut self, uid: Uid, woken: &mut BTreeSet<Uid>) {
        woken.extend(self.waiting.remove(&uid).into_iter().flatten());
    }

    pub fn leave(&mut self, uid: Uid, woken: &mut BTreeSet<Uid>) {
        self.wake_waiting(uid, woken);
        self.suspects.remove(&uid);
        for identity in self.reported.remove(&uid).into_iter().flatten() {
            let reporters = self.reporters.entry(identity.clone()).or_default();
            let own = (uid, String::new())..;
            let own = reporters.range(own).take_while(|(it, _)| *it == uid).cloned();
            Vec::from_iter(own).iter().for_each(|it| _ = reporters.remove(it));
            if reporters.is_empty() {
                self.reporters.remove(&identity);
            }
        }
    }

    /// For each object that a resource no longer declares, a task that still does. The resource is
    /// woken when that may have changed.
    pub fn keepers(&mut self, index: &Index, resource: &Resource) -> BTreeMap<String, Keeper> {
        let mut keepers = BTreeMap::new();
        if !self.suspects.contains(&resource.uid()) {
            return keepers;
        }
        let objects = resource.view().inventory.identities();
        for (task, identity) in objects.filter(|(task, _)| !declares(resource, task)) {
            let reporters = self.reporters.get(identity).into_iter().flatten();
            let found = reporters.rev().filter_map(|(uid, _)| index.get(*uid)).find_map(|other| {
                let mut objects = other.view().inventory.identities();
                let (task, _) =
                    objects.find(|(task, it)| *it == identity && declares(other, task))?;
                Some((other, task.clone()))
            });
            if let Some((other, theirs)) = found {
                self.waiting.entry(other.uid()).or_default().insert(resource.uid());
                keepers.insert(task.clone(), Keeper { resource: other.name(), task: theirs });
            }
        }
        keepers
    }
}

/// A spec can drop such a task only through `removed`. Otherwise it keeps it, if under a new name.
fn declares(resource: &Resource, task: &str) -> bool {
    resource.deleting().is_none() && !resource.current().resolved.removed.contains_key(task)
}
