//! Which cluster a task's objects are in.
//!
//! In any other they would all seem to be gone: an apply would make them a second time, and a
//! deletion would be done at once.

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use windlass_proto::v1::Verb;

use super::{access::Settings, api::Api, object::ObjectRef};
use crate::{
    archive::hex,
    attempt::{Context, DriverError},
};

/// How a cluster is reached. It may have several addresses, and its authority may be renewed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    server: String,
    /// A digest of the certificates that are trusted for it, unless those are the system's.
    authority: Option<String>,
}

impl Endpoint {
    pub fn server(&self) -> &str {
        &self.server
    }

    pub fn of(Settings { config, authority, .. }: &Settings) -> Self {
        let given = authority.clone().or_else(|| config.root_cert.as_ref().map(|it| it.concat()));
        let authority = given.map(|it| short_digest(it.trim_ascii()));
        Self { server: config.cluster_url.to_string(), authority }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    endpoint: Endpoint,
    /// That of the namespace `kube-system`, if the task may read it.
    uid: Option<String>,
}

/// What a task knows of its cluster when an attempt begins.
pub struct Known<'a> {
    pub identity: &'a mut Option<Identity>,
    pub owns_objects: bool,
    /// An earlier attempt of this use of the task has made the check.
    pub is_checked: bool,
    /// The task's `previousCluster`.
    pub previous: Option<&'a str>,
}

/// Records the cluster that `api` reaches, or fails if the task's objects are in another. Says
/// whether the task moves, and so is to forget them.
pub async fn check(
    context: &Context,
    api: &mut Api,
    known: Known<'_>,
) -> Result<bool, DriverError> {
    let endpoint = api.connection.endpoint.clone();
    let is_proof = endpoint.authority.is_some() || known.is_checked;
    if known.identity.as_ref().is_some_and(|it| it.endpoint == endpoint && is_proof) {
        return Ok(false);
    }
    let system = ObjectRef::of_namespace("kube-system");
    let uid = match api.get(&system).await {
        Ok(live) => live.and_then(|it| it["metadata"]["uid"].as_str().map(String::from)),
        Err(error) if error.is_lasting() => None,
        Err(error) => return Err(error.error("identify", &"the cluster")),
    };
    let mut reached = Identity { endpoint, uid };
    let mut moves = false;
    match known.identity.as_ref().filter(|_| known.owns_objects) {
        None => {}
        Some(old) if old.is_same(&reached) => reached.uid = reached.uid.or(old.uid.clone()),
        Some(old) if context.intent() == Verb::Apply && known.previous == Some(&old.id()) => {
            moves = true;
        }
        // The next attempt may reach a runner that has the right kubeconfig.
        Some(old) => {
            return Err(DriverError::transient(format!(
                "the task's objects are in the cluster at {}, and it has reached another, at {}. \
                 Check `kubeconfig`, `context` and `runnerSelector`. To move, and leave them where \
                 they are, set `previousCluster: {}`",
                old.endpoint.server,
                reached.endpoint.server,
                old.id()
            )));
        }
    }
    *known.identity = Some(reached);
    Ok(moves)
}

impl Identity {
    fn is_same(&self, other: &Self) -> bool {
        let (own, others) = (&self.endpoint, &other.endpoint);
        match (
            self.uid.as_ref().zip(other.uid.as_ref()),
            own.authority.as_ref().zip(others.authority.as_ref()),
        ) {
            (Some((a, b)), _) | (None, Some((a, b))) => a == b,
            (None, None) => own.server == others.server,
        }
    }

    fn id(&self) -> String {
        let Endpoint { server, authority } = &self.endpoint;
        let name = self.uid.as_ref().or(authority.as_ref()).unwrap_or(server);
        format!("cluster-{}", short_digest(name.as_bytes()))
    }
}

fn short_digest(bytes: &[u8]) -> String {
    hex(&digest(&SHA256, bytes).as_ref()[..6])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_evidence_that_both_have_decides() {
        let cluster = |text: &str| {
            let part = |at: usize| Some(text[at..=at].to_owned()).filter(|it| it != "-");
            Identity {
                endpoint: Endpoint { server: text[..1].into(), authority: part(1) },
                uid: part(2),
            }
        };
        // The server, the authority and the uid.
        for (a, b, is_same) in [
            ("aaa", "bba", true),
            ("aaa", "aab", false),
            ("aaa", "ba-", true),
            ("aa-", "ab-", false),
            ("a--", "aa-", true),
            ("a--", "b-a", false),
        ] {
            assert_eq!(cluster(a).is_same(&cluster(b)), is_same, "{a} {b}");
        }
    }
}
