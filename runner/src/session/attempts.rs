//! The attempts that are running, and whether more are taken.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    mem,
    panic::AssertUnwindSafe,
    sync::Arc,
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;
use windlass_proto::v1::{
    Assignment, AttemptResult, Capacity,
    attempt_result::{Declined, Outcome},
    runner_message::Body,
};

use crate::{
    attempt::{self, Context, Controls, StopReason},
    drivers,
    ids::AttemptId,
    services::Services,
};

/// How many settled attempts are remembered, to ignore a late repeat of their assignment.
const REMEMBERED: usize = 16_384;

pub struct Attempts {
    services: Arc<Services>,
    slots: u32,
    state: Mutex<State>,
    tasks: TaskTracker,
}

#[derive(Default)]
struct State {
    running: HashMap<AttemptId, Running>,
    draining: bool,
    short_of_disk: bool,
    delivering: bool,
    settled: HashSet<AttemptId>,
    settled_in_order: VecDeque<AttemptId>,
}

impl State {
    fn pause_reason(&self) -> Option<&'static str> {
        match self {
            Self { draining: true, .. } => Some("draining"),
            Self { short_of_disk: true, .. } => Some("short of disk"),
            Self { delivering: true, .. } => Some("delivering states"),
            _ => None,
        }
    }
}

struct Running {
    controls: Controls,
    repeatable: bool,
}

impl Attempts {
    pub fn new(services: Arc<Services>, slots: u32) -> Arc<Self> {
        Arc::new(Self { services, slots, state: Mutex::default(), tasks: TaskTracker::new() })
    }

    pub fn capacity(&self) -> Capacity {
        self.capacity_of(&self.state.lock())
    }

    /// Sends the capacity, unless it is still `known`.
    pub fn announce_if_not(&self, known: &Capacity) {
        let state = self.state.lock();
        if self.capacity_of(&state) != *known {
            self.announce(&state);
        }
    }

    pub fn set_short_of_disk(&self, short: bool) {
        let mut state = self.state.lock();
        if state.short_of_disk != short {
            state.short_of_disk = short;
            self.announce(&state);
            if short {
                tracing::warn!("short of disk: taking no work until there is room");
            } else {
                tracing::info!("there is room on the disk again");
            }
        }
    }

    /// Takes no work until the states that an outage has held up are stored. A new attempt would
    /// start from an older state, and make everything a second time.
    pub fn deliver_states_first(self: &Arc<Self>) {
        if !self.services.spool.is_delivering()
            || mem::replace(&mut self.state.lock().delivering, true)
        {
            return;
        }
        let this = Arc::downgrade(self);
        let spool = self.services.spool.clone();
        tokio::spawn(async move {
            spool.all_delivered().await;
            if let Some(this) = this.upgrade() {
                let mut state = this.state.lock();
                state.delivering = false;
                this.announce(&state);
            }
        });
    }

    /// Takes no more work, from this call on. The future resolves when all attempts have ended.
    pub fn drain(&self) -> impl Future<Output = ()> {
        let mut state = self.state.lock();
        state.draining = true;
        self.announce(&state);
        self.tasks.close();
        self.tasks.wait()
    }

    pub fn assign(self: &Arc<Self>, assignment: Box<Assignment>) {
        let id = AttemptId::from(assignment.attempt_id.as_str());
        let mut state = self.state.lock();
        if self.services.journal.holds(&id) || state.settled.contains(&id) {
            return;
        }
        if state.pause_reason().is_some() {
            return self.decline(&state, &id);
        }
        let controls = Controls::default();
        let running = Running { controls: controls.clone(), repeatable: assignment.repeatable };
        state.running.insert(id.clone(), running);
        self.services.journal.accept(&id);
        self.tasks.spawn(self.clone().see_through(id, assignment, controls));
    }

    pub fn cancel(&self, id: &AttemptId) {
        if let Some(running) = self.state.lock().running.get(id) {
            running.controls.stop.request(StopReason::Cancelled);
        }
    }

    /// Stops the attempts that the scheduler is about to give to another runner.
    pub fn lease_ended(&self) {
        for running in self.state.lock().running.values().filter(|running| running.repeatable) {
            running.controls.stop.request(StopReason::LeaseEnded);
        }
    }

    pub fn abort(&self) {
        for running in self.state.lock().running.values() {
            running.controls.stop.request(StopReason::Aborted);
        }
    }

    pub fn checkpoint_stored(&self, id: &AttemptId, sequence: u64) {
        if let Some(running) = self.state.lock().running.get(id) {
            running
                .controls
                .checkpoint_stored
                .send_modify(|stored| *stored = sequence.max(*stored));
        }
    }

    pub fn result_stored(&self, id: AttemptId) {
        let mut state = self.state.lock();
        if !self.services.journal.settle(&id) {
            return;
        }
        state.settled.insert(id.clone());
        state.settled_in_order.push_back(id);
        if state.settled_in_order.len() > REMEMBERED
            && let Some(oldest) = state.settled_in_order.pop_front()
        {
            state.settled.remove(&oldest);
        }
    }

    async fn see_through(
        self: Arc<Self>,
        id: AttemptId,
        assignment: Box<Assignment>,
        controls: Controls,
    ) {
        let Services { journal, link, .. } = &*self.services;
        if !assignment.repeatable && !journal.start(&id, true).await {
            self.set_short_of_disk(true);
            let mut state = self.state.lock();
            state.running.remove(&id);
            journal.withdraw(&id);
            return self.decline(&state, &id);
        }
        let driver = drivers::find(&assignment.kind);
        let context = Context::new(self.services.clone(), assignment, controls);
        // Even a driver that panics gives a result.
        let performed =
            AssertUnwindSafe(Box::pin(attempt::perform(driver, context))).catch_unwind().await;
        let outcome =
            performed.unwrap_or_else(|_| attempt::interrupted("the runner hit an internal error"));
        self.state.lock().running.remove(&id);
        link.send(Body::Result(journal.end(&id, outcome)));
    }

    /// A refusal is not held. If it is lost, the next `hello` lacks the attempt, which says the same.
    fn decline(&self, state: &State, id: &AttemptId) {
        self.announce(state);
        let outcome = Some(Outcome::Declined(Declined {}));
        self.services.link.send(Body::Result(AttemptResult {
            attempt_id: id.to_string(),
            log_lines: 0,
            outcome,
        }));
    }

    /// Takes the locked state, so that capacities are sent in the order in which they held.
    fn announce(&self, state: &State) {
        self.services.link.send(Body::Capacity(self.capacity_of(state)));
    }

    fn capacity_of(&self, state: &State) -> Capacity {
        Capacity {
            slots: self.slots,
            pause_reason: state.pause_reason().unwrap_or_default().into(),
        }
    }
}
