//! Managed objects: what tasks make, and the inventory keeps track of.

use std::collections::BTreeSet;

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
    /// Its task found it, and did not create it.
    pub adopted: bool,
    /// Which object it is, if a drift check can tell.
    pub identity: Option<Box<ObjectIdentity>>,
}

/// What tells a managed object from the others of its kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ObjectIdentity {
    /// The same for an object and its copies.
    pub origin: String,
    /// A hash of each thing that it consists of.
    pub parts: BTreeSet<u32>,
}

impl ObjectIdentity {
    /// Whether to destroy the one would destroy some of the other.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.origin == other.origin && !self.parts.is_disjoint(&other.parts)
    }
}
