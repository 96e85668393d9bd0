//! Reaching a scheduler: its address, and the bearer token on every call.

use std::time::Duration;

use tonic::{
    Request, Status,
    metadata::{Ascii, MetadataValue},
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, ClientTlsConfig, Endpoint},
};

/// A channel that sends a token with every call. Pass it to any generated client's `new`.
pub type Authorized = InterceptedService<Channel, Bearer>;

/// An address or a token that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The address is not a URL of a scheduler.
    #[error(
        "`{0}` is not a scheduler's address; write it as http://HOST:PORT or https://HOST:PORT"
    )]
    Address(String),
    /// TLS could not be set up.
    #[error("cannot set up TLS")]
    Tls(#[source] tonic::transport::Error),
    /// The token cannot go into a header.
    #[error("the token is empty, or holds characters that no token has")]
    Token,
}

/// The settings for a connection to `address`, a URL or a bare `HOST:PORT`. An `https` address is
/// verified against the system's certificates, which `SSL_CERT_FILE` can replace.
pub fn endpoint(address: &str) -> Result<Endpoint, ConnectError> {
    let invalid = || ConnectError::Address(address.to_owned());
    let url =
        if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
    let endpoint = Endpoint::from_shared(url)
        .map_err(|_| invalid())?
        .tcp_nodelay(true)
        .connect_timeout(Duration::from_secs(5))
        .http2_keep_alive_interval(Duration::from_secs(15))
        .keep_alive_timeout(Duration::from_secs(20));
    match endpoint.uri().scheme_str() {
        Some("http") => Ok(endpoint),
        Some("https") => endpoint
            .tls_config(ClientTlsConfig::new().with_native_roots())
            .map_err(ConnectError::Tls),
        _ => Err(invalid()),
    }
}

/// The `authorization` header of one token.
#[derive(Clone)]
pub struct Bearer(MetadataValue<Ascii>);

impl Bearer {
    /// Takes a token as a file holds it: white space around it is ignored.
    pub fn new(token: &str) -> Result<Self, ConnectError> {
        let token = token.trim();
        if token.is_empty() || !token.is_ascii() {
            return Err(ConnectError::Token);
        }
        let mut header: MetadataValue<Ascii> =
            format!("Bearer {token}").parse().map_err(|_| ConnectError::Token)?;
        header.set_sensitive(true);
        Ok(Self(header))
    }

    /// `channel`, with this token on every call.
    pub fn authorize(&self, channel: Channel) -> Authorized {
        InterceptedService::new(channel, self.clone())
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}
