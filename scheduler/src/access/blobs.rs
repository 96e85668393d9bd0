//! Who may read which archive, and who may refer to it.
//!
//! Archives belong to no namespace, and their digests are no secret. Whoever can put a digest into
//! a spec, a state or a result can have its content, so a limited token must show that it has the
//! content already, by uploading it.

use std::{collections::HashSet, mem, ops::Bound, sync::PoisonError};

use windlass_core::{Digest, Name, Role};
use windlass_spec::limits;

use super::Caller;
use crate::engine::View;

/// What one caller has uploaded lately: always enough for the largest apply.
#[derive(Default)]
pub(super) struct Uploads {
    newer: HashSet<String>,
    older: HashSet<String>,
}

impl Caller {
    pub fn note_upload(&self, digest: &str) {
        if !self.is_limited() {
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
        if !self.is_limited() {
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
            let mut previews =
                view.fleet.preview_attempts().filter(|it| it.runner.token() == self.token.name);
            let is_previewed = previews.any(|it| {
                it.archives.contains(digest) || view.states.has_blob(&it.resource, digest)
            });
            return is_previewed
                || view.fleet.worked_on_by(&self.token.name).any(|resource| {
                    let name = Name::new(&resource.metadata().namespace, &resource.metadata().name);
                    resource.uses_blob(digest) || view.states.has_blob(&name, digest)
                });
        }
        self.has_content(&digest.0)
            || users(view, digest).any(|namespace| self.namespaces().covers(namespace))
    }
}

/// The namespace of each resource and state that refers to an archive.
fn users<'a>(view: &'a View, digest: &'a Digest) -> impl Iterator<Item = &'a String> {
    let resources = view.fleet.resources(Bound::<&Name>::Unbounded);
    let resources = resources.filter(|it| it.uses_blob(digest)).map(|it| &it.metadata().namespace);
    let states = view.states.all().filter(|(name, ..)| view.states.has_blob(name, digest));
    resources.chain(states.map(|(name, ..)| &name.namespace))
}
