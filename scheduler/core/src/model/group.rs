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
    /// It has its slot, and its run waits for something else. A halt would hold that run.
    pub is_running: bool,
}

impl Waiter {
    /// What those have in common that wait behind each other.
    pub fn line(&self) -> (Rule, bool) {
        (self.rule, self.is_running)
    }
}

/// How many resources hold a slot in a group, how many count as failed, and how many do both.
#[derive(Clone, Copy, Default)]
pub(crate) struct GroupCounts {
    pub holding: usize,
    pub failed: usize,
    pub fixing: usize,
}
