//! A commit may move a child, or its objects, from one parent to another. The parents apply their files
//! in any order, so the one that loses it must not prune, nor the one that gains it fail, too early.

use std::collections::BTreeSet;

use crate::{
    fleet::{Fleet, families::Need},
    model::{Name, Uid},
    planner::Handover,
    resource::Resource,
};

impl Fleet {
    /// A resource, its parent, and so on upwards.
    pub(in crate::fleet) fn lineage<'a>(
        &'a self,
        resource: &'a Resource,
    ) -> impl Iterator<Item = &'a Resource> {
        std::iter::successors(Some(resource), |it| self.index.get(it.parent()?))
    }

    /// The parents that have none themselves, follow what `resource` does at `commit`, and share a
    /// namespace with it.
    pub(in crate::fleet) fn peers<'a>(
        &'a self,
        resource: &'a Resource,
        commit: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Resource> {
        fn reach(it: &Resource) -> impl Iterator<Item = &str> {
            it.current().child_namespaces().chain([it.metadata().namespace.as_str()])
        }
        let parents = self.families.parents().keys().filter_map(|uid| self.index.get(*uid));
        parents.filter(move |it| {
            it.parent().is_none()
                && resource.declared().follows_same((commit, it.commit()), it.declared())
                && reach(it).any(|own| reach(resource).any(|other| own == other))
        })
    }

    /// Whether `owner`, or a parent above it, may be about to apply other files. Those that `asker`
    /// descends from have done so.
    pub(super) fn may_let_go(
        &self,
        owner: &Resource,
        asker: &[Name],
        changed: &BTreeSet<Name>,
    ) -> bool {
        self.lineage(owner).take_while(|it| !asker.contains(&it.name())).any(|it| {
            let state = self.families.parents().get(&it.uid());
            changed.contains(&it.name())
                || state.is_some_and(|it| it.behind == Some(Need::Time) && it.claims == 0)
        })
    }

    /// Set while another resource may be about to take over a dropped child of `uid`, or its objects.
    /// One that was broken before the change holds nothing up.
    pub(in crate::fleet) fn pruning_hold(&self, uid: Uid) -> Option<Handover> {
        let dropped = self.families.givers(uid).map(|(since, _)| since).min()?;
        let destroys = self.families.givers(uid).any(|(_, destroys)| destroys);
        let lineage: Vec<_> = self.lineage(self.index.get(uid)?).collect();
        // The change has begun at the top.
        let since = lineage
            .iter()
            .filter_map(|it| it.parent_link())
            .fold(dropped, |least, it| least.min(it.changed));
        let root = lineage.last()?;
        let roots: BTreeSet<_> =
            self.peers(root, root.commit()).chain([*root]).map(Resource::uid).collect();
        let lineage: BTreeSet<_> = lineage.into_iter().map(Resource::uid).collect();

        let mut stuck = None;
        for (other, state) in self.families.parents() {
            let Some(parent) = self.index.get(*other) else { continue };
            if !self.lineage(parent).last().is_some_and(|it| roots.contains(&it.uid())) {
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
                .or(self.claims_from(parent, uid).then(|| Need::of(parent)));
            let children = self.families.takers(*other, since).take_while(|_| destroys);
            for (taker, need) in own.map(|need| (*other, need)).into_iter().chain(children) {
                match need {
                    _ if self.depends_on_any(taker, &lineage) => {}
                    Need::Time => return Some(Handover::Progressing),
                    Need::Person => stuck = stuck.or(Some(taker)),
                }
            }
        }
        Some(Handover::Stuck(self.index.get(stuck?)?.name()))
    }

    /// Whether `parent` waits to adopt a child that `owner` has dropped.
    fn claims_from(&self, parent: &Resource, owner: Uid) -> bool {
        let claimed = parent.view().declaration.missing_children.iter();
        let mut links = claimed.filter_map(|(_, name)| self.index.named(name)?.parent_link());
        parent.uid() != owner && links.any(|it| it.parent == owner && it.dropped.is_some())
    }

    /// Then it waits for their pruning, which must not wait for it.
    fn depends_on_any(&self, uid: Uid, others: &BTreeSet<Uid>) -> bool {
        let (mut pending, mut seen) = (vec![uid], BTreeSet::new());
        while let Some(next) = pending.pop() {
            let upstream = self
                .index
                .get(next)
                .into_iter()
                .flat_map(|it| self.index.dependencies(it.current()));
            pending.extend(upstream.filter(|it| seen.insert(*it)));
        }
        !seen.is_disjoint(others)
    }
}
