//! Requests for one ref that come together share one call to the remote.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Remote, SourceError, git::Git, hosts::shared, repository::Wanted};

/// The latest answer, and when it was asked for.
type Latest = tokio::sync::Mutex<Option<(Instant, Wanted)>>;

/// By remote, credentials included, and ref.
#[derive(Default)]
pub struct Lookups(Mutex<HashMap<(Remote, Lookup), Weak<Latest>>>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Lookup {
    Ref(String),
    /// The highest tag in this range of versions.
    Range(String),
}

/// One request's wish to know what a ref is.
pub struct Question {
    lookup: Lookup,
    arrived: Instant,
    latest: Arc<Latest>,
}

impl Lookups {
    pub fn question(&self, remote: &Remote, lookup: Lookup) -> Question {
        let latest = shared(&self.0, (remote.clone(), lookup.clone()), Latest::default);
        Question { lookup, arrived: Instant::now(), latest }
    }
}

impl Question {
    /// Takes another request's answer only if that was asked for after this question arose.
    pub async fn ask(self, git: &Git<'_>) -> Result<Wanted, SourceError> {
        let mut latest = git.request.until(self.latest.lock()).await?;
        if let Some((_, wanted)) = latest.as_ref().filter(|(asked, _)| *asked > self.arrived) {
            return Ok(wanted.clone());
        }
        let asked = Instant::now();
        let wanted = match &self.lookup {
            Lookup::Ref(name) => Wanted::look_up(git, name).await?,
            Lookup::Range(range) => Wanted::highest(git, range).await?,
        };
        *latest = Some((asked, wanted.clone()));
        Ok(wanted)
    }
}
