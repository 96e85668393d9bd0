//! The checkpoint of a task that works on objects.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{identity::Identity, object::ObjectRef, waiter::WaitState};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// What the task may have applied, and is to keep.
    pub kept: Vec<ObjectRef>,
    /// What it no longer declared when it last succeeded.
    pub surplus: Vec<ObjectRef>,
    #[serde(default)]
    pub cluster: Option<Identity>,
    #[serde(rename = "effort")]
    pub wait: Option<WaitState>,
}

impl Ledger {
    /// Lists objects that are about to be applied. Nothing is surplus until that has succeeded.
    /// Gives the keys of those that are new to it.
    pub fn intend<'a>(&mut self, objects: impl Iterator<Item = &'a ObjectRef>) -> BTreeSet<String> {
        let mut all: Vec<_> = objects.cloned().collect();
        let mut new: BTreeSet<_> = all.iter().map(ObjectRef::key).collect();
        for known in self.kept.iter().chain(&self.surplus) {
            new.remove(&known.key());
        }
        all.append(&mut self.kept);
        all.append(&mut self.surplus);
        let mut seen = BTreeSet::new();
        all.retain(|object| seen.insert(object.key()));
        self.kept = all;
        new
    }

    /// Makes surplus of all but `declared`.
    pub fn settle(&mut self, declared: &[ObjectRef]) {
        let keys: BTreeSet<_> = declared.iter().map(ObjectRef::key).collect();
        let needed = |object: &ObjectRef| keys.contains(&object.key());
        (self.kept, self.surplus) =
            self.kept.drain(..).chain(self.surplus.drain(..)).partition(needed);
    }
}

/// The checkpoint of a Kubernetes kind.
#[derive(Serialize, Deserialize)]
pub struct Stored<T> {
    pub content: T,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ledger_of_the_first_release_is_read() {
        let stored = r#"{"content": {
            "kept": [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "a", "name": "b"}],
            "surplus": [],
            "effort": {"run": 1, "section": "main", "sinceUnixMillis": 5, "written": true, "finished": []}
        }}"#;
        let Stored::<Ledger> { content } = serde_json::from_str(stored).unwrap();
        assert_eq!(content.kept[0].key(), "/ConfigMap/a/b");
        assert!(content.wait.unwrap().written);
    }
}
