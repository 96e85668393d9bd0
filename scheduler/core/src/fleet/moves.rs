//! A commit may move a child, or its objects, from one parent to another. The parents apply their files
//! in any order, so the one that loses it must not prune, nor the one that gains it fail, too early.

use std::collections::BTreeSet;

use crate::{
    fleet::{families::Need, index::Index, registry::Registry},
    model::{Name, Uid},
    planner::Handover,
    resource::Resource,
};

/// The parents that have none themselves, follow what `resource` does at `commit`, and share a
/// namespace with it.
pub(super) fn peers<'a>(
    registry: &'a Registry,
    resource: &'a Resource,
    commit: Option<&'a str>,
) -> impl Iterator<Item = &'a Resource> {
    fn reach(it: &Resource) -> impl Iterator<Item = &str> {
        it.current().child_namespaces().chain([it.metadata().namespace.as_str()])
    }
    let parents = registry.families.parents().keys().filter_map(|uid| registry.index.get(*uid));
    parents.filter(move |it| {
        it.parent().is_none()
            && resource.declared().follows_same((commit, it.commit()), it.declared())
            && reach(it).any(|own| reach(resource).any(|other| own == other))
    })
}

/// Whether `owner`, or a parent above it, may be about to apply other files. Those that `asker`
/// descends from have done so.
pub(super) fn may_let_go(
    registry: &Registry,
    owner: &Resource,
    asker: &[Name],
    changed: &BTreeSet<Name>,
) -> bool {
    registry.index.lineage(owner).take_while(|it| !asker.contains(&it.name())).any(|it| {
        let state = registry.families.parents().get(&it.uid());
        changed.contains(&it.name())
            || state.is_some_and(|it| it.behind == Some(Need::Time) && it.claims == 0)
    })
}

/// Set while another resource may be about to take over a dropped child of `uid`, or its objects.
/// One that was broken before the change holds nothing up.
pub(super) fn pruning_hold(registry: &Registry, uid: Uid) -> Option<Handover> {
    let dropped = registry.families.givers(uid).map(|(since, _)| since).min()?;
    let destroys = registry.families.givers(uid).any(|(_, destroys)| destroys);
    let lineage: Vec<_> = registry.index.lineage(registry.index.get(uid)?).collect();
    // The change has begun at the top.
    let since = lineage
        .iter()
        .filter_map(|it| it.parent_link())
        .fold(dropped, |least, it| least.min(it.changed));
    let root = lineage.last()?;
    let roots: BTreeSet<_> =
        peers(registry, root, root.commit()).chain([*root]).map(Resource::uid).collect();
    let lineage: BTreeSet<_> = lineage.into_iter().map(Resource::uid).collect();

    let mut stuck = None;
    for (other, state) in registry.families.parents() {
        let Some(parent) = registry.index.get(*other) else { continue };
        if !registry.index.lineage(parent).last().is_some_and(|it| roots.contains(&it.uid())) {
            continue;
        }
        let is_touched =
            parent.parent_link().is_none_or(|it| it.changed >= since && it.dropped.is_none());
        let counts = |need: &Need| {
            !lineage.contains(other) && (*need == Need::Time || destroys && is_touched)
        };
        let own = state
            .behind
            .filter(counts)
            .or(claims_from(&registry.index, parent, uid).then(|| Need::of(parent)));
        let children = registry.families.takers(*other, since).take_while(|_| destroys);
        for (taker, need) in own.map(|need| (*other, need)).into_iter().chain(children) {
            match need {
                _ if depends_on_any(&registry.index, taker, &lineage) => {}
                Need::Time => return Some(Handover::Progressing),
                Need::Person => stuck = stuck.or(Some(taker)),
            }
        }
    }
    Some(Handover::Stuck(registry.index.get(stuck?)?.name()))
}

/// Whether `parent` waits to adopt a child that `owner` has dropped.
fn claims_from(index: &Index, parent: &Resource, owner: Uid) -> bool {
    let claimed = parent.view().declaration.missing_children.iter();
    let mut links = claimed.filter_map(|(_, name)| index.named(name)?.parent_link());
    parent.uid() != owner && links.any(|it| it.parent == owner && it.dropped.is_some())
}

/// Then it waits for their pruning, which must not wait for it.
fn depends_on_any(index: &Index, uid: Uid, others: &BTreeSet<Uid>) -> bool {
    let (mut pending, mut seen) = (vec![uid], BTreeSet::new());
    while let Some(next) = pending.pop() {
        let upstream = index.get(next).into_iter().flat_map(|it| index.dependencies(it.current()));
        pending.extend(upstream.filter(|it| seen.insert(*it)));
    }
    !seen.is_disjoint(others)
}
