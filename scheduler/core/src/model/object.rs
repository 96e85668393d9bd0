//! Managed objects: what tasks make, and the inventory keeps track of.

use std::collections::BTreeSet;

use super::Digest;

/// What a task is asked to do to its object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    /// Do the task's work.
    #[default]
    Apply,
    /// Look, and change nothing.
    Observe,
    /// Start it, if it is stopped.
    Start,
    /// Stop it, if it runs.
    Stop,
    /// Remove it.
    Destroy,
    /// Remove the parts that its task no longer declares.
    Prune,
}

/// The state in which an object was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectState {
    /// It does not exist.
    Absent,
    /// It runs.
    Running,
    /// It exists, and does not run.
    Stopped,
    /// It is on its way to another state.
    Changing,
    /// Its service says that it is broken.
    Error,
    /// Its service cannot say.
    Unknown,
}

/// What one attempt on an object found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Observation {
    /// Its state, if its kind has states.
    pub state: Option<ObjectState>,
    /// The service's own word for that, and its reason.
    pub detail: String,
    /// How it differs from what its task declares.
    pub differences: Vec<String>,
    /// It has parts that its task no longer declares.
    pub surplus: bool,
    /// The parts that the attempt deleted, whichever task had made them.
    pub deleted_parts: Vec<String>,
    /// Its task has once found it there, and not created it.
    pub adopted: bool,
    /// Which object it is, if a drift check can tell.
    pub identity: Option<Box<ObjectIdentity>>,
}

/// What tells a managed object from the others of its kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ObjectIdentity {
    /// What it stems from, such as a state's lineage, or the digest that it had when its task found it.
    pub origins: BTreeSet<String>,
    /// Of all that it is now. Two objects that were made alike may have the same.
    pub digest: String,
    /// A hash of each thing that it consists of.
    pub parts: BTreeSet<u32>,
}

/// What an object is found by in an index.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum IdentityKey {
    Origin(String),
    Digest(String),
    /// Of an object with no [`ObjectIdentity`]: something that a second task on it would have too.
    Likeness {
        digest: Digest,
        is_adopted: bool,
    },
}

impl ObjectIdentity {
    /// Whether to destroy the one would destroy some of the other.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        !self.parts.is_disjoint(&other.parts)
            && self.sought_keys().any(|key| other.keys().any(|it| it == key))
    }

    /// Those under which it is found.
    pub(crate) fn keys(&self) -> impl Iterator<Item = IdentityKey> {
        let origins = self.origins.iter().cloned().map(IdentityKey::Origin);
        origins.chain([IdentityKey::Digest(self.digest.clone())])
    }

    /// Those under which its copies are found, and what it is a copy of.
    pub(crate) fn sought_keys(&self) -> impl Iterator<Item = IdentityKey> {
        let both = |it: &String| [IdentityKey::Origin(it.clone()), IdentityKey::Digest(it.clone())];
        self.origins.iter().flat_map(both).chain([IdentityKey::Origin(self.digest.clone())])
    }
}
