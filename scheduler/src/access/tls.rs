//! The server's side of TLS, with files that may change while it runs.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use rustls::{ServerConfig, server::WebPkiClientVerifier, sign::SingleCertAndKey};
use tokio::{
    net::TcpStream,
    sync::{Semaphore, mpsc},
    task::spawn_blocking,
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_stream::{Stream, StreamExt, wrappers::ReceiverStream};
use windlass_proto::tls::{Pem, TlsError, provider};

use crate::Tls;

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// Anyone who can connect can fail a handshake, and must not fill the log with it.
const BETWEEN_WARNINGS: Duration = Duration::from_secs(10);

/// Makes TLS connections of TCP ones, each with the files as they are at that moment.
pub(crate) struct Acceptor {
    paths: Tls,
    current: Mutex<Current>,
    /// Its one permit is leave to warn of a failed handshake.
    warning: Semaphore,
}

struct Current {
    files: Files,
    config: Arc<ServerConfig>,
    /// What was last logged of files that could not be used.
    complaint: Option<String>,
}

#[derive(PartialEq)]
struct Files {
    cert: Pem,
    key: Pem,
    client_ca: Option<Pem>,
}

impl Files {
    fn read(paths: &Tls) -> Result<Self, TlsError> {
        Ok(Self {
            cert: Pem::read(&paths.cert)?,
            key: Pem::read(&paths.key)?,
            client_ca: paths.client_ca.as_deref().map(Pem::read).transpose()?,
        })
    }

    /// A new configuration resumes no session of an old one, whose client may no longer be trusted.
    fn config(&self) -> Result<Arc<ServerConfig>, TlsError> {
        let identity = SingleCertAndKey::from(self.cert.with_key(&self.key)?);
        let provider = Arc::new(provider());
        let clients = match &self.client_ca {
            Some(ca) => {
                ca.verifier()?.of_clients().map_err(|error| ca.lacks("PEM certificates", error))?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| self.cert.lacks("a certificate for TLS 1.2 or 1.3", error))?
            .with_client_cert_verifier(clients)
            .with_cert_resolver(Arc::new(identity));
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Arc::new(config))
    }
}

impl Acceptor {
    pub fn new(paths: &Tls) -> Result<Self, TlsError> {
        let files = Files::read(paths)?;
        let current = Current { config: files.config()?, files, complaint: None };
        Ok(Self { paths: paths.clone(), current: Mutex::new(current), warning: Semaphore::new(1) })
    }

    /// The connections whose handshake succeeds. A slow one holds up no other.
    pub fn secure(
        self,
        incoming: impl Stream<Item = io::Result<TcpStream>> + Send + 'static,
    ) -> impl Stream<Item = io::Result<TlsStream<TcpStream>>> {
        let (acceptor, (sender, secured)) = (Arc::new(self), mpsc::channel(16));
        tokio::spawn(async move {
            let mut incoming = std::pin::pin!(incoming.filter_map(Result::ok));
            loop {
                let connection = tokio::select! {
                    Some(connection) = incoming.next() => connection,
                    () = sender.closed() => return,
                };
                let (acceptor, sender) = (acceptor.clone(), sender.clone());
                tokio::spawn(async move {
                    let client = connection.peer_addr().ok();
                    match acceptor.clone().handshake(connection).await {
                        Ok(connection) => drop(sender.send(Ok(connection)).await),
                        Err(error) => {
                            drop(sender);
                            acceptor.tell_of_failure(client, &error).await;
                        }
                    }
                });
            }
        });
        ReceiverStream::new(secured)
    }

    async fn handshake(self: Arc<Self>, connection: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let config = spawn_blocking(move || self.config()).await?;
        timeout(HANDSHAKE_TIME, TlsAcceptor::from(config).accept(connection)).await?
    }

    /// A refused client often learns only that its connection was closed. One that hangs up or
    /// stays silent, as a TCP probe does, is no news.
    async fn tell_of_failure(&self, client: Option<SocketAddr>, error: &io::Error) {
        let client = client.map(tracing::field::display);
        if error.kind() == io::ErrorKind::InvalidData
            && let Ok(_leave) = self.warning.try_acquire()
        {
            tracing::warn!(client, %error, "a TLS handshake failed");
            sleep(BETWEEN_WARNINGS).await;
        } else {
            tracing::debug!(client, %error, "a TLS handshake failed");
        }
    }

    /// Reading three small files costs less than the handshake that follows. Blocks.
    fn config(&self) -> Arc<ServerConfig> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let reloaded = Files::read(&self.paths).and_then(|files| {
            if files != current.files {
                (current.config, current.files) = (files.config()?, files);
                tracing::info!("took up the changed TLS files");
            }
            Ok(())
        });
        let complaint = reloaded.err().map(|error| error.to_string());
        if let Some(error) = complaint.as_ref().filter(|_| complaint != current.complaint) {
            tracing::warn!(%error, "going on with the earlier TLS files");
        }
        current.complaint = complaint;
        current.config.clone()
    }
}
