//! Serving HTTP, with a time limit on each wait for a browser. `axum::serve` sets none.

use std::{convert::Infallible, time::Duration};

use axum::{
    Router,
    extract::Request,
    middleware::{self, Next},
    response::Response,
    serve::Listener,
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, time::timeout};
use tonic::Code;

use super::Fault;

/// For a request's head, counted from the connection's start or from its last response.
const HEAD_TIME: Duration = Duration::from_secs(10);
/// For its body, and the call that it makes. A WebSocket has limits of its own.
const REQUEST_TIME: Duration = Duration::from_secs(60);

pub async fn serve(mut listener: TcpListener, router: Router) -> Infallible {
    let service = TowerToHyperService::new(router.layer(middleware::from_fn(in_time)));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME);
    loop {
        // This one waits out a lack of file descriptors.
        let (stream, _) = Listener::accept(&mut listener).await;
        let _ = stream.set_nodelay(true);
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service.clone()).with_upgrades());
    }
}

async fn in_time(request: Request, next: Next) -> Result<Response, Fault> {
    timeout(REQUEST_TIME, next.run(request)).await.map_err(|_| {
        Fault::new(Code::DeadlineExceeded, "the request took too long, and may have taken effect")
    })
}
