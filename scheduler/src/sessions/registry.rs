//! Which stream speaks for each runner.

use std::{collections::HashMap, sync::Arc};

use tokio::sync::mpsc;
use tonic::Status;
use windlass_core::{Effect, RunnerId};

use super::Order;

/// One stream of one runner. Sending to it never blocks.
#[derive(Clone)]
pub(crate) struct Session(Arc<(RunnerId, mpsc::UnboundedSender<Order>)>);

impl Session {
    pub fn new(runner: RunnerId, outbox: mpsc::UnboundedSender<Order>) -> Self {
        Self(Arc::new((runner, outbox)))
    }

    pub fn runner(&self) -> &RunnerId {
        &self.0.0
    }

    /// An order for a stream that has ended is dropped: the next hello brings it again.
    pub fn send(&self, order: Order) {
        let _ = self.0.1.send(order);
    }
}

/// The newest stream of each connected runner.
#[derive(Default)]
pub(crate) struct Registry(HashMap<RunnerId, Session>);

impl Registry {
    /// Makes `session` its runner's stream, and ends any older one.
    pub fn open(&mut self, session: Session) {
        if let Some(older) = self.0.insert(session.runner().clone(), session) {
            older.send(Order::End(Status::aborted(
                "a newer stream of this runner took over; if that repeats, two runners have copies \
                 of one data directory",
            )));
        }
    }

    pub fn is_current(&self, session: &Session) -> bool {
        let current = self.0.get(session.runner());
        current.is_some_and(|current| Arc::ptr_eq(&current.0, &session.0))
    }

    pub fn close(&mut self, runner: &RunnerId) {
        self.0.remove(runner);
    }

    pub fn send(&mut self, runner: &RunnerId, effect: Effect) {
        let detach = matches!(effect, Effect::Detach);
        if let Some(session) = self.0.get(runner) {
            session.send(Order::Effect(effect));
        }
        if detach {
            tracing::warn!(%runner, "the runner's lease ended");
            self.close(runner);
        }
    }
}
