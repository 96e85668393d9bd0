//! What every resource may read of the fleet.

use std::{num::NonZeroU64, time::Duration};

use super::{
    ids::{RunnerId, Time},
    secret::Secrets,
    work::Need,
};

/// The time, the Secrets and the runners. None of it changes while a resource is at work.
pub(crate) struct Env<'a> {
    /// For timers and deadlines. It never jumps.
    pub now: Time,
    /// For the times that people read. It follows the wall clock when that is set.
    pub calendar: Time,
    pub lease: Duration,
    /// By this time every runner that is alive has been heard since the load.
    pub listening: Time,
    /// A backup has been restored, and no one has resumed yet.
    pub restored: bool,
    pub secrets: &'a Secrets,
    pub runners: &'a dyn RunnerPool,
}

/// The runners whose lease has not ended, be they busy or reconnecting.
pub(crate) trait RunnerPool {
    /// What a task of `namespace` would wait for, if no runner offers what it needs.
    fn unmet(&self, need: &Need, namespace: &str) -> Option<String>;

    /// Which copy of its data directory a runner has announced.
    fn instance(&self, runner: &RunnerId) -> Option<NonZeroU64>;
}
