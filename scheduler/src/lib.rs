//! The Windlass scheduler: the gRPC API, the runners' streams and the store, around the decisions
//! of `windlass-core`.
//!
//! [`start`] runs one on the current Tokio runtime. It installs no signal handler and no tracing
//! subscriber.

mod api;
mod config;
mod data_dir;
mod digest;
mod engine;
mod error;
mod random;
mod refusal;
mod restore;
mod scheduler;
mod sessions;
mod states;
mod store;
#[cfg(test)]
mod tests;

pub use config::{Config, Tls};
pub use data_dir::DataDirError;
pub use error::SchedulerError;
pub use restore::restore;
pub use scheduler::{Scheduler, start};
pub use store::StoreError;
