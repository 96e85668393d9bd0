//! The engine's end of runners' streams: which one speaks for a runner, and what it is sent.

mod contenders;
mod registry;

use std::{collections::BTreeSet, time::Duration};

use tonic::Status;
use windlass_core::{AttemptId, Effect, Profile, Report};
use windlass_proto::v1::scheduler_message::Body;

pub(crate) use self::registry::{Outbox, Session};
pub(super) use self::{contenders::Contenders, registry::Registry};

/// The first message of a stream.
pub(crate) struct Hello {
    pub profile: Profile,
    pub paused: Option<String>,
    pub attempts: BTreeSet<AttemptId>,
}

impl From<Hello> for Report {
    fn from(Hello { profile, paused, attempts }: Hello) -> Self {
        Self::Hello { profile, paused, attempts }
    }
}

/// One item of a runner's stream.
pub(crate) enum Order {
    Welcome(Duration),
    Echo(u64),
    LogStored(AttemptId, u64),
    Effect(Effect),
    /// One that the core has no part in.
    Message(Body),
    End(Status),
}
