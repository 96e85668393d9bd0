//! Bearer tokens, checked before a request's body is read.

use std::{
    future::{Ready, ready},
    sync::Arc,
    task::{Context, Poll},
};

use http::{HeaderMap, Request, Response, header::AUTHORIZATION};
use subtle::ConstantTimeEq;
use tokio_util::either::Either;
use tonic::Status;
use tower::{Layer, Service};

use crate::data_dir::Tokens;

/// Who a call with the admin token is recorded as.
pub(super) const ADMIN: &str = "admin";

const OPEN: [&str; 3] = [
    "grpc.health.v1.Health",
    "grpc.reflection.v1.ServerReflection",
    "grpc.reflection.v1alpha.ServerReflection",
];

/// Refuses every call whose token does not open its service.
#[derive(Clone)]
pub(super) struct AuthLayer(pub Arc<Tokens>);

impl<S> Layer<S> for AuthLayer {
    type Service = Auth<S>;

    fn layer(&self, inner: S) -> Auth<S> {
        let tokens = self.0.clone();
        Auth { tokens, inner }
    }
}

#[derive(Clone)]
pub(super) struct Auth<S> {
    tokens: Arc<Tokens>,
    inner: S,
}

impl<S, In, Out> Service<Request<In>> for Auth<S>
where
    S: Service<Request<In>, Response = Response<Out>>,
    Out: Default,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = Either<S::Future, Ready<Result<S::Response, S::Error>>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        match check(&self.tokens, request.uri().path(), request.headers()) {
            Ok(()) => Either::Left(self.inner.call(request)),
            Err(status) => Either::Right(ready(Ok(status.into_http()))),
        }
    }
}

fn check(tokens: &Tokens, path: &str, headers: &HeaderMap) -> Result<(), Status> {
    let service = path.split('/').nth(1).unwrap_or_default();
    if OPEN.contains(&service) {
        return Ok(());
    }
    let given = bearer(headers).ok_or_else(|| {
        Status::unauthenticated(
            "this call needs the header `authorization: Bearer TOKEN`; the tokens are in \
             admin.token and runner.token in the scheduler's data directory",
        )
    })?;
    let is = |token: &str| bool::from(given.as_bytes().ct_eq(token.as_bytes()));
    match (service, is(&tokens.admin), is(&tokens.runner)) {
        (_, false, false) => Err(Status::unauthenticated(
            "the token is not one of this scheduler's; the tokens are in admin.token and \
             runner.token in its data directory",
        )),
        ("windlass.v1.Work" | "windlass.v1.WorkStates", _, false) => {
            Err(Status::permission_denied(
                "this is the admin token; a runner needs the one in runner.token",
            ))
        }
        ("windlass.v1.Work" | "windlass.v1.WorkStates" | "windlass.v1.Blobs", ..)
        | (_, true, _) => Ok(()),
        _ => Err(Status::permission_denied(
            "this is the runners' token; this call needs the one in admin.token",
        )),
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

#[cfg(test)]
mod tests {
    use tonic::Code;

    use super::*;

    fn code(service: &str, header: Option<&str>) -> Code {
        let tokens = Tokens { admin: "adm".into(), runner: "run".into() };
        let headers = header.map(|value| (AUTHORIZATION, value.parse().unwrap()));
        let path = format!("/{service}/Method");
        check(&tokens, &path, &headers.into_iter().collect())
            .map_or_else(|s| s.code(), |()| Code::Ok)
    }

    #[test]
    fn each_token_opens_only_its_own_services() {
        for (service, admin, runner) in [
            ("Resources", Code::Ok, Code::PermissionDenied),
            ("Runs", Code::Ok, Code::PermissionDenied),
            ("Runners", Code::Ok, Code::PermissionDenied),
            ("Admin", Code::Ok, Code::PermissionDenied),
            ("Blobs", Code::Ok, Code::Ok),
            ("Work", Code::PermissionDenied, Code::Ok),
            ("States", Code::Ok, Code::PermissionDenied),
            ("WorkStates", Code::PermissionDenied, Code::Ok),
        ] {
            let service = format!("windlass.v1.{service}");
            assert_eq!(code(&service, Some("Bearer adm")), admin, "{service}");
            assert_eq!(code(&service, Some("bearer run")), runner, "{service}");
            assert_eq!(code(&service, None), Code::Unauthenticated, "{service}");
        }
    }

    #[test]
    fn only_the_whole_token_counts() {
        for header in ["Bearer ad", "Bearer admx", "Bearer ", "Basic adm", "adm"] {
            let code = code("windlass.v1.Runs", Some(header));
            assert_eq!(code, Code::Unauthenticated, "{header}");
        }
    }

    #[test]
    fn only_health_and_reflection_need_no_token() {
        for service in OPEN {
            assert_eq!(code(service, None), Code::Ok);
        }
        assert_eq!(code("grpc.health.v1.HealthX", None), Code::Unauthenticated);
    }
}
