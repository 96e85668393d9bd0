//! The things that a resource owns.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use windlass_spec::Task;

use super::{Attempted, Item, Spec, item::ItemRecord};

/// By the name that each thing's task has now.
#[derive(Default)]
pub(crate) struct Inventory {
    items: BTreeMap<String, Item>,
    changed: bool,
}

impl Inventory {
    pub fn load(items: BTreeMap<String, Item>) -> Self {
        Self { items, changed: false }
    }

    pub fn get(&self, task: &str) -> Option<&Item> {
        self.items.get(task)
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// By name.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Item)> {
        self.items.iter()
    }

    /// Oldest first.
    pub fn oldest_first(&self) -> Vec<(&String, &Item)> {
        let mut items: Vec<_> = self.items.iter().collect();
        items.sort_by_key(|(_, item)| item.record.order);
        items
    }

    pub fn names(&self) -> Vec<String> {
        self.items.keys().cloned().collect()
    }

    pub fn records(&self) -> BTreeMap<&String, &ItemRecord> {
        self.items.iter().map(|(task, item)| (task, &item.record)).collect()
    }

    pub fn edit(&mut self, task: &str) -> Option<&mut ItemRecord> {
        let item = self.items.get_mut(task)?;
        self.changed = true;
        Some(&mut item.record)
    }

    /// Records a task that is about to be applied. A new thing takes `key`.
    pub fn attempt(&mut self, attempted: Attempted, key: String, spec: Arc<Spec>, task: Arc<Task>) {
        let record = match self.remove(&task.name) {
            Some(Item { record, .. }) => {
                let plan = attempted.plan.clone().or(record.attempted.plan.clone());
                let attempted = Attempted { plan, ..attempted };
                ItemRecord { attempted, deleted_parts: BTreeSet::new(), ..record }
            }
            None => ItemRecord {
                order: self.items.values().map(|item| item.record.order + 1).max().unwrap_or(0),
                key,
                attempted,
                checkpoint: None,
                outputs: None,
                made: false,
                seen: None,
                left_stopped: false,
                check_error: None,
                fault: None,
                deleted_parts: BTreeSet::new(),
            },
        };
        self.insert(task.name.clone(), Item { record, spec, task });
    }

    /// Gives a thing's task a new definition, with the inputs that it had and any new parameters.
    pub fn redefine(&mut self, spec: Arc<Spec>, task: Arc<Task>) {
        let Some(Item { mut record, .. }) = self.remove(&task.name) else {
            return;
        };
        let attempted = &mut record.attempted;
        (attempted.generation, attempted.task) = (spec.generation, task.name.clone());
        let mut params = spec.resolved.params.clone();
        params.extend(attempted.context.values["params"].as_object().cloned().unwrap_or_default());
        attempted.context.values["params"] = params.into();
        self.insert(task.name.clone(), Item { record, spec, task });
    }

    /// Tells the things that are looked at that `task` has deleted these parts on purpose.
    pub fn note_deleted(&mut self, task: &str, parts: &[String]) {
        for (name, item) in &mut self.items {
            if name != task && item.task.verbs().observe {
                item.record.deleted_parts.extend(parts.iter().cloned());
                self.changed = true;
            }
        }
    }

    pub fn insert(&mut self, task: String, item: Item) {
        self.changed = true;
        self.items.insert(task, item);
    }

    pub fn remove(&mut self, task: &str) -> Option<Item> {
        let item = self.items.remove(task);
        self.changed |= item.is_some();
        item
    }

    pub fn has_changed(&self) -> bool {
        self.changed
    }

    /// Whether anything has changed since the last call.
    pub fn take_changed(&mut self) -> bool {
        mem::take(&mut self.changed)
    }
}
