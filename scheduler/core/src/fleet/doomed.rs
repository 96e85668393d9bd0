//! Objects that are about to be destroyed, and the new tasks that might adopt them first.
//!
//! Only Kubernetes objects tell who holds them. Any other object is destroyed whoever else declares it.

use std::collections::BTreeMap;

use windlass_spec::{Kind, Task};

use crate::{model::Name, planner, resource::Resource};

/// By kind, and by both the name and the spec of their tasks.
#[derive(Default)]
pub(super) struct Doomed<'a>(BTreeMap<(Kind, String), (Name, &'a str)>);

impl<'a> Doomed<'a> {
    pub fn add(&mut self, owner: &Name, name: &'a str, task: &Task) {
        self.0.extend(marks(name, task).map(|mark| (mark, (owner.clone(), name))));
    }

    /// Adds all that the deletion of a resource destroys.
    pub fn add_all_of(&mut self, resource: &'a Resource) {
        let (owner, items) = (resource.name(), resource.view().inventory.iter());
        for (name, item) in items.filter(|(_, it)| planner::is_destroyed_whole(&it.task)) {
            self.add(&owner, name, &item.task);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The resource and the task whose object `new` might adopt.
    pub fn like(&self, new: &Task) -> Option<&(Name, &'a str)> {
        marks(&new.name, new).iter().find_map(|mark| self.0.get(mark))
    }
}

fn marks(name: &str, task: &Task) -> [(Kind, String); 2] {
    [name.to_owned(), task.spec.to_string()].map(|mark| (task.kind, mark))
}
