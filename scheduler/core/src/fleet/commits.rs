//! A commit reaches all that follow its ref at once. So it reaches a dependency before its dependant,
//! whichever of them has fetched it first.

use super::Fleet;
use crate::{
    model::{JobId, RunnerId, Snapshot},
    resource::Resource,
    source::Resolution,
};

impl Fleet {
    /// Takes a runner's answer about a git ref. If the ref has moved, its other followers fetch it
    /// too, and until each has, it starts no run and is not Ready to its dependants.
    pub(super) fn take_source(
        &mut self,
        runner: &RunnerId,
        job: JobId,
        result: Result<Snapshot, String>,
    ) {
        let commit_of = |fleet: &Self, uid| fleet.by_uid(uid)?.commit().map(String::from);
        let (uid, before) = (job.resource, commit_of(self, job.resource));
        let is_taken =
            self.with_resource(uid, |it, env, out| it.report_source(runner, job, result, env, out));
        self.pending.insert(uid);
        let Some((spec, commit)) =
            self.by_uid(uid).map(|it| it.declared().clone()).zip(commit_of(self, uid))
        else {
            return;
        };
        let resolution = Resolution { commit: commit.clone(), at: self.dispatcher.now() };
        // An answer that is no news to its own resource wakes no other. Two mirrors that differ
        // would otherwise keep their followers fetching by turns.
        let is_new = is_taken == Some(true) && self.index.refs_mut().note(&spec, resolution);
        if is_taken != Some(true) || before.as_ref() == Some(&commit) {
            return;
        }
        let mut followers = if is_new { self.index.refs().followers(&spec) } else { Vec::new() };
        // A parent's children and peers follow from other namespaces too, or it would be Ready at a commit
        // that they lack.
        let before = before.as_deref();
        if let Some(parent) = self.by_uid(uid).filter(|_| spec.is_parent()) {
            let children = self
                .descendants(uid)
                .filter(|it| spec.follows_same((before, it.commit()), it.declared()));
            followers.extend(children.chain(self.peers(parent, before)).map(Resource::uid));
        }
        followers.sort_unstable();
        followers.dedup();
        for other in followers {
            if commit_of(self, other).as_ref() != Some(&commit) {
                self.with_resource(other, |resource, _, _| resource.expect_commit(&commit));
                self.pending.insert(other);
            }
            if let Some(resource) = self.index.get(other) {
                self.handovers.update(resource, &mut self.pending);
            }
        }
    }
}
