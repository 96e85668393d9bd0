//! Every decision of the Windlass scheduler, free of I/O and clocks.
//!
//! A [`Fleet`] takes commands from clients and reports from runners, each with the time.
//! [`Fleet::decide`] then hands over the [`Decisions`]: changes to commit, and effects to send
//! once they are committed. If the commit fails, the fleet is dropped and loaded again.

mod access;
mod command;
mod digest;
mod effect;
mod fleet;
mod health;
mod ids;
mod milestone;
mod record;
mod report;
mod resource;
mod run;
mod stored;

pub use access::*;
pub use command::*;
pub use digest::Digest;
pub use effect::*;
pub use fleet::{
    CurrentAttempt, Fleet, RecordedAttempt, RunnerStatus, SecretOutline, Settings, selector_text,
};
pub use health::CheckStatus;
pub use ids::*;
pub use milestone::Milestone;
pub use record::*;
pub use report::*;
pub use resource::{
    Activity, Condition, ConditionType, ItemStatus, MASK, ObjectState, Observation, Outputs,
    REASONS, Resource, Snapshot, Status, StoredSpec, Truth, Verb,
};
pub use run::table::*;
