//! Resources between which objects may have moved: those that one apply has changed together, and
//! those that follow one git ref.
//!
//! None of them removes anything until all the others have run what may take it over.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    model::{HandoverId, Readiness, Uid},
    planner::{self, ResourceView},
    resource::Resource,
    revision::FollowedRef,
};

#[derive(Default)]
pub(super) struct Handovers {
    of_applies: Sets<HandoverId>,
    of_refs: Sets<FollowedRef>,
    /// Who waits for each resource's own removal.
    watchers: BTreeMap<Uid, BTreeSet<Uid>>,
}

impl Handovers {
    /// The handover of a resource's last apply, while some member of that has yet to run its spec.
    pub fn open(&self, uid: Uid) -> Option<HandoverId> {
        let members = self.of_applies.of(uid)?;
        let is_open = !members.progressing.is_empty() || !members.stuck.is_empty();
        self.of_applies.keys.get(&uid).copied().filter(|_| is_open)
    }

    pub fn members(&self, id: HandoverId) -> impl Iterator<Item = Uid> {
        self.of_applies.by_key.get(&id).into_iter().flat_map(|it| it.all.iter().copied())
    }

    /// Whether another that a resource must wait for is on its way.
    pub fn is_progressing(&self, uid: Uid) -> bool {
        self.of(uid).flat_map(|it| &it.progressing).any(|other| *other != uid)
    }

    /// Another that it must wait for, and that needs a person.
    pub fn stuck(&self, uid: Uid) -> Option<Uid> {
        self.of(uid).flat_map(|it| &it.stuck).copied().find(|other| *other != uid)
    }

    /// Whether another resource of its apply has dropped parts, or may yet.
    pub fn may_inherit(&self, uid: Uid) -> bool {
        self.of_applies.of(uid).is_some_and(|it| it.giving.iter().any(|other| *other != uid))
    }

    /// The others of its apply that have lately adopted an object.
    pub fn adopters(&self, uid: Uid) -> impl Iterator<Item = Uid> {
        self.of_applies
            .of(uid)
            .into_iter()
            .flat_map(|it| &it.adopting)
            .copied()
            .filter(move |other| *other != uid)
    }

    /// Has `watcher` woken at the next update of `uid`.
    pub fn watch(&mut self, uid: Uid, watcher: Uid) {
        self.watchers.entry(uid).or_default().insert(watcher);
    }

    /// Takes a resource as it is now, and adds those whom that concerns to `woken`.
    pub fn update(&mut self, resource: &Resource, woken: &mut BTreeSet<Uid>) {
        let (uid, view) = (resource.uid(), resource.view());
        woken.extend(self.watchers.remove(&uid).into_iter().flatten());
        let (id, followed) = (view.declaration.handover, view.spec.followed_ref());
        let has_removals = (id.is_some() || followed.is_some()) && planner::has_removals(view);
        let member = |owes: fn(ResourceView) -> bool| Member {
            awaited: (resource.is_stand_in() || owes(view)).then_some(resource.status().readiness),
            is_waiting: has_removals,
            may_give: false,
            has_adopted: false,
        };
        let of_apply = || Member {
            is_waiting: has_removals || planner::has_edits(view),
            may_give: resource.is_stand_in() || planner::may_give(view),
            // While it applies its spec, the others wait for it anyway.
            has_adopted: view.history.applying().is_none()
                && planner::adopted_lately(view).next().is_some(),
            ..member(planner::owes_spec)
        };
        self.of_applies.set(uid, id.map(|id| (id, of_apply())), woken);
        self.of_refs.set(uid, followed.map(|it| (it, member(planner::owes_source))), woken);
    }

    pub fn leave(&mut self, uid: Uid, woken: &mut BTreeSet<Uid>) {
        woken.extend(self.watchers.remove(&uid).into_iter().flatten());
        self.of_applies.set(uid, None, woken);
        self.of_refs.set(uid, None, woken);
    }

    fn of(&self, uid: Uid) -> impl Iterator<Item = &Members> {
        self.of_applies.of(uid).into_iter().chain(self.of_refs.of(uid))
    }
}

/// Resources by a key, of which each has one at most.
struct Sets<K> {
    by_key: BTreeMap<K, Members>,
    keys: BTreeMap<Uid, K>,
}

#[derive(Default)]
struct Member {
    /// How it is doing, if the others wait for it.
    awaited: Option<Readiness>,
    is_waiting: bool,
    may_give: bool,
    has_adopted: bool,
}

#[derive(Default)]
struct Members {
    all: BTreeSet<Uid>,
    /// Those that are awaited, and are on their way.
    progressing: BTreeSet<Uid>,
    /// Those that are awaited, and need a person.
    stuck: BTreeSet<Uid>,
    /// Those that have dropped parts, or may yet.
    giving: BTreeSet<Uid>,
    /// Those that have lately adopted an object.
    adopting: BTreeSet<Uid>,
    /// Those that have something to remove, or edited tasks that may have taken something over.
    waiting: BTreeSet<Uid>,
}

impl<K> Default for Sets<K> {
    fn default() -> Self {
        Self { by_key: BTreeMap::new(), keys: BTreeMap::new() }
    }
}

impl<K: Ord + Clone> Sets<K> {
    fn of(&self, uid: Uid) -> Option<&Members> {
        self.by_key.get(self.keys.get(&uid)?)
    }

    fn set(&mut self, uid: Uid, new: Option<(K, Member)>, woken: &mut BTreeSet<Uid>) {
        if let Some(old) = self.keys.remove(&uid)
            && new.as_ref().is_none_or(|(key, _)| *key != old)
            && let Some(members) = self.by_key.get_mut(&old)
        {
            members.set(uid, None, woken);
            if members.all.is_empty() {
                self.by_key.remove(&old);
            }
        }
        if let Some((key, member)) = new {
            self.by_key.entry(key.clone()).or_default().set(uid, Some(member), woken);
            self.keys.insert(uid, key);
        }
    }
}

impl Members {
    fn set(&mut self, uid: Uid, member: Option<Member>, woken: &mut BTreeSet<Uid>) {
        let (before, is_member) = (self.outlook(), member.is_some());
        let Member { awaited, is_waiting, may_give, has_adopted } = member.unwrap_or_default();
        for (set, is_in) in [
            (&mut self.all, is_member),
            (&mut self.progressing, awaited == Some(Readiness::Progressing)),
            (&mut self.stuck, awaited.is_some_and(|it| it != Readiness::Progressing)),
            (&mut self.giving, may_give),
            (&mut self.adopting, has_adopted),
            (&mut self.waiting, is_waiting),
        ] {
            if is_in {
                set.insert(uid)
            } else {
                set.remove(&uid)
            };
        }
        if self.outlook() != before {
            woken.extend(self.waiting.iter().filter(|other| **other != uid));
        }
    }

    /// What decides whether a member waits. Each leaves itself out, so two of each kind may count.
    /// Which one is stuck does not, or every member would be woken for each that goes on.
    fn outlook(&self) -> (usize, usize, usize) {
        let progressing = self.progressing.len().min(2);
        let stuck = if progressing < 2 { self.stuck.len().min(2) } else { 0 };
        (progressing, stuck, self.giving.len().min(2))
    }
}
