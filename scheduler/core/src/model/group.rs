//! What a resource is to its concurrency group.

/// What a resource counts for in a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GroupSlot {
    pub group: String,
    /// It is between the start of a run and Ready.
    pub holding: bool,
    /// It has failed, and has been neither Ready nor resumed since.
    pub failed: bool,
}

/// `limit` and `haltAfterFailures`.
pub(crate) type Rule = (u32, Option<u32>);

/// A resource's entry in a group's queue.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Waiter {
    pub group: String,
    pub rule: Rule,
    pub failed: bool,
    pub stage: Stage,
}

/// Where one that waits stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// It waits for a slot, or for the end of a halt.
    Queued,
    /// It has its slot, and its run waits for something else. A halt would hold that run.
    Running,
    /// It has its slot, and its run is held until a person acts.
    Blocked,
}

impl Waiter {
    /// What those have in common that wait behind each other.
    pub fn line(&self) -> (Rule, Stage) {
        (self.rule, self.stage)
    }
}

/// How many resources of a group there are of each sort.
#[derive(Clone, Copy, Default)]
pub(crate) struct GroupCounts {
    pub holding: usize,
    pub failed: usize,
    /// Those that have failed, and hold a slot again.
    pub fixing: usize,
    /// Those that hold a slot at [`Stage::Blocked`].
    pub blocked: usize,
}
