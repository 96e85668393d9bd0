//! Who follows which git ref, and what was last heard of each.

use std::collections::{BTreeMap, BTreeSet};

use windlass_spec::{GitSource, Labels};

use crate::{
    model::Uid,
    revision::{FollowedRef, Spec},
    source::Resolution,
};

#[derive(Default)]
pub(super) struct Refs(BTreeMap<FollowedRef, Followers>);

#[derive(Default)]
struct Followers {
    uids: BTreeSet<Uid>,
    /// The latest answer that any of them has had. It is not stored.
    latest: Option<(Access, Resolution)>,
}

/// How a resource asks: its git source but for the path, and its runners.
type Access = (Option<GitSource>, Labels);

fn access(spec: &Spec) -> Access {
    (
        spec.git().map(|git| GitSource { path: None, ..git.clone() }),
        spec.resolved.runner_selector.clone(),
    )
}

impl Refs {
    pub fn link(&mut self, uid: Uid, spec: &Spec) {
        if let Some(followed) = spec.followed_ref() {
            self.0.entry(followed).or_default().uids.insert(uid);
        }
    }

    pub fn unlink(&mut self, uid: Uid, spec: &Spec) {
        if let Some(followed) = spec.followed_ref()
            && self
                .0
                .get_mut(&followed)
                .is_some_and(|it| it.uids.remove(&uid) && it.uids.is_empty())
        {
            self.0.remove(&followed);
        }
    }

    /// All that follow the ref of `spec`.
    pub fn followers(&self, spec: &Spec) -> Vec<Uid> {
        self.of(spec).iter().flat_map(|it| &it.uids).copied().collect()
    }

    /// The latest answer about the ref of `spec`, if that was asked for as `spec` would ask.
    pub fn resolution(&self, spec: &Spec) -> Option<&Resolution> {
        let (by, resolution) = self.of(spec)?.latest.as_ref()?;
        (*by == access(spec)).then_some(resolution)
    }

    /// Takes an answer, and says whether its commit is another than that of the last.
    pub fn note(&mut self, spec: &Spec, resolution: Resolution) -> bool {
        let Some(followers) = spec.followed_ref().and_then(|it| self.0.get_mut(&it)) else {
            return false;
        };
        let is_new = followers.latest.as_ref().is_none_or(|(_, it)| it.commit != resolution.commit);
        followers.latest = Some((access(spec), resolution));
        is_new
    }

    fn of(&self, spec: &Spec) -> Option<&Followers> {
        self.0.get(&spec.followed_ref()?)
    }
}
