//! The Windlass runner: it dials a scheduler, and executes the attempts and checks it is given.
#![allow(dead_code, unused_imports)]

pub mod archive;
mod config;

pub use config::{Config, Environment};
use tokio_util::sync::CancellationToken;

/// Why a runner cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum RunnerError {
    /// The session is not built yet.
    #[error("this runner cannot attach yet")]
    Unfinished,
}

/// Runs until `drain` or `abort` is cancelled.
pub async fn run(
    _config: Config,
    _drain: CancellationToken,
    _abort: CancellationToken,
) -> Result<(), RunnerError> {
    Err(RunnerError::Unfinished)
}
