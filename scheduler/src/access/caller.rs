//! Whoever holds one token.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio_util::sync::CancellationToken;
use tonic::{Code, Request, Status};
use windlass_core::{Name, Namespaces, Requester, Time, Token};
use windlass_spec::DEFAULT_NAMESPACE;

use super::blobs::Uploads;
use crate::{
    engine::Clock,
    refusal::{self, invalid},
};

pub(crate) struct Caller {
    pub token: Token,
    pub requester: Requester,
    pub(super) uploads: Mutex<Uploads>,
    dismissed: CancellationToken,
}

/// How soon an open stream notices that the wall clock has been set past its token's expiry.
const RECHECK: Duration = Duration::from_secs(60);

/// Who sent a request, and what it says.
pub(crate) fn open<T>(request: Request<T>) -> Result<(Arc<Caller>, T), Status> {
    let (_, mut extensions, message) = request.into_parts();
    let caller = extensions.remove().ok_or_else(|| Status::internal("no token was checked"))?;
    Ok((caller, message))
}

impl Caller {
    pub(super) fn new(token: Token) -> Arc<Self> {
        let requester =
            Requester { name: token.name.clone(), namespaces: token.grant.namespaces.clone() };
        let (uploads, dismissed) = Default::default();
        Arc::new(Self { token, requester, uploads, dismissed })
    }

    pub fn namespaces(&self) -> &Namespaces {
        &self.requester.namespaces
    }

    pub fn is_limited(&self) -> bool {
        *self.namespaces() != Namespaces::All
    }

    /// What a request names, if the caller reaches it.
    pub fn name(&self, namespace: &str, name: &str) -> Result<Name, Status> {
        let namespace = self.namespace(namespace)?;
        if name.is_empty() {
            return Err(invalid("name", "is required"));
        }
        Ok(Name::new(namespace, name))
    }

    /// One namespace, or for `*` all that the caller reaches.
    pub fn scope(&self, text: &str) -> Result<Namespaces, Status> {
        Ok(match text {
            "*" => self.namespaces().clone(),
            _ => Namespaces::Only([self.namespace(text)?.to_owned()].into()),
        })
    }

    fn namespace<'a>(&self, text: &'a str) -> Result<&'a str, Status> {
        let namespace = if text.is_empty() { DEFAULT_NAMESPACE } else { text };
        self.requester.check(namespace).map_err(refusal::from_core)?;
        Ok(namespace)
    }

    /// PERMISSION_DENIED, with a sentence that goes on from the token's name.
    pub fn denied(&self, rest: impl std::fmt::Display) -> Status {
        refusal::status(Code::PermissionDenied, format!("the token `{}` {rest}", self.token.name))
    }

    pub(super) fn dismiss(&self) {
        self.dismissed.cancel();
    }

    /// Refuses a token that has ended.
    pub(super) fn check(&self, now: Time) -> Result<(), Status> {
        match self.token.ended(now) {
            None => Ok(()),
            Some(_) => Err(self.ended(self.token.revoked.is_some())),
        }
    }

    /// Waits until the token is revoked or expires.
    pub async fn end(self: Arc<Self>, clock: Clock) -> Status {
        let expiry = async {
            match self.token.expires {
                Some(expires) => {
                    while clock.calendar() < expires {
                        tokio::time::sleep(expires.since(clock.calendar()).min(RECHECK)).await;
                    }
                }
                None => pending().await,
            }
        };
        self.ended(self.dismissed.run_until_cancelled(expiry).await.is_none())
    }

    fn ended(&self, revoked: bool) -> Status {
        let how = if revoked { "been revoked" } else { "expired" };
        let advice = match self.token.created {
            Some(_) => "an admin can make another with `windlass token create`",
            None => "use another, or replace the scheduler's file of it and restart the scheduler",
        };
        Status::unauthenticated(format!("the token `{}` has {how}; {advice}", self.token.name))
    }
}
