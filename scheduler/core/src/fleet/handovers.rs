//! Resources that one apply has changed together, and between which it may have moved objects.
//!
//! None of them removes anything until all the others have run their specs.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    history::Lag,
    model::{HandoverId, Readiness, Uid},
    resource::Resource,
};

#[derive(Default)]
pub(super) struct Handovers {
    by_id: BTreeMap<HandoverId, Members>,
    of_resource: BTreeMap<Uid, HandoverId>,
}

#[derive(Default)]
struct Members {
    all: BTreeSet<Uid>,
    /// Those that have yet to run their specs, and are on their way.
    progressing: BTreeSet<Uid>,
    /// Those that have yet to, and need a person.
    stuck: BTreeSet<Uid>,
}

impl Members {
    /// What decides whether a member waits. Each leaves itself out, so two of each kind may count.
    /// Which one is stuck does not, or every member would be woken for each that goes on.
    fn outlook(&self) -> (usize, usize) {
        let progressing = self.progressing.len().min(2);
        (progressing, if progressing < 2 { self.stuck.len().min(2) } else { 0 })
    }
}

impl Handovers {
    /// A resource's handover, while some member of that has yet to run its spec.
    pub fn open(&self, uid: Uid) -> Option<HandoverId> {
        let (id, members) = self.of(uid)?;
        (!members.progressing.is_empty() || !members.stuck.is_empty()).then_some(id)
    }

    pub fn members(&self, id: HandoverId) -> impl Iterator<Item = Uid> {
        self.by_id.get(&id).into_iter().flat_map(|it| it.all.iter().copied())
    }

    /// Whether another member is on its way.
    pub fn is_progressing(&self, uid: Uid) -> bool {
        self.of(uid).is_some_and(|(_, it)| it.progressing.iter().any(|other| *other != uid))
    }

    /// Another member that needs a person.
    pub fn stuck(&self, uid: Uid) -> Option<Uid> {
        self.of(uid)?.1.stuck.iter().copied().find(|other| *other != uid)
    }

    /// Takes a resource as it is now, and adds those whom that concerns to `woken`.
    pub fn update(&mut self, resource: &Resource, woken: &mut BTreeSet<Uid>) {
        let (uid, id) = (resource.uid(), resource.view().declaration.handover);
        if self.of_resource.get(&uid) != id.as_ref() {
            self.leave(uid, woken);
        }
        let Some(id) = id else {
            return;
        };
        self.of_resource.insert(uid, id);
        let view = resource.view();
        let baseline = view.history.baseline().map(|inputs| inputs.generation);
        let mut skipped = view.history.deviations().lagging(Lag::Skipped);
        let has_run = baseline == Some(resource.generation())
            && !skipped.any(|it| view.spec.owned(it).is_some());
        let is_awaited = !has_run && resource.deleting().is_none();
        self.edit(id, uid, woken, |members| {
            members.all.insert(uid);
            match resource.status().readiness {
                _ if !is_awaited => {}
                Readiness::Progressing => _ = members.progressing.insert(uid),
                _ => _ = members.stuck.insert(uid),
            }
        });
    }

    pub fn leave(&mut self, uid: Uid, woken: &mut BTreeSet<Uid>) {
        if let Some(id) = self.of_resource.remove(&uid) {
            self.edit(id, uid, woken, |members| _ = members.all.remove(&uid));
        }
    }

    fn of(&self, uid: Uid) -> Option<(HandoverId, &Members)> {
        let id = *self.of_resource.get(&uid)?;
        Some((id, self.by_id.get(&id)?))
    }

    /// Stops waiting for one member, and then makes a `change`.
    fn edit(
        &mut self,
        id: HandoverId,
        uid: Uid,
        woken: &mut BTreeSet<Uid>,
        change: impl FnOnce(&mut Members),
    ) {
        let members = self.by_id.entry(id).or_default();
        let before = members.outlook();
        members.progressing.remove(&uid);
        members.stuck.remove(&uid);
        change(members);
        if members.outlook() != before {
            woken.extend(members.all.iter().filter(|other| **other != uid));
        }
        if members.all.is_empty() {
            self.by_id.remove(&id);
        }
    }
}
