//! Every decision of the Windlass scheduler, free of I/O and clocks.
//!
//! A [`Fleet`] takes commands from clients and reports from runners, each with the time.
//! [`Fleet::decide`] then hands over the [`Decisions`]: changes to commit, and effects to send
//! once they are committed. If the commit fails, the fleet is dropped and loaded again.
//!
//! `docs/architecture.md` says which module may import which.

mod dispatch;
mod drift;
mod fleet;
mod health;
mod history;
mod inventory;
mod model;
mod planner;
mod preview;
mod render;
mod requests;
mod resource;
mod revision;
mod run;
mod source;
mod stored;

pub use dispatch::RunnerStatus;
pub use fleet::{
    Attempts, Catalog, CurrentAttempt, Fleet, Outline, RecordedAttempt, SecretOutline, Settings,
};
pub use health::CheckStatus;
pub use history::RevisionRecord;
pub use inventory::ItemStatus;
pub use model::*;
pub use planner::REASONS;
pub use preview::PreviewAttempt;
pub use resource::Resource;
pub use revision::StoredSpec;
pub use run::{
    Attempt, AttemptEnd, Proposal, Rows, RunHeader, RunTable, StopReason, TaskRow, TaskState,
};
pub use stored::{Decisions, Removal, Rename};
