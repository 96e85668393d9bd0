//! What each kind of task does. A new kind is a driver, and a line in `DRIVERS`.

mod dummy;
mod exec;
mod outputs;
mod probe;
mod webhook;

pub use outputs::OutputsError;
use windlass_spec::Kind;

use crate::attempt::{Applied, Context, Halt};

/// Executes the attempts of one kind.
#[tonic::async_trait]
pub trait Driver: Sync {
    /// Does the task's work. Time-outs, artifacts and the masking of messages are done around it.
    async fn apply(&self, context: &mut Context) -> Result<Applied, Halt>;
}

const DRIVERS: [(Kind, &dyn Driver); 4] = [
    (Kind::Exec, &exec::Exec),
    (Kind::Dummy, &dummy::Dummy),
    (Kind::Probe, &probe::Probe),
    (Kind::Webhook, &webhook::Webhook),
];

/// The kinds that this runner announces.
pub fn kinds() -> Vec<String> {
    DRIVERS.iter().map(|(kind, _)| kind.to_string()).collect()
}

pub fn find(name: &str) -> Option<&'static dyn Driver> {
    DRIVERS
        .iter()
        .find(|(kind, _)| kind.facts().name == name)
        .map(|&(_, driver)| driver)
}

#[cfg(test)]
mod tests;
