//! The socket, and the services behind it.

use std::{fs, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use tokio::task::JoinHandle;
use tokio_stream::StreamExt;
use tokio_util::sync::CancellationToken;
use tonic::transport::{Identity, Server, ServerTlsConfig, server::TcpIncoming};
use tonic_health::{ServingStatus, server::HealthReporter};
use windlass_proto::{
    DESCRIPTORS, MAX_MESSAGE_BYTES,
    v1::{
        admin_server, blobs_server, resources_server, runners_server, runs_server, states_server,
        work_server, work_states_server,
    },
};

use super::{Api, auth::AuthLayer};
use crate::{
    Config, SchedulerError,
    data_dir::Tokens,
    engine::{Engine, Health},
    sessions::Work,
};

/// What health checks may ask about; the first is the server as a whole.
const SERVICES: [&str; 9] = [
    "",
    admin_server::SERVICE_NAME,
    blobs_server::SERVICE_NAME,
    resources_server::SERVICE_NAME,
    runners_server::SERVICE_NAME,
    runs_server::SERVICE_NAME,
    states_server::SERVICE_NAME,
    work_server::SERVICE_NAME,
    work_states_server::SERVICE_NAME,
];

/// A bound socket that is not yet served.
pub(crate) struct Listener {
    pub address: SocketAddr,
    incoming: TcpIncoming,
    server: Server,
}

impl Listener {
    pub fn bind(config: &Config) -> Result<Self, SchedulerError> {
        let mut server = Server::builder()
            .http2_keepalive_interval(Some(Duration::from_secs(30)))
            .http2_keepalive_timeout(Some(Duration::from_secs(60)));
        if let Some(tls) = &config.tls {
            let identity = Identity::from_pem(read(&tls.cert)?, read(&tls.key)?);
            let tls = ServerTlsConfig::new().identity(identity).timeout(Duration::from_secs(10));
            server = server.tls_config(tls).map_err(SchedulerError::Tls)?;
        }
        let failed = |source| SchedulerError::Listen { address: config.listen, source };
        let incoming = TcpIncoming::bind(config.listen).map_err(failed)?;
        Ok(Self {
            address: incoming.local_addr().map_err(failed)?,
            incoming: incoming.with_nodelay(Some(true)),
            server,
        })
    }

    /// Serves until `stop` is cancelled and the last call has ended.
    pub async fn serve(
        self,
        engine: Engine,
        tokens: Tokens,
        stop: CancellationToken,
    ) -> Result<JoinHandle<()>, SchedulerError> {
        let (reporter, health) = tonic_health::server::health_reporter();
        report(&reporter, ServingStatus::Serving).await;
        tokio::spawn(follow_health(engine.clone(), reporter));

        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let api = Api::new(engine.clone(), &tokens);
        let resources = resources_server::ResourcesServer::new(api.clone());
        let work = work_server::WorkServer::new(Work::new(engine));
        let router = (self.server.layer(AuthLayer(Arc::new(tokens))))
            .add_service(health)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?)
            .add_service(resources.max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(work.max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(runs_server::RunsServer::new(api.clone()))
            .add_service(runners_server::RunnersServer::new(api.clone()))
            .add_service(blobs_server::BlobsServer::new(api.clone()))
            .add_service(states_server::StatesServer::new(api.clone()))
            .add_service(work_states_server::WorkStatesServer::new(api.clone()))
            .add_service(admin_server::AdminServer::new(api));

        let incoming = self.incoming.then(|accepted| async {
            if let Err(error) = &accepted {
                // Out of file descriptors, accepting again at once would spin.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            accepted
        });
        Ok(tokio::spawn(async move {
            let served = router.serve_with_incoming_shutdown(incoming, stop.cancelled_owned());
            if let Err(error) = served.await {
                tracing::error!(%error, "the server stopped");
            }
        }))
    }
}

async fn follow_health(engine: Engine, reporter: HealthReporter) {
    let mut health = engine.health();
    while health.changed().await.is_ok() {
        let status = match *health.borrow_and_update() {
            Health::Serving => ServingStatus::Serving,
            _ => ServingStatus::NotServing,
        };
        report(&reporter, status).await;
    }
}

async fn report(reporter: &HealthReporter, status: ServingStatus) {
    for service in SERVICES {
        reporter.set_service_status(service, status).await;
    }
}

fn read(path: &Path) -> Result<Vec<u8>, SchedulerError> {
    fs::read(path).map_err(|source| SchedulerError::TlsFile { path: path.to_owned(), source })
}
