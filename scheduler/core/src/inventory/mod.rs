//! The managed objects that a resource owns.

mod item;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use windlass_spec::Task;

pub use self::item::ItemStatus;
pub(crate) use self::item::{Confirmation, Fault, Item, ItemRecord};
use crate::{
    model::{ObjectIdentity, ObjectState, Observation, Outputs, Time, Verb},
    render::{Attempted, CurrentOutputs, OutputTable, Refresh},
    revision::Spec,
};

/// By the name that each object's task has now.
#[derive(Default)]
pub(crate) struct Inventory {
    items: BTreeMap<String, Item>,
    /// The `order` of each item that has changed or gone, with the name that it last had.
    changed: BTreeMap<u32, String>,
    /// Above that of every item.
    next_order: u32,
    /// The names that items had before they were renamed, until the next flush.
    left_names: Vec<String>,
    /// The store has the items inside their resource's record, as format 1 did.
    is_inline: bool,
}

impl Inventory {
    pub fn load(items: BTreeMap<String, Item>, is_inline: bool) -> Self {
        let next_order = items.values().map(|item| item.record.order + 1).max().unwrap_or(0);
        Self { items, next_order, changed: BTreeMap::new(), left_names: Vec::new(), is_inline }
    }

    pub fn get(&self, task: &str) -> Option<&Item> {
        self.items.get(task)
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn is_inline(&self) -> bool {
        self.is_inline
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// By name.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Item)> {
        self.items.iter()
    }

    /// The Secrets that its objects need, as they spell them. One may repeat.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.items.values().flat_map(Item::secrets)
    }

    /// Oldest first.
    pub fn oldest_first(&self) -> Vec<(&String, &Item)> {
        let mut items: Vec<_> = self.items.iter().collect();
        items.sort_by_key(|(_, item)| item.record.order);
        items
    }

    /// Records a task that is about to be applied. A new object takes `key`.
    pub fn claim(&mut self, attempted: Attempted, key: String, spec: Arc<Spec>, task: Arc<Task>) {
        let record = match self.remove(&task.name) {
            Some(Item { record, .. }) => {
                let plan = attempted.plan.clone().or(record.attempted.plan.clone());
                let attempted = Attempted { plan, ..attempted };
                ItemRecord {
                    attempted,
                    deleted_parts: BTreeSet::new(),
                    left_behind: false,
                    removal: Confirmation::NotAsked,
                    ..record
                }
            }
            None => ItemRecord {
                order: self.next_order,
                key,
                attempted,
                checkpoint: None,
                outputs: None,
                made: false,
                adopted: None,
                identity: None,
                seen: None,
                left_stopped: false,
                left_behind: false,
                check_error: None,
                fault: None,
                removal: Confirmation::NotAsked,
                deleted_parts: BTreeSet::new(),
            },
        };
        self.insert(task.name.clone(), Item { record, spec, task });
    }

    /// Gives an object's task a new definition, with the inputs that it had and any new parameters.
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

    /// Tells the objects that are checked for drift that `task` has deleted these parts on purpose.
    pub fn note_deleted(&mut self, task: &str, parts: &[String]) {
        for (name, item) in &mut self.items {
            if name != task && item.task.verbs().observe {
                item.record.deleted_parts.extend(parts.iter().cloned());
                self.changed.insert(item.record.order, name.clone());
            }
        }
    }

    pub fn set_checkpoint(&mut self, task: &str, checkpoint: String) {
        self.update(task, |record| record.checkpoint = Some(checkpoint));
    }

    pub fn set_identity(&mut self, task: &str, identity: Box<ObjectIdentity>) {
        self.update(task, |record| record.identity = Some(identity));
    }

    pub fn set_outputs(&mut self, task: &str, outputs: Option<Arc<Outputs>>) {
        self.update(task, |record| record.outputs = outputs);
    }

    /// Takes what an attempt of a run has found, once it has succeeded.
    pub fn note_success(&mut self, task: &str, verb: Verb, seen: Observation, now: Time) {
        self.update(task, |record| {
            record.made |= verb == Verb::Apply;
            if verb == Verb::Apply {
                record.adopted = seen.adopted.then(|| record.adopted.unwrap_or(now));
            }
            record.left_stopped = seen.state == Some(ObjectState::Stopped);
            (record.seen, record.check_error, record.fault) = (Some((now, seen)), None, None);
        });
    }

    /// Notes that a correction has applied a task with the outputs as they are now.
    pub fn note_correction(&mut self, task: &str, table: &OutputTable) {
        self.update(task, |ItemRecord { attempted, .. }| {
            let now = CurrentOutputs { table, deps: &BTreeMap::new(), refresh: Refresh::All };
            attempted.context = attempted.context_now(task, now);
        });
    }

    /// Takes what a drift check has found.
    pub fn note_observation(
        &mut self,
        task: &str,
        seen: Observation,
        started: Option<bool>,
        now: Time,
    ) {
        self.update(task, |record| {
            record.left_stopped &= seen.state == Some(ObjectState::Stopped);
            (record.seen, record.check_error) = (Some((now, seen)), None);
        });
        self.review_fault(task, started);
    }

    pub fn note_check_error(&mut self, task: &str, cause: String) {
        self.update(task, |record| record.check_error = Some(cause));
    }

    pub fn set_fault(&mut self, task: &str, fault: Option<Fault>) {
        self.update(task, |record| record.fault = fault);
    }

    pub fn ask_about_removal(&mut self, task: &str) {
        self.update(task, |record| record.removal = Confirmation::Asked);
    }

    /// Takes a retry as the answer to each of those questions.
    pub fn confirm_removals(&mut self) {
        self.update_all(
            |it| it.removal == Confirmation::Asked,
            |it| it.removal = Confirmation::Given,
        );
    }

    /// An answer holds for one run, since another task may adopt the object before the next.
    pub fn expire_confirmations(&mut self) {
        self.update_all(
            |it| it.removal == Confirmation::Given,
            |it| it.removal = Confirmation::Asked,
        );
    }

    /// Has the removals that have failed tried again.
    pub fn clear_failed_removals(&mut self) {
        self.update_all(ItemRecord::has_failed_removal, |it| it.fault = None);
    }

    /// Brings an object's fault into line with what was last seen of it.
    pub fn review_fault(&mut self, task: &str, started: Option<bool>) {
        let fault = self.get(task).and_then(|item| item.current_fault(task, started));
        self.set_fault(task, fault);
    }

    pub fn note_left_behind(&mut self, task: &str) {
        self.update(task, |record| record.left_behind = true);
    }

    /// Stops holding an object to the spec. It is still owned.
    pub fn undeclare(&mut self, task: &str) {
        self.update(task, |record| record.attempted.plan = None);
    }

    /// Hands an object to the task that has taken the place of its own.
    pub fn rename(&mut self, from: &str, to: String) {
        if let Some(item) = self.remove(from) {
            self.left_names.push(from.into());
            self.insert(to, item);
        }
    }

    fn update(&mut self, task: &str, change: impl FnOnce(&mut ItemRecord)) {
        if let Some(item) = self.items.get_mut(task) {
            self.changed.insert(item.record.order, task.into());
            change(&mut item.record);
        }
    }

    fn update_all(
        &mut self,
        is_meant: impl Fn(&ItemRecord) -> bool,
        change: impl Fn(&mut ItemRecord),
    ) {
        let meant = self.items.iter().filter(|(_, it)| is_meant(&it.record));
        let tasks = Vec::from_iter(meant.map(|(task, _)| task.clone()));
        tasks.iter().for_each(|task| self.update(task, &change));
    }

    fn insert(&mut self, task: String, item: Item) {
        self.changed.insert(item.record.order, task.clone());
        self.next_order = self.next_order.max(item.record.order + 1);
        self.items.insert(task, item);
    }

    pub fn remove(&mut self, task: &str) -> Option<Item> {
        let item = self.items.remove(task);
        self.changed.extend(item.as_ref().map(|item| (item.record.order, task.into())));
        item
    }

    /// Has the record of this task's item written again, if it has one.
    pub fn touch(&mut self, task: &str) {
        self.update(task, |_| {});
    }

    /// The names under which items have come, changed or gone.
    pub fn changed_names(&self) -> impl Iterator<Item = &String> {
        self.changed.values().chain(&self.left_names)
    }

    pub fn has_changed(&self) -> bool {
        !self.changed.is_empty()
    }

    /// What must be written with the resource's record: each item by its `order`, or `None` for one
    /// that is gone.
    pub fn take_changes(&mut self) -> impl Iterator<Item = (u32, Option<(&String, &Item)>)> {
        self.left_names.clear();
        let (mut changed, items) = (mem::take(&mut self.changed), &self.items);
        if mem::take(&mut self.is_inline) {
            changed.extend(items.iter().map(|(task, item)| (item.record.order, task.clone())));
        }
        changed.into_iter().map(move |(order, task)| {
            (order, items.get_key_value(&task).filter(|(_, item)| item.record.order == order))
        })
    }
}
