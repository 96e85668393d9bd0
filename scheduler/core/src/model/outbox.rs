//! What a resource asks of the fleet.

use std::collections::VecDeque;

use super::{
    IdentityKey,
    effect::Effect,
    group::{GroupSlot, Waiter},
    ids::{AttemptId, JobId, RunnerId, TaskId, Time, Uid},
    milestone::Milestone,
    release::SourceComparison,
    work::{JobRequest, QueueEntry},
};

/// Directives in the order in which they were given. A resource only appends to it, and the fleet
/// carries them out when the resource's call has returned.
///
/// It is also the one source of chance, so that a seed decides every id and every pause.
pub(crate) struct Outbox {
    directives: VecDeque<Directive>,
    rng: fastrand::Rng,
}

/// Something for the fleet to do.
pub(crate) enum Directive {
    /// Tell a runner, if it has a stream. One that has none is told when it says hello.
    Send(RunnerId, Effect),
    Enqueue(QueueEntry),
    Dequeue(QueueEntry),
    /// Count an attempt against a runner's slots.
    Hold(RunnerId, AttemptId),
    Release(RunnerId, AttemptId),
    /// Find a runner for a job, and tell the resource its [`super::Placement`].
    StartJob(Box<JobRequest>),
    /// Count a job that was placed before the load.
    ResumeJob(RunnerId, JobId),
    EndJob(RunnerId, JobId),
    SetTimer(Time, Timer),
    ClearTimer(Time, Timer),
    MoveSlot {
        resource: Uid,
        from: Option<GroupSlot>,
        to: Option<GroupSlot>,
    },
    JoinGroupQueue(Uid, Waiter),
    LeaveGroupQueue(Uid, Waiter),
    Reconcile(Uid),
    /// The same, for one of many like events that may wait a moment. It says how many there may be.
    ReconcileSoon(Uid, usize),
    /// Store what has changed of a resource that has nothing to decide.
    Flush(Uid),
    /// Reconcile those that depend on a resource, after the resource itself.
    WakeDependants(Uid),
    /// The inventory item of this `order` is found by these keys from now on.
    Identify {
        resource: Uid,
        order: u32,
        keys: Vec<IdentityKey>,
    },
    Compare(Uid, Box<SourceComparison>),
    Note(Milestone),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    /// A task's back-off, pause or wait to be moved ends.
    Task(TaskId),
    /// A `finally` task's time is over.
    Deadline(TaskId),
    /// A check's time is over, or a git fetch or a drift scan is due.
    Resource(Uid),
    /// What has been put off for a large resource is due.
    Deferred(Uid),
    /// A runner's lease may have ended.
    Lease(RunnerId),
    /// The oldest receipt may be forgotten.
    Receipts,
}

impl Outbox {
    pub fn new(seed: u64) -> Self {
        Self { directives: VecDeque::new(), rng: fastrand::Rng::with_seed(seed) }
    }

    pub fn push(&mut self, directive: Directive) {
        self.directives.push_back(directive);
    }

    pub fn send(&mut self, runner: &RunnerId, effect: Effect) {
        self.push(Directive::Send(runner.clone(), effect));
    }

    /// The random part of an id.
    pub fn nonce(&mut self) -> u64 {
        self.rng.u64(..)
    }

    /// A number from 0 to 1, to spread pauses.
    pub fn jitter(&mut self) -> f64 {
        self.rng.f64()
    }

    /// The oldest directive, for the fleet to carry out.
    pub fn pop(&mut self) -> Option<Directive> {
        self.directives.pop_front()
    }
}
