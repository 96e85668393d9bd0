//! A commit reaches all that follow its ref at once. So it reaches a dependency before its dependant,
//! whichever of them has fetched it first.

use super::{moves, reconciler::Reconciler};
use crate::{
    model::{JobId, RunnerId, Snapshot},
    resource::{Resource, reports},
};

/// Takes a runner's answer about a git ref. If the ref has moved, its other followers fetch it
/// too, and until each has, it starts no run and is not Ready to its dependants.
pub(super) fn take_source(
    reconciler: &mut Reconciler,
    runner: &RunnerId,
    job: JobId,
    result: Result<Snapshot, String>,
) {
    let commit_of = |it: &Reconciler, uid| it.registry().index.get(uid)?.commit().map(String::from);
    let (uid, before) = (job.resource, commit_of(reconciler, job.resource));
    let is_taken = reconciler.with_resource(uid, |it, env, out| {
        reports::report_source(it, runner, job, result, env, out)
    });
    reconciler.wake(uid);
    let Some((spec, commit)) = reconciler
        .registry()
        .index
        .get(uid)
        .map(|it| it.declared().clone())
        .zip(commit_of(reconciler, uid))
    else {
        return;
    };
    // An answer that is no news to its own resource wakes no other. Two mirrors that differ
    // would otherwise keep their followers fetching by turns.
    let is_new = is_taken == Some(true) && reconciler.note_ref(&spec, commit.clone());
    if is_taken != Some(true) || before.as_ref() == Some(&commit) {
        return;
    }
    let mut followers =
        if is_new { reconciler.registry().index.refs().followers(&spec) } else { Vec::new() };
    // A parent's children and peers follow from other namespaces too, or it would be Ready at a commit
    // that they lack.
    let before = before.as_deref();
    if let Some(parent) = reconciler.registry().index.get(uid).filter(|_| spec.is_parent()) {
        let children = reconciler
            .registry()
            .descendants(uid)
            .filter(|it| spec.follows_same((before, it.commit()), it.declared()));
        followers.extend(
            children.chain(moves::peers(reconciler.registry(), parent, before)).map(Resource::uid),
        );
    }
    followers.sort_unstable();
    followers.dedup();
    for other in followers {
        if commit_of(reconciler, other).as_ref() != Some(&commit) {
            reconciler
                .with_resource(other, |resource, _, _| reports::expect_commit(resource, &commit));
            reconciler.wake(other);
        }
        reconciler.update_handovers(other);
    }
}
