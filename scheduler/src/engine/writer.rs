//! Commits batches one after another, on the engine's thread or beside it.

use std::{
    io,
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, Scope},
    time::{Duration, Instant},
};

use super::{Order, Session};
use crate::store::{Batch, Store, StoreError};

/// On two cores, a commit quicker than this is best left on the engine's thread.
const QUICK_COMMIT: Duration = Duration::from_millis(1);

/// A transaction, and what runners are told as soon as it is committed.
pub(super) struct Write {
    pub batch: Batch,
    pub orders: Vec<(Session, Vec<Order>)>,
}

/// How long a commit took, if it wrote anything; or else why that batch is not stored.
pub(super) type Written = Result<Option<Duration>, (StoreError, Box<Batch>)>;

impl Write {
    pub fn commit(self, store: &mut impl Store) -> Written {
        let began = Instant::now();
        let committed =
            (!self.batch.is_empty()).then(|| store.commit(&self.batch).map(|()| began.elapsed()));
        // Also with nothing to commit: an echo renews a runner's lease, and a read claims to be new.
        let took = committed.transpose().and_then(|took| store.check_lead().map(|()| took));
        let took = took.map_err(|error| (error, Box::new(self.batch)))?;
        self.orders.into_iter().for_each(|(session, orders)| session.send_all(orders));
        Ok(took)
    }
}

/// The store goes to its thread with each write and comes back with the outcome, so no write can overtake another.
pub(super) struct Writer<'a, S> {
    writes: Sender<(&'a mut S, Write)>,
    outcomes: Receiver<(&'a mut S, Written)>,
    /// There is one beside those that the engine and the streams take.
    has_core: bool,
}

impl<'a, S: Store> Writer<'a, S> {
    pub fn start(scope: &'a Scope<'a, '_>) -> io::Result<Self> {
        let ((writes, queue), (done, outcomes)) =
            (mpsc::channel::<(&mut S, Write)>(), mpsc::channel());
        thread::Builder::new().name("writer".into()).spawn_scoped(scope, move || {
            for (store, write) in queue {
                let written = write.commit(store);
                let _ = done.send((store, written));
            }
        })?;
        let has_core = thread::available_parallelism().is_ok_and(|it| it.get() > 2);
        Ok(Self { writes, outcomes, has_core })
    }

    /// Whether a commit that `takes` so long is worth handing over.
    pub fn pays_off(&self, takes: Duration) -> bool {
        self.has_core || takes >= QUICK_COMMIT
    }

    pub fn begin(&self, store: &'a mut S, write: Write) {
        // If the thread has panicked, so does the next call.
        let _ = self.writes.send((store, write));
    }

    /// Waits for the end of the write that has begun.
    pub fn finish(&self) -> (&'a mut S, Written) {
        self.outcomes.recv().expect("the writer's thread has panicked")
    }
}
