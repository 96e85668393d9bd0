//! Bearer tokens: checked before a request's body is read, and for as long as the call is open.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{HeaderMap, Request, Response, header::AUTHORIZATION};
use hyper::body::{Body as HttpBody, Frame};
use tonic::{Status, body::Body};
use tower::{Layer, Service};

use super::{Caller, Keyring, rules};
use crate::engine::{Clock, Engine};

type Pending<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Refuses every call that its token does not open.
#[derive(Clone)]
pub(crate) struct Gate {
    pub engine: Engine,
    pub keyring: Keyring,
}

impl<S> Layer<S> for Gate {
    type Service = Gated<S>;

    fn layer(&self, inner: S) -> Gated<S> {
        Gated { gate: Arc::new(self.clone()), inner }
    }
}

#[derive(Clone)]
pub(crate) struct Gated<S> {
    gate: Arc<Gate>,
    inner: S,
}

impl<S> Service<Request<Body>> for Gated<S>
where
    S: Service<Request<Body>, Response = Response<Body>>,
    S::Future: Send + 'static,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = Pending<Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let method = request.uri().path().strip_prefix('/').unwrap_or_default();
        if method.split_once('/').is_some_and(|(service, _)| rules::OPEN.contains(&service)) {
            return Box::pin(self.inner.call(request));
        }
        let caller = match admit(&self.gate, method, request.headers()) {
            Ok(caller) => caller,
            Err(status) => return Box::pin(async { Ok(status.into_http()) }),
        };
        let (clock, always_answered) = (self.gate.engine.clock, method == rules::REVOKE);
        request.extensions_mut().insert(caller.clone());
        let request = request.map(|body| guard(body, caller.clone(), clock, Err));
        let response = self.inner.call(request);
        if always_answered {
            return Box::pin(response);
        }
        Box::pin(async move { Ok(response.await?.map(|it| guard(it, caller, clock, trailers))) })
    }
}

fn admit(gate: &Gate, method: &str, headers: &HeaderMap) -> Result<Arc<Caller>, Status> {
    let Gate { engine, keyring } = gate;
    let secret = bearer(headers).ok_or_else(|| {
        Status::unauthenticated(
            "this call needs the header `authorization: Bearer TOKEN`; the first tokens are in \
             admin.token and runner.token in the scheduler's data directory",
        )
    })?;
    // Only a scheduler that serves knows which tokens have been made and revoked.
    if !engine.is_serving() {
        return Err(engine.unavailable());
    }
    let caller = keyring.find(secret).ok_or_else(|| {
        Status::unauthenticated(
            "the token is not one of this scheduler's; use one from `windlass token create`, or \
             from admin.token or runner.token in its data directory",
        )
    })?;
    caller.check(engine.clock.calendar())?;
    let grant = &caller.token.grant;
    rules::check(grant, method).map_err(|lack| {
        caller
            .denied(format!("has the role {} in {}; {method} {lack}", grant.role, grant.namespaces))
    })?;
    Ok(caller)
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

type LastFrame = fn(Status) -> Result<Frame<Bytes>, Status>;

/// One direction of a call, which ends when its token does.
struct Guarded {
    /// The body and the token's end; `None` after that.
    open: Option<(Body, Pending<Status>)>,
    last_frame: LastFrame,
}

fn guard(body: Body, caller: Arc<Caller>, clock: Clock, last_frame: LastFrame) -> Body {
    Body::new(Guarded { open: Some((body, Box::pin(caller.end(clock)))), last_frame })
}

fn trailers(status: Status) -> Result<Frame<Bytes>, Status> {
    let mut trailers = HeaderMap::new();
    status.add_header(&mut trailers)?;
    Ok(Frame::trailers(trailers))
}

impl HttpBody for Guarded {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Some((body, end)) = &mut self.open else {
            return Poll::Ready(None);
        };
        let Poll::Ready(status) = end.as_mut().poll(context) else {
            return Pin::new(body).poll_frame(context);
        };
        self.open = None;
        Poll::Ready(Some((self.last_frame)(status)))
    }

    fn is_end_stream(&self) -> bool {
        self.open.as_ref().is_none_or(|(body, _)| body.is_end_stream())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bearer_scheme_carries_a_token() {
        for (header, token) in
            [("Bearer t", Some("t")), ("bearer  t ", Some("t")), ("Basic t", None), ("t", None)]
        {
            let headers = [(AUTHORIZATION, header.parse().unwrap())].into_iter().collect();
            assert_eq!(bearer(&headers), token, "{header}");
        }
    }
}
