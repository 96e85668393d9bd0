//! The checkpoint of a task that works on objects.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::object::ObjectRef;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// What the task may have applied, and is to keep.
    pub kept: Vec<ObjectRef>,
    /// What it no longer declared when it last succeeded.
    pub surplus: Vec<ObjectRef>,
    #[serde(rename = "effort")]
    pub wait: Option<WaitState>,
}

/// What the attempts of one use of a task share, until it succeeds or fails for good.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitState {
    pub run: u32,
    pub section: String,
    pub since_unix_millis: i64,
    /// Every object has been written, and only the waiting is left.
    pub written: bool,
    /// It has waited for something, and so has reached the cluster before.
    #[serde(default)]
    pub waited: bool,
    /// The keys of the Jobs and Pods that have done their work, and may be gone by now.
    pub finished: BTreeSet<String>,
}

impl WaitState {
    pub fn spent(&self) -> Duration {
        let millis = Timestamp::now().as_millisecond() - self.since_unix_millis;
        Duration::from_millis(millis.try_into().unwrap_or(0))
    }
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
