//! What a resource is to its concurrency group.

use windlass_spec::Concurrency;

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
}

impl Waiter {
    pub fn new(rule: &Concurrency, failed: bool) -> Self {
        Self { group: rule.group.clone(), rule: (rule.limit, rule.halt_after_failures), failed }
    }
}

/// How many resources hold a slot in a group, and how many count as failed.
#[derive(Clone, Copy, Default)]
pub(crate) struct GroupCounts {
    pub holding: usize,
    pub failed: usize,
}
