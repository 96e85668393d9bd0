//! Objects that are about to be destroyed, and the tasks that might have them too.
//!
//! Kubernetes objects and Helm releases tell who holds them. Others are destroyed whoever else declares
//! them, so this goes by how alike two tasks are, and by which of them has adopted its object.

use std::{cmp::Reverse, collections::BTreeMap};

use serde_json::json;
use windlass_spec::{Disposal, Kind, Task};

use super::registry::Registry;
use crate::{
    inventory::Item,
    model::{Digest, Name, Pruning, Time},
    planner::likeness,
    resource::Resource,
};

/// What a child's deletion does. Pruning destroys only where the child says so, as `--prune` does.
/// With a parent that a person deletes, a child goes as if it were deleted by name.
pub(super) fn pruning(child: &Resource, with_parent: bool) -> Pruning {
    match child.lifecycle().on_delete {
        Some(Disposal::Destroy) => Pruning::Destroy,
        None if with_parent => Pruning::Destroy,
        None | Some(Disposal::Orphan) => Pruning::Orphan,
    }
}

/// The task whose object is doomed.
#[derive(Clone)]
pub(super) struct Owner<'a> {
    pub resource: Name,
    pub task: &'a str,
    /// The object is no older than this.
    created: Time,
    adopted: Option<Time>,
}

#[derive(Clone, Default)]
pub(super) struct Doomed<'a>(BTreeMap<(Kind, Mark), Owner<'a>>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    /// Every object of the kind has this one.
    Any,
    Name(String),
    Spec(Digest),
    Outputs(Digest),
}

impl<'a> Doomed<'a> {
    pub fn add(&mut self, resource: &Resource, name: &'a str, task: &Task) {
        let item = resource.view().inventory.get(name);
        let adopted = item.and_then(|it| it.record.adopted);
        let owner =
            Owner { resource: resource.name(), task: name, created: resource.created(), adopted };
        let others = [(task.kind, Mark::Any)].into_iter().chain(item.and_then(outputs_mark));
        for mark in marks(name, task).into_iter().chain(others) {
            // Of several, the one that is most likely to be shared.
            let rank = |it: &Owner| (it.adopted, Reverse(it.created));
            if self.0.get(&mark).is_none_or(|it| rank(it) < rank(&owner)) {
                self.0.insert(mark, owner.clone());
            }
        }
    }

    /// Adds all that pruning a resource destroys, with its children. `by_hand` is whether that counts as
    /// a person's deletion.
    pub fn add_pruned(&mut self, registry: &'a Registry, resource: &'a Resource, by_hand: bool) {
        let mut pending = vec![(resource, false)];
        while let Some((resource, with_parent)) = pending.pop() {
            if pruning(resource, with_parent) == Pruning::Orphan {
                continue;
            }
            let (uid, view, families) = (resource.uid(), resource.view(), &registry.families);
            let coming = view.history.active().into_iter().flat_map(|run| run.spec().owned_tasks());
            let made = view.inventory.iter().map(|(name, item)| (name, &item.task));
            for (name, task) in made.chain(coming.map(|it| (&it.name, it))) {
                if likeness::destroys_blindly(task) {
                    self.add(resource, name, task);
                }
            }
            let children = families.items(uid).flat_map(|item| families.children(uid, item));
            pending.extend(children.filter_map(|uid| Some((registry.index.get(uid)?, by_hand))));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whose object a task might adopt that has yet to make its own.
    pub fn like(&self, new: &Task) -> Option<&Owner<'a>> {
        marks(&new.name, new).iter().find_map(|mark| self.0.get(mark))
    }

    /// Whose object a resource seems to have already. That is so if their tasks have the very same outputs,
    /// if they are alike and one has adopted what the other may have made, or if the resource's latest run
    /// has adopted anything of the kind.
    pub fn shared_with(&self, resource: &Resource) -> Option<&Owner<'a>> {
        let last_start = resource.last_start().map(|(at, _)| at);
        resource.view().inventory.iter().find_map(|(_, item)| {
            let adopted = item.record.adopted;
            let has_taken = |owner: &&Owner| adopted >= Some(owner.created);
            let has_given = |owner: &&Owner| owner.adopted >= Some(resource.created());
            let any = self.0.get(&(item.task.kind, Mark::Any))?;
            (outputs_mark(item).and_then(|mark| self.0.get(&mark)))
                .or(self.like(&item.task).filter(|it| has_taken(it) || has_given(it)))
                .or(Some(any).filter(|it| has_taken(it) && adopted >= last_start))
        })
    }
}

fn marks(name: &str, task: &Task) -> [(Kind, Mark); 2] {
    [Mark::Name(name.to_owned()), Mark::Spec(Digest::of(&task.spec))].map(|mark| (task.kind, mark))
}

fn outputs_mark(item: &Item) -> Option<(Kind, Mark)> {
    Some((item.task.kind, Mark::Outputs(Digest::of(&json!(item.record.outputs.as_ref()?.values)))))
}
