//! A logged-in connection to an API server, and the exchange of one request for its answer.

use std::{sync::Arc, time::Duration};

use http::{Request, Response, StatusCode};
use jiff::Timestamp;
use kube::{Client, client::Body, core::Status};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};
use windlass_spec::ClusterAccess;

use super::{
    access::{self, Settings},
    credentials::{Credential, CredentialKey},
    error::ApiError,
    identity::Endpoint,
    transport,
};
use crate::{
    attempt::{Context, DriverError, Stop},
    services::Services,
};

const TIMEOUT: Duration = Duration::from_secs(60);
/// How long one request sits out `Retry-After` in all. A longer wait is left to the scheduler, so
/// that it takes no slot.
const THROTTLING: Duration = Duration::from_secs(10);

pub struct Connection {
    pub client: Client,
    pub endpoint: Endpoint,
    stop: Stop,
    services: Arc<Services>,
    /// Where the credential is kept, if it came from a plugin.
    credential: Option<CredentialKey>,
}

impl Connection {
    pub async fn open(context: &mut Context, cluster: &ClusterAccess) -> Result<Self, DriverError> {
        let mut settings = access::settings(cluster)?;
        let Some(plugin) = settings.config.auth_info.exec.take() else {
            return Self::new(context, &settings, None);
        };
        let key = CredentialKey::new(context, &settings.config.cluster_url, &plugin);
        if let Some(kept) = context.services.cluster_credentials.get(&key, Timestamp::now()) {
            kept.install(&mut settings.config.auth_info, &mut context.log.masks);
            let connection = Self::new(context, &settings, Some(key.clone()))?;
            // One that was revoked early must not cost the task an attempt.
            let answer = connection.get::<serde::de::IgnoredAny>("/api").await;
            if !matches!(answer, Err(ApiError::CredentialRefused)) {
                return Ok(connection);
            }
        }
        let fresh = Credential::ask(context, &plugin).await?;
        context.services.cluster_credentials.keep(key.clone(), fresh.clone(), Timestamp::now());
        fresh.install(&mut settings.config.auth_info, &mut context.log.masks);
        Self::new(context, &settings, Some(key))
    }

    fn new(
        context: &Context,
        settings: &Settings,
        credential: Option<CredentialKey>,
    ) -> Result<Self, DriverError> {
        let client = transport::client(settings).map_err(access::unusable)?;
        Ok(Self {
            client,
            endpoint: Endpoint::of(settings),
            stop: context.stop.clone(),
            services: context.services.clone(),
            credential,
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        let request = Request::get(path).body(Vec::new());
        self.send(request.map_err(|error| ApiError::Unsendable(error.to_string()))?).await
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        request: Request<Vec<u8>>,
    ) -> Result<T, ApiError> {
        // The parser's own words could quote a Secret.
        let garbled = |_| ApiError::Unreachable("its answer is not Kubernetes' JSON".into());
        serde_json::from_str(&self.text(request).await?).map_err(garbled)
    }

    pub async fn text(&self, request: Request<Vec<u8>>) -> Result<String, ApiError> {
        let mut waited = Duration::ZERO;
        loop {
            let response = self.bounded(self.client.send(request.clone().map(Body::from))).await?;
            let (head, body) = response.into_parts();
            let body = self.bounded(body.collect_bytes()).await?;
            if head.status.is_success() {
                return Ok(String::from_utf8_lossy(&body).into_owned());
            }
            let status = head.status;
            let is_busy = status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error();
            let asked = crate::http::retry_after(&Response::from_parts(head, "").into());
            let Some(retry_after) = asked.filter(|_| is_busy) else {
                return Err(self.refusal(status, &body));
            };
            let pause = retry_after.max(Duration::from_secs(1));
            waited += pause;
            if waited > THROTTLING {
                return Err(ApiError::Throttled { message: message(status, &body), retry_after });
            }
            self.stop.unless_requested(sleep(pause)).await.map_err(|_| ApiError::Stopped)?;
        }
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> ApiError {
        // After a 403 someone may log the plugin in to an account with more rights.
        if let (Some(key), 401 | 403) = (&self.credential, status.as_u16()) {
            self.services.cluster_credentials.forget(key);
            if status == StatusCode::UNAUTHORIZED {
                return ApiError::CredentialRefused;
            }
        }
        ApiError::Refused { code: status.as_u16(), message: message(status, body) }
    }

    /// Gives `call` up when it takes too long, or the task is stopped.
    pub async fn bounded<T>(
        &self,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ApiError> {
        match self.stop.unless_requested(timeout(TIMEOUT, call)).await {
            Ok(Ok(answer)) => Ok(answer?),
            Ok(Err(_)) => Err(ApiError::Unreachable("it did not answer in time".into())),
            Err(_) => Err(ApiError::Stopped),
        }
    }
}

/// A load balancer in front of the server answers in its own way.
fn message(status: StatusCode, body: &[u8]) -> String {
    let said = serde_json::from_slice::<Status>(body)
        .map_or_else(|_| String::from_utf8_lossy(body).trim().to_owned(), |it| it.message);
    if said.is_empty() { status.to_string() } else { said }
}
