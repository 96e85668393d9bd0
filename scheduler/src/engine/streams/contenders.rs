//! Runners that claim an identity which another instance has.
//!
//! A data directory that was moved, or whose machine was rebooted, looks just like a copy. What
//! tells them apart is whether the instance that had the identity still answers.

use std::time::Duration;

use tonic::Code;
use windlass_core::{RunnerId, Time};

use super::{Hello, Order, Session};
use crate::refusal;

/// How long the incumbent has to answer a ping, or to dial again.
const ANSWER_TIME: Duration = Duration::from_secs(3);

struct Contender {
    session: Session,
    hello: Hello,
    /// The name of the runner that has the identity.
    incumbent: String,
    until: Time,
}

/// The streams that have said hello, and wait to be welcomed or refused.
#[derive(Default)]
pub(crate) struct Contenders(Vec<Contender>);

impl Contenders {
    pub fn add(&mut self, session: Session, hello: Hello, incumbent: &str, now: Time) {
        // One that dials again must not be refused as a copy of itself.
        self.0.retain(|it| {
            it.session.runner() != session.runner()
                || it.hello.profile.instance != hello.profile.instance
        });
        let (incumbent, until) = (incumbent.to_owned(), now + ANSWER_TIME);
        self.0.push(Contender { session, hello, incumbent, until });
    }

    pub fn withdraw(&mut self, session: &Session) {
        self.0.retain(|it| it.session != *session);
    }

    /// Turns away all that claim the identity of a runner that has just been heard.
    pub fn refuse(&mut self, runner: &RunnerId) {
        for it in self.0.extract_if(.., |it| it.session.runner() == runner) {
            let (name, incumbent) = (it.hello.profile.name, it.incumbent);
            tracing::warn!(%runner, name, incumbent, "refused a copy of a runner that is alive");
            let message = format!("the runner `{incumbent}` has the same identity, and is alive");
            it.session.send(Order::End(refusal::status(Code::AlreadyExists, message)));
        }
    }

    /// Takes out one whose incumbent has not been heard in time.
    pub fn unopposed(&mut self, now: Time) -> Option<(Session, Hello)> {
        let first = self.0.extract_if(.., |it| it.until <= now).next()?;
        Some((first.session, first.hello))
    }
}
