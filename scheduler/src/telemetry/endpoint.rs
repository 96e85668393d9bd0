//! `/metrics`, `/livez` and `/readyz`.

use std::{
    collections::VecDeque,
    convert::Infallible,
    net::{self, SocketAddr},
    sync::{Arc, OnceLock},
    time::Duration,
};

use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::encoding::text::encode;
use tokio::{
    net::TcpListener,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{TelemetryError, gauges, metrics::Metrics};
use crate::engine::{Engine, Progress};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// If the engine takes longer to answer, the page goes without the fleet's gauges.
const PATIENCE: Duration = Duration::from_secs(3);

/// No token is asked for here, so callers must not be able to use up the process's descriptors.
/// The oldest connection gives way, so that silent ones keep no probe out.
const CONNECTIONS: usize = 64;
const CONNECTION_LIFE: Duration = Duration::from_secs(10);

pub(super) fn bind(address: SocketAddr) -> Result<net::TcpListener, TelemetryError> {
    let listener = net::TcpListener::bind(address).map_err(TelemetryError::Listen)?;
    listener.set_nonblocking(true).map_err(TelemetryError::Listen)?;
    Ok(listener)
}

pub(super) fn serve(
    listener: &net::TcpListener,
    metrics: Arc<Metrics>,
    engine: Arc<OnceLock<Engine>>,
) -> Result<impl Future<Output = ()> + use<>, TelemetryError> {
    let listener = listener.try_clone().and_then(TcpListener::from_std);
    let listener = listener.map_err(TelemetryError::Listen)?;
    Ok(async move {
        let mut connections = VecDeque::<AbortOnDropHandle<_>>::new();
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            connections.retain(|connection| !connection.is_finished());
            if connections.len() == CONNECTIONS {
                connections.pop_front();
            }
            let (metrics, engine) = (metrics.clone(), engine.clone());
            let service = service_fn(move |request| {
                answer(request.uri().path().to_owned(), metrics.clone(), engine.get().cloned())
            });
            let connection = (http1::Builder::new().timer(TokioTimer::new()).keep_alive(false))
                .serve_connection(TokioIo::new(stream), service);
            let serving = tokio::spawn(timeout(CONNECTION_LIFE, connection));
            connections.push_back(AbortOnDropHandle::new(serving));
        }
    })
}

async fn answer(
    path: String,
    metrics: Arc<Metrics>,
    engine: Option<Engine>,
) -> Result<Response<String>, Infallible> {
    let hangs = engine.as_ref().is_some_and(|it| *it.progress().borrow() == Progress::Hung);
    let is_ready = engine.as_ref().is_some_and(Engine::is_ready);
    let (status, text) = match path.as_str() {
        "/metrics" => return Ok(page(metrics, engine.filter(|_| is_ready)).await),
        "/livez" if hangs => (StatusCode::SERVICE_UNAVAILABLE, "hung"),
        "/livez" => (StatusCode::OK, "alive"),
        "/readyz" if is_ready => (StatusCode::OK, "serving"),
        "/readyz" => (StatusCode::SERVICE_UNAVAILABLE, "not serving"),
        _ => (StatusCode::NOT_FOUND, "try /metrics, /livez or /readyz"),
    };
    let mut response = Response::new(format!("{text}\n"));
    *response.status_mut() = status;
    Ok(response)
}

async fn page(metrics: Arc<Metrics>, leader: Option<Engine>) -> Response<String> {
    let of_leader = async {
        let metrics = metrics.clone();
        let engine = leader.as_ref()?;
        let reading = engine.read(move |view| Ok(gauges::read(true, Some(&view.fleet), &metrics)));
        timeout(PATIENCE, reading).await.ok()?.ok()
    };
    let gauges = of_leader.await.unwrap_or_else(|| gauges::read(leader.is_some(), None, &metrics));
    let mut text = String::new();
    let written = metrics.write(&mut text).and_then(|()| encode(&mut text, &gauges));
    let mut response = Response::new(text);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(OPEN_METRICS));
    if written.is_err() {
        *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
    }
    response
}
