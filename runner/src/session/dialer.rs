//! Dialling a scheduler, with certificates that are the runner's own files and no task's.

use tonic::{Status, transport::Endpoint};
use windlass_proto::connect::{self, ClientTls, ConnectError};

use crate::process::as_runner;

/// The way to one scheduler.
pub struct Dialer(connect::Dialer);

impl Dialer {
    pub fn all(addresses: &[String], tls: &ClientTls) -> Result<Vec<Self>, ConnectError> {
        let dialers = as_runner(|| connect::Dialer::all(addresses, tls))?;
        Ok(dialers.into_iter().map(Self).collect())
    }

    pub fn address(&self) -> &str {
        self.0.address()
    }

    pub fn tls_advice(&self, failure: &Status) -> Option<&'static str> {
        self.0.tls_advice(failure)
    }

    /// The settings for a new connection, with the certificates as they are now.
    pub fn endpoint(&self) -> Endpoint {
        let unusable = |error| tracing::warn!(%error, "going on with the earlier TLS files");
        as_runner(|| self.0.endpoint(unusable))
    }
}
