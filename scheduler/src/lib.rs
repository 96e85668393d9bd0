//! The Windlass scheduler.

mod config;

use std::{net::SocketAddr, path::Path};

pub use config::{Config, Tls};

/// Why a scheduler could not start, go on, or be restored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SchedulerError {
    /// The engine is yet to be written.
    #[error("this build of the scheduler has no engine")]
    NoEngine,
}

/// A scheduler that is serving.
pub struct Scheduler {
    address: SocketAddr,
    admin_token: String,
    runner_token: String,
}

/// Opens the data directory and starts serving.
pub async fn start(_config: Config) -> Result<Scheduler, SchedulerError> {
    Err(SchedulerError::NoEngine)
}

/// Makes `backup` the database of `data_dir`. Blocks.
pub fn restore(_backup: &Path, _data_dir: &Path) -> Result<(), SchedulerError> {
    Err(SchedulerError::NoEngine)
}

impl Scheduler {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The token for clients.
    pub fn admin_token(&self) -> &str {
        &self.admin_token
    }

    /// The token for runners.
    pub fn runner_token(&self) -> &str {
        &self.runner_token
    }

    /// Waits until it has stopped by itself, and says why. Safe to cancel.
    pub async fn failed(&self) -> SchedulerError {
        std::future::pending().await
    }

    /// Stops serving and unlocks the data directory.
    pub async fn shutdown(self) {}
}
