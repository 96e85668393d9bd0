//! Trusting the `ca` of a task or a check, which may be the server's own certificate.

use std::sync::Arc;

use rustls::{ClientConfig, client::danger::ServerCertVerifier};
use windlass_proto::trust::{TrustError, Verifier};

/// The settings of a client that trusts `ca_pem` alone.
pub fn client_config(ca_pem: &str) -> Result<ClientConfig, TrustError> {
    Verifier::from_pem(ca_pem.as_bytes())?.client_config()
}

/// The same trust, for a client that makes its own settings.
pub fn verifier(ca_pem: &[u8]) -> Result<Arc<dyn ServerCertVerifier>, TrustError> {
    Ok(Arc::new(Verifier::from_pem(ca_pem)?))
}
