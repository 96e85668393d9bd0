//! Which resources are whose children, and how those are doing.

use std::collections::{BTreeMap, BTreeSet};

use windlass_spec::Disposal;

use crate::{
    model::{Name, Readiness, Truth, Uid},
    planner::{self, NAMED_CHILDREN, UnreadyChildren},
    resource::Resource,
};

/// Derived from the children's links, so that no decision on a parent has to visit them all.
#[derive(Default)]
pub(super) struct Families {
    /// By parent, and then by the key of its item.
    by_parent: BTreeMap<Uid, BTreeMap<String, Family>>,
    members: BTreeMap<Uid, Member>,
    /// Every resource that has a task which makes resources.
    parents: BTreeMap<Uid, Parenting>,
    /// Those of them that have a dropped child to delete.
    pruning: BTreeSet<Uid>,
}

/// The children of one task.
#[derive(Default)]
struct Family {
    all: BTreeSet<Uid>,
    /// Those that are declared and not Ready, each with its state.
    unready: BTreeMap<(Need, Name), String>,
    /// Those that have yet to run what may take over objects, by when they were changed. None is a parent.
    takers: BTreeMap<(u64, Uid), Need>,
    /// Those that are dropped and not yet being deleted, by when they were dropped, and whether each
    /// would destroy objects.
    givers: BTreeMap<(u64, Uid), bool>,
}

/// What a resource that is not Ready needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Person,
    Time,
}

impl Need {
    pub fn of(resource: &Resource) -> Self {
        if resource.status().readiness == Readiness::Progressing {
            Self::Time
        } else {
            Self::Person
        }
    }
}

/// All that a parent means to the pruning of others.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Parenting {
    /// Set while it has yet to apply the files that it now has.
    pub behind: Option<Need>,
    /// How many resources it declares and does not have.
    pub claims: usize,
}

impl Parenting {
    fn of(resource: &Resource) -> Option<Self> {
        let view = Some(resource.view()).filter(|it| it.spec.is_parent())?;
        let is_behind =
            planner::owes_spec(view) || view.spec.git().is_some() && planner::owes_source(view);
        Some(Self {
            behind: is_behind.then(|| Need::of(resource)),
            claims: view.declaration.missing_children.len(),
        })
    }
}

/// All that a child means to its parent.
#[derive(PartialEq)]
struct Member {
    parent: Uid,
    item: String,
    name: Name,
    unready: Option<(Need, String)>,
    taker: Option<(u64, Need)>,
    giver: Option<(u64, bool)>,
    /// It differs from what its parent has applied.
    has_drifted: bool,
}

/// What an update means for a parent.
pub(super) struct News {
    pub parent: Uid,
    /// The child has just come to differ from what the parent has applied.
    pub is_drift: bool,
}

impl Member {
    fn of(child: &Resource) -> Option<Self> {
        let (link, status) = (child.parent_link()?, child.status());
        let is_declared = link.dropped.is_none();
        let is_ready = status.readiness == Readiness::Ready;
        let need = Need::of(child);
        let ready = status.ready();
        let state = match ready {
            _ if status.pending_approvals > 0 => "awaits approval",
            _ if status.lost_tasks > 0 => "a task is Lost",
            Some(it) if it.status == Truth::False || need == Need::Person => &it.reason,
            _ => "Progressing",
        };
        let may_take =
            !child.current().is_parent() && (!is_ready || planner::owes_spec(child.view()));
        let destroys = child.lifecycle().on_delete == Some(Disposal::Destroy) && child.may_own();
        Some(Self {
            parent: link.parent,
            item: link.item.clone(),
            name: child.name(),
            unready: (is_declared && !is_ready).then(|| (need, state.to_owned())),
            taker: (is_declared && may_take).then_some((link.changed, need)),
            giver: link
                .dropped
                .filter(|_| child.deleting().is_none())
                .map(|since| (since, destroys)),
            has_drifted: is_declared && (link.edited || child.deleting().is_some()),
        })
    }
}

impl Families {
    /// Takes a resource as it is now, and says which parents that concerns.
    pub fn update(&mut self, resource: &Resource) -> Vec<News> {
        let (uid, new, parenting) = (resource.uid(), Member::of(resource), Parenting::of(resource));
        if self.members.get(&uid) == new.as_ref() && self.parents.get(&uid) == parenting.as_ref() {
            return Vec::new();
        }
        let had_drifted = self.members.get(&uid).is_some_and(|it| it.has_drifted);
        let mut news = Vec::from_iter(
            self.remove(uid).into_iter().map(|parent| News { parent, is_drift: false }),
        );
        self.parents.extend(parenting.map(|it| (uid, it)));
        if let Some(it) = new {
            news.push(News { parent: it.parent, is_drift: it.has_drifted && !had_drifted });
            let family =
                self.by_parent.entry(it.parent).or_default().entry(it.item.clone()).or_default();
            family.all.insert(uid);
            family
                .unready
                .extend(it.unready.clone().map(|(need, why)| ((need, it.name.clone()), why)));
            family.takers.extend(it.taker.map(|(since, need)| ((since, uid), need)));
            family.givers.extend(it.giver.map(|(since, destroys)| ((since, uid), destroys)));
            self.pruning.extend(it.giver.map(|_| it.parent));
            self.members.insert(uid, it);
        }
        news
    }

    /// Forgets a resource, and gives the parents that may have been waiting for it.
    pub fn remove(&mut self, uid: Uid) -> Vec<Uid> {
        self.parents.remove(&uid);
        let parent = self.remove_member(uid);
        if let Some(parent) = parent.filter(|it| self.givers(*it).next().is_none()) {
            self.pruning.remove(&parent);
        }
        parent.into_iter().chain(self.pruning.iter().copied()).collect()
    }

    fn remove_member(&mut self, uid: Uid) -> Option<Uid> {
        let it = self.members.remove(&uid)?;
        let families = self.by_parent.get_mut(&it.parent)?;
        let family = families.get_mut(&it.item)?;
        family.all.remove(&uid);
        it.unready.and_then(|(need, _)| family.unready.remove(&(need, it.name.clone())));
        it.taker.and_then(|(since, _)| family.takers.remove(&(since, uid)));
        it.giver.and_then(|(since, _)| family.givers.remove(&(since, uid)));
        if family.all.is_empty() {
            families.remove(&it.item);
        }
        if families.is_empty() {
            self.by_parent.remove(&it.parent);
        }
        Some(it.parent)
    }

    /// The keys of a parent's items that have children.
    pub fn items(&self, parent: Uid) -> impl Iterator<Item = &String> {
        self.by_parent.get(&parent).into_iter().flat_map(BTreeMap::keys)
    }

    /// The children of all parents.
    pub fn all_children(&self) -> impl Iterator<Item = Uid> {
        self.members.keys().copied()
    }

    /// The children of one item.
    pub fn children(&self, parent: Uid, item: &str) -> impl Iterator<Item = Uid> + use<'_> {
        let family = self.by_parent.get(&parent).and_then(|it| it.get(item));
        family.into_iter().flat_map(|it| it.all.iter().copied())
    }

    /// Those of `uids` that are children of `parent`.
    pub fn children_among(&self, parent: Uid, uids: &BTreeSet<Uid>) -> Vec<Uid> {
        if !self.by_parent.contains_key(&parent) {
            return Vec::new();
        }
        let is_child = |uid: &Uid| self.members.get(uid).is_some_and(|it| it.parent == parent);
        uids.iter().copied().filter(is_child).collect()
    }

    /// Its children, and theirs.
    pub fn descendants(&self, parent: Uid) -> Vec<Uid> {
        let (mut found, mut pending) = (Vec::new(), vec![parent]);
        while let Some(parent) = pending.pop() {
            let before = found.len();
            found.extend(self.items(parent).flat_map(|item| self.children(parent, item)));
            pending.extend(&found[before..]);
        }
        found
    }

    /// By the keys of the parent's items.
    pub fn unready(&self, parent: &Resource) -> BTreeMap<String, UnreadyChildren> {
        let mut all = BTreeMap::<_, UnreadyChildren>::new();
        for (item, name) in &parent.view().declaration.missing_children {
            let it = all.entry(item.clone()).or_default();
            it.count += 1;
            it.named.extend((it.count <= NAMED_CHILDREN).then(|| format!("{name} (deleted)")));
        }
        let families = self.by_parent.get(&parent.uid()).into_iter().flatten();
        for (item, Family { unready, .. }) in families.filter(|(_, it)| !it.unready.is_empty()) {
            let it = all.entry(item.clone()).or_default();
            it.count += unready.len();
            let named = unready.iter().take(NAMED_CHILDREN);
            it.named.extend(named.map(|((_, name), state)| format!("{name} ({state})")));
            it.is_progressing = unready.keys().next_back().is_some_and(|it| it.0 == Need::Time);
        }
        all
    }

    pub fn parents(&self) -> &BTreeMap<Uid, Parenting> {
        &self.parents
    }

    /// A parent's dropped children: when each was dropped, and whether it would destroy objects.
    pub fn givers(&self, parent: Uid) -> impl Iterator<Item = (u64, bool)> {
        self.families(parent)
            .flat_map(|it| &it.givers)
            .map(|((since, _), destroys)| (*since, *destroys))
    }

    /// Its children that were changed at the revision `since` or later, and have yet to run that.
    pub fn takers(&self, parent: Uid, since: u64) -> impl Iterator<Item = (Uid, Need)> {
        let takers =
            self.families(parent).flat_map(move |it| it.takers.range((since, Uid::NONE)..));
        takers.map(|((_, uid), need)| (*uid, *need))
    }

    fn families(&self, parent: Uid) -> impl Iterator<Item = &Family> {
        self.by_parent.get(&parent).into_iter().flat_map(BTreeMap::values)
    }
}
