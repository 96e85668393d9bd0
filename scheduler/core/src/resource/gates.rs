//! What dependencies and a concurrency group allow a resource.

use windlass_spec::Concurrency;

use super::{
    Readiness, Resource, Truth,
    reconcile::{ExternalInputs, Hold},
};
use crate::{
    StopReason,
    fleet::{GroupSlot, Waiter, World},
};

impl Resource {
    pub(super) fn dependencies_ready(&self, around: &ExternalInputs) -> Result<(), Hold> {
        let names = self.current().resolved.depends_on.iter();
        let standings = names.map(|name| (name, around.deps.get(name).map(|dep| dep.readiness)));
        let unready = standings.filter(|(_, readiness)| *readiness != Some(Readiness::Ready));
        // One that needs a person is the one to tell of.
        match unready.min_by_key(|(_, readiness)| *readiness == Some(Readiness::Progressing)) {
            Some((name, readiness)) => Err(Hold::Dependency(name.clone(), readiness)),
            None => Ok(()),
        }
    }

    /// Whether its dependencies and its group let it apply its spec now.
    pub(super) fn gate(&self, around: &ExternalInputs, world: &World) -> Result<(), Hold> {
        self.dependencies_ready(around)?;
        let Some(rule) = &self.current().resolved.concurrency else {
            return Ok(());
        };
        let (holding, _) = world.groups.counts(&rule.group);
        if self.is_halted(rule, world) {
            return Err(Hold::GroupHalted { mending: holding > 0 });
        }
        let own = self
            .record
            .place
            .as_ref()
            .is_some_and(|place| place.holding && place.group == rule.group);
        if own || holding < rule.limit as usize { Ok(()) } else { Err(Hold::GroupFull) }
    }

    pub(super) fn is_halted(&self, rule: &Concurrency, world: &World) -> bool {
        let (_, failed) = world.groups.counts(&rule.group);
        rule.halt_after_failures.is_some_and(|most| failed >= most as usize) && !self.is_failed()
    }

    /// Whether it has a failure that counts towards its group's `haltAfterFailures`.
    pub fn counts_against_group(&self) -> bool {
        self.record.place.as_ref().is_some_and(|place| place.failed)
    }

    /// Whether it counts against its group, or its run has failed. A check that fell later, as all
    /// do in an outage, lets no resource past a halt.
    fn is_failed(&self) -> bool {
        self.counts_against_group()
            || self.applied.as_ref().is_some_and(|run| {
                !run.is_active()
                    && !run.has_applied()
                    && run.header().stop_reason != Some(StopReason::Superseded)
            })
    }

    /// Frees its place in a group once it is Ready or has failed.
    pub(super) fn update_place(&mut self, world: &mut World) {
        let Some(place) = &self.record.place else {
            return;
        };
        let superseded = self.applied.as_ref().is_some_and(|run| {
            !run.is_active() && run.header().stop_reason == Some(StopReason::Superseded)
        });
        // Nothing more is under way, and nothing will be until it is resumed.
        let parked =
            self.is_suspended() && self.active().is_none() && self.record.checks.is_empty();
        let member = self.current().group() == Some(place.group.as_str());
        let new = match self.readiness().status {
            Truth::True => None,
            Truth::False => {
                member.then(|| GroupSlot { holding: false, failed: true, ..place.clone() })
            }
            // Its successor may have to wait, and for a resource of this very group.
            Truth::Unknown if superseded || parked => {
                place.failed.then(|| GroupSlot { holding: false, ..place.clone() })
            }
            Truth::Unknown => return,
        };
        self.set_place(new, world);
    }

    pub(crate) fn set_place(&mut self, place: Option<GroupSlot>, world: &mut World) {
        if place != self.record.place {
            world.groups.shift(
                self.uid,
                self.record.place.as_ref(),
                place.as_ref(),
                &mut world.pending,
            );
            self.edit().place = place;
        }
    }

    /// Stops counting its failure against its group.
    pub(crate) fn forgive(&mut self, world: &mut World) {
        let place = self.record.place.clone().filter(|place| place.holding);
        self.set_place(place.map(|place| GroupSlot { failed: false, ..place }), world);
    }

    pub(super) fn update_queue(&mut self, hold: Option<&Hold>, world: &mut World) {
        let waits = matches!(hold, Some(Hold::GroupFull | Hold::GroupHalted { .. }));
        let rule = self.current().resolved.concurrency.as_ref().filter(|_| waits);
        let entry = rule.map(|rule| Waiter::new(rule, self.is_failed()));
        if let Some(old) = self.queued.take().filter(|old| Some(old) != entry.as_ref()) {
            world.groups.leave(&old, self.uid, &mut world.pending);
        }
        if let Some(entry) = &entry {
            world.groups.wait(entry, self.uid);
        }
        self.queued = entry;
    }
}
