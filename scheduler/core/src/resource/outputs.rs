//! What tasks have output, and which value a name stands for.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;
use windlass_spec::JsonMap;

use crate::{RunNumber, TaskIndex};

/// What stands in for a sensitive value.
pub const MASK: &str = "***";

/// The outputs of one task.
#[derive(Clone, PartialEq)]
pub struct Outputs {
    pub(crate) values: JsonMap,
    /// Keys of `values`.
    pub(crate) sensitive: BTreeSet<String>,
}

/// One output.
#[derive(Clone, Copy)]
pub(crate) struct Output<'a> {
    pub key: &'a str,
    pub value: &'a Value,
    pub sensitive: bool,
}

impl Outputs {
    pub(crate) fn new<'a>(values: JsonMap, sensitive: impl Iterator<Item = &'a String>) -> Self {
        let sensitive = sensitive.filter(|key| values.contains_key(*key)).cloned().collect();
        Self { values, sensitive }
    }

    /// The outputs, with sensitive ones masked.
    pub fn shown(&self) -> JsonMap {
        shown(self.all())
    }

    /// Their size in bytes, as JSON.
    pub(crate) fn size(&self) -> usize {
        serde_json::to_vec(&self.values).map_or(0, |json| json.len())
    }

    pub(crate) fn is_sensitive(&self) -> bool {
        !self.sensitive.is_empty()
    }

    pub(crate) fn get(&self, key: &str) -> Option<Output<'_>> {
        let (key, value) = self.values.get_key_value(key)?;
        Some(Output { key, value, sensitive: self.sensitive.contains(key) })
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Output<'_>> {
        self.values.keys().filter_map(|key| self.get(key))
    }
}

impl<'a> FromIterator<Output<'a>> for Outputs {
    fn from_iter<I: IntoIterator<Item = Output<'a>>>(outputs: I) -> Self {
        let mut all = Self { values: JsonMap::new(), sensitive: BTreeSet::new() };
        for Output { key, value, sensitive } in outputs {
            all.values.insert(key.to_owned(), value.clone());
            all.sensitive.extend(sensitive.then(|| key.to_owned()));
        }
        all
    }
}

impl std::fmt::Debug for Outputs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.shown().fmt(f)
    }
}

pub(crate) fn shown<'a>(outputs: impl Iterator<Item = Output<'a>>) -> JsonMap {
    let value = |output: Output| {
        if output.sensitive { MASK.into() } else { output.value.clone() }
    };
    outputs.map(|output| (output.key.to_owned(), value(output))).collect()
}

/// The later run wins, and within a run the later task.
pub(crate) type Rank = (RunNumber, TaskIndex);

pub(crate) type ByTask = BTreeMap<String, (Rank, Arc<Outputs>)>;

/// The latest outputs of each of a resource's tasks.
#[derive(Default)]
pub(crate) struct OutputTable {
    by_task: ByTask,
    /// For each key, the tasks that have it. Never empty.
    by_key: BTreeMap<String, BTreeSet<(Rank, String)>>,
}

impl OutputTable {
    pub fn load(stored: ByTask) -> Self {
        let mut table = Self::default();
        for (task, (rank, outputs)) in stored {
            table.set(&task, rank, Some(outputs));
        }
        table
    }

    pub fn by_task(&self) -> &ByTask {
        &self.by_task
    }

    /// Takes the outputs of a task that has succeeded. The order of calls within a run does not
    /// matter, nor does a repeat.
    pub fn set(&mut self, task: &str, rank: Rank, outputs: Option<Arc<Outputs>>) {
        if let Some((held, _)) = self.by_task.get(task) {
            if *held >= rank || outputs.is_none() && held.0 == rank.0 {
                return;
            }
            self.remove(task);
        }
        if let Some(outputs) = outputs {
            for key in outputs.values.keys() {
                self.by_key.entry(key.clone()).or_default().insert((rank, task.to_owned()));
            }
            self.by_task.insert(task.to_owned(), (rank, outputs));
        }
    }

    /// Replaces a task's outputs, as a start, a stop or a correction does. They keep their rank, or
    /// else get `rank`.
    pub fn refresh(&mut self, task: &str, rank: Rank, outputs: Option<Arc<Outputs>>) {
        let rank = self.by_task.get(task).map_or(rank, |(held, _)| *held);
        self.remove(task);
        self.set(task, rank, outputs);
    }

    pub fn remove(&mut self, task: &str) {
        let Some((task, (rank, outputs))) = self.by_task.remove_entry(task) else {
            return;
        };
        let entry = (rank, task);
        for key in outputs.values.keys() {
            if self
                .by_key
                .get_mut(key)
                .is_some_and(|tasks| tasks.remove(&entry) && tasks.is_empty())
            {
                self.by_key.remove(key);
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<Output<'_>> {
        let (_, task) = self.by_key.get(key)?.last()?;
        self.by_task.get(task)?.1.get(key)
    }

    pub fn all(&self) -> impl Iterator<Item = Output<'_>> {
        self.by_key.keys().filter_map(|key| self.get(key))
    }

    pub fn is_sensitive(&self) -> bool {
        self.by_task.values().any(|(_, outputs)| outputs.is_sensitive())
    }
}
