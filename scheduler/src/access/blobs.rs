//! Who may read which archive, and who may refer to it.
//!
//! Archives belong to no namespace, and their digests are no secret. Whoever can put a digest into
//! a spec, a state or a result can have its content, so a limited token must show that it has the
//! content already, by uploading it.

use std::{
    collections::{HashMap, HashSet},
    mem,
    ops::Bound,
    sync::{Arc, Mutex, PoisonError},
};

use windlass_core::{Digest, Name, Namespaces, Role, Time};
use windlass_spec::limits;

use super::{Caller, issuers::Identity};
use crate::engine::View;

/// What one caller has uploaded lately: always enough for the largest apply.
#[derive(Default)]
pub(super) struct Uploads {
    newer: HashSet<String>,
    older: HashSet<String>,
}

/// Those of identities, whose tokens are not kept.
#[derive(Default)]
pub(super) struct UploadsByName(Mutex<HashMap<String, (Time, SharedUploads)>>);

type SharedUploads = Arc<Mutex<Uploads>>;

/// Past this many names, the half whose tokens expire first is forgotten. They upload again.
const NAMES: usize = 10_000;

impl UploadsByName {
    pub fn of(&self, identity: &Identity) -> SharedUploads {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() >= NAMES {
            let mut expiries = Vec::from_iter(all.values().map(|it| it.0));
            let middle = *expiries.select_nth_unstable(NAMES / 2).1;
            all.retain(|_, (expires, _)| *expires > middle);
        }
        let (expires, uploads) = all.entry(identity.name.clone()).or_default();
        *expires = identity.expires;
        uploads.clone()
    }
}

impl Caller {
    /// States are archives too, and those of all namespaces are only an admin's or a runner's.
    fn reaches_all_archives(&self) -> bool {
        self.has(Role::Admin, &Namespaces::All)
            || self.token.grant.role == Role::Runner && *self.namespaces() == Namespaces::All
    }

    pub fn note_upload(&self, digest: &str) {
        if self.reaches_all_archives() {
            return;
        }
        let mut uploads = self.uploads.lock().unwrap_or_else(PoisonError::into_inner);
        if uploads.newer.len() >= limits::APPLY_DOCUMENTS {
            uploads.older = mem::take(&mut uploads.newer);
        }
        uploads.newer.insert(digest.to_owned());
    }

    /// Whether it may refer to an archive with no more proof.
    pub fn has_content(&self, digest: &str) -> bool {
        if self.reaches_all_archives() {
            return true;
        }
        let uploads = self.uploads.lock().unwrap_or_else(PoisonError::into_inner);
        uploads.newer.contains(digest) || uploads.older.contains(digest)
    }

    /// Whether only namespaces beyond its reach use an archive. This visits every resource.
    pub fn is_foreign(&self, view: &View, digest: &Digest) -> bool {
        let mut users = users(view, digest).peekable();
        users.peek().is_some() && !users.any(|namespace| self.namespaces().covers(namespace))
    }

    pub fn may_download(&self, view: &View, digest: &Digest) -> bool {
        if self.token.grant.role == Role::Runner {
            let mut previews = view
                .fleet
                .attempts()
                .of_previews()
                .filter(|it| it.runner.token() == self.token.name);
            let is_previewed = previews.any(|it| {
                it.archives.contains(digest) || view.states.has_blob(&it.resource, digest)
            });
            return is_previewed
                || view.fleet.attempts().worked_on_by(&self.token.name).any(|resource| {
                    let name = Name::new(&resource.metadata().namespace, &resource.metadata().name);
                    resource.uses_blob(digest) || view.states.has_blob(&name, digest)
                });
        }
        let mut resources = view.fleet.outlines(Bound::<&Name>::Unbounded);
        self.has_content(&digest.0)
            || users(view, digest)
                .any(|namespace| self.has(Role::Admin, &Namespaces::only(namespace)))
            || resources.any(|it| {
                self.namespaces().covers(&it.metadata().namespace)
                    && it.uses_blob(digest)
                    && it.resource().source().is_some_and(|it| it.digest == *digest)
            })
    }
}

/// The namespace of each resource and state that refers to an archive.
fn users<'a>(view: &'a View, digest: &'a Digest) -> impl Iterator<Item = &'a String> {
    let resources = view.fleet.outlines(Bound::<&Name>::Unbounded);
    let resources = resources.filter(|it| it.uses_blob(digest)).map(|it| &it.metadata().namespace);
    let states = view.states.all().filter(|(name, ..)| view.states.has_blob(name, digest));
    resources.chain(states.map(|(name, ..)| &name.namespace))
}
