//! Keeping parents and their children in step.

use windlass_spec::Drift;

use super::Reconciler;
use crate::{
    fleet::families::News,
    model::{ParentLink, Uid},
    resource::{Resource, commands},
};

pub(in crate::fleet) fn set_link(reconciler: &mut Reconciler, uid: Uid, link: Option<ParentLink>) {
    reconciler.with_resource(uid, |child, _, _| child.set_parent(link));
    reconciler.wake(uid);
    tell_parent(reconciler, uid);
}

pub(in crate::fleet) fn drop_child(reconciler: &mut Reconciler, uid: Uid, revision: u64) {
    let link = reconciler.registry.index.get(uid).and_then(Resource::parent_link).cloned();
    set_link(
        reconciler,
        uid,
        link.map(|it| ParentLink { dropped: it.dropped.or(Some(revision)), ..it }),
    );
}

/// Tells a resource's parent how it is doing, and lets go of the children whose item it has lost.
pub(super) fn follow(reconciler: &mut Reconciler, uid: Uid) {
    tell_parent(reconciler, uid);
    let Some(view) = reconciler.registry.index.get(uid).map(Resource::view) else { return };
    let missing = view.declaration.missing_children.iter().map(|(item, _)| item);
    let is_lost = |key: &&String| view.inventory.iter().all(|(_, it)| it.record.key != **key);
    let lost: Vec<_> =
        reconciler.registry.families.items(uid).chain(missing).filter(is_lost).cloned().collect();
    if !lost.is_empty() {
        reconciler.with_resource(uid, |it, _, _| {
            it.forget_missing_children(|item| lost.iter().any(|it| it == item))
        });
        release_children(reconciler, uid, &lost);
    }
}

/// Takes a resource that has been removed out of its family.
pub(super) fn leave(reconciler: &mut Reconciler, resource: &Resource) {
    let uid = resource.uid();
    release_children(
        reconciler,
        uid,
        &Vec::from_iter(reconciler.registry.families.items(uid).cloned()),
    );
    reconciler.pending.extend(reconciler.registry.families.remove(uid));
    if let Some(link) = resource.parent_link().filter(|it| it.dropped.is_none()) {
        reconciler.with_resource(link.parent, |it, _, _| {
            it.miss_child(link.item.clone(), resource.name())
        });
        check_for_drift(reconciler, link.parent);
    }
}

fn release_children(reconciler: &mut Reconciler, parent: Uid, items: &[String]) {
    let children =
        items.iter().flat_map(|item| reconciler.registry.families.children(parent, item));
    Vec::from_iter(children).into_iter().for_each(|child| set_link(reconciler, child, None));
}

fn tell_parent(reconciler: &mut Reconciler, uid: Uid) {
    let news = reconciler.registry.index.get(uid).map(|it| reconciler.registry.families.update(it));
    for News { parent, is_drift } in news.into_iter().flatten() {
        reconciler.wake(parent);
        if is_drift {
            check_for_drift(reconciler, parent);
        }
    }
}

/// So that drift shows now, and not at the next interval. A parent that is being deleted has none.
fn check_for_drift(reconciler: &mut Reconciler, parent: Uid) {
    reconciler.with_resource(parent, |it, _, _| {
        (it.drift_policy() != Drift::Ignore).then(|| commands::scan(it, None))
    });
    reconciler.wake(parent);
}
