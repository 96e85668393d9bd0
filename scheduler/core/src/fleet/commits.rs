//! One commit reaches a dependency before its dependant, whichever of them fetches first.

use std::collections::BTreeSet;

use super::Fleet;
use crate::model::Uid;

impl Fleet {
    /// Has all that is upstream of a resource with new content, and that follows the same ref, fetch
    /// that ref too. Until each has, it is not Ready to its dependants.
    pub(super) fn refetch_upstream(&mut self, uid: Uid) {
        let Some((spec, snapshot)) =
            self.index.get(uid).and_then(|it| Some((it.current().clone(), it.source()?)))
        else {
            return;
        };
        let (mut seen, mut next) =
            (BTreeSet::new(), Vec::from_iter(self.index.dependencies(&spec)));
        while let Some(uid) = next.pop() {
            let Some(resource) = self.index.get(uid).filter(|_| seen.insert(uid)) else {
                continue;
            };
            next.extend(self.index.dependencies(resource.current()));
            let is_same_ref = (resource.current().git().zip(spec.git()))
                .is_some_and(|(own, new)| own.url == new.url && own.reference == new.reference);
            if is_same_ref && resource.source().is_some_and(|it| it.commit != snapshot.commit) {
                self.with_resource(uid, |resource, _, _| resource.suspect_source());
                self.pending.insert(uid);
            }
        }
    }
}
