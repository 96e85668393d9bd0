//! Deleting a resource: its run is cancelled, `cleanup` runs, and what it owns is destroyed.

use windlass_spec::Disposal;

use super::{
    ExternalInputs, Resource, reconcile::Hold, requests::ManualRequest, retry::RetryRequest,
};
use crate::{
    Cause, Purpose, Refusal,
    fleet::World,
    run::{Run, rerun::Start, wording::by},
};

const CLEANUP: &str = "cleanup";

impl Resource {
    /// Begins or resumes the deletion, and says whether all is to be left standing, in which case
    /// the resource can be removed at once.
    pub(crate) fn delete(
        &mut self,
        orphan: bool,
        requester: &str,
        world: &mut World,
    ) -> Result<bool, Refusal> {
        let lifecycle = &self.current().resolved.lifecycle;
        self.check_may_destroy()?;
        let who = by("cancelled", requester, "the resource is being deleted");
        if orphan || lifecycle.on_delete == Some(Disposal::Orphan) {
            self.with_run(self.record.latest, world, |run, scope| run.discard(who, scope.world));
            return Ok(true);
        }
        if self.record.deleting.is_none() {
            let record = self.edit();
            (record.deleting, record.retry, record.operation, record.upkeep) =
                (Some(world.now), None, None, None);
            record.by_hand.clear();
            requester.clone_into(&mut record.author);
            self.with_run(self.record.latest, world, |run, scope| {
                run.drop_lifecycle(true, scope.world);
                run.cancel(who, false, scope.world);
            });
        } else if let Some(number) =
            self.failed_deletion().map(Run::number).filter(|_| self.record.by_hand.is_empty())
        {
            let request = RetryRequest::new(Start::Unfinished, Cause::Delete, "", requester);
            self.edit().by_hand.push_back(ManualRequest::Retry(number, request));
        }
        Ok(false)
    }

    pub(super) fn check_may_destroy(&self) -> Result<(), Refusal> {
        match self.lifecycle().prevent_destroy {
            true => Err(Refusal::Precondition(format!(
                "resource {} has `lifecycle.preventDestroy`; lift that with an apply first",
                self.name()
            ))),
            false => Ok(()),
        }
    }

    fn deletion(&self) -> Option<&Run> {
        self.aside.as_deref().filter(|run| run.header().purpose == Purpose::Deletion)
    }

    pub(crate) fn failed_deletion(&self) -> Option<&Run> {
        self.deletion().filter(|run| !run.is_active() && !run.has_succeeded())
    }

    /// `cleanup`, if there is such a plan and any task has ever started.
    pub(super) fn cleanup_plans(&self) -> Vec<String> {
        let due = self.record.ever_started && self.current().resolved.plans.contains_key(CLEANUP);
        Vec::from_iter(due.then(|| CLEANUP.to_owned()))
    }

    /// Starts the deletion's run if it is time, and says whether it did.
    pub(super) fn step_deletion(
        &mut self,
        around: &ExternalInputs,
        world: &mut World,
    ) -> Result<bool, Hold> {
        self.stop_round(false, world);
        if self.active().is_some() || self.round.is_open() || self.is_removable() {
            return Ok(false);
        }
        // An apply may have set it since the deletion failed.
        if self.lifecycle().prevent_destroy {
            if !self.record.by_hand.is_empty() {
                self.edit().by_hand.clear();
            }
            return Ok(false);
        }
        if world.restored {
            return Err(Hold::Restored);
        }
        if let Some(readiness) = around.dependants {
            return Err(Hold::Dependants(readiness));
        }
        self.tidy_inventory(world);
        let mut inputs = self.record.inputs(self.current(), around);
        if inputs.source.is_none() && self.current().git().is_some() {
            inputs.source = self.record.considered.as_ref().and_then(|last| last.source.clone());
        }
        if self.is_removable() {
            return Ok(false);
        }
        if self.deletion().is_none_or(Run::has_succeeded) {
            let plans = if self.deletion().is_none() { self.cleanup_plans() } else { Vec::new() };
            let request = RetryRequest::new(
                Start::Setup,
                Cause::Delete,
                "the resource is being deleted",
                &self.record.author,
            );
            self.launch_aside(Purpose::Deletion, plans, request, None, inputs, world);
        } else if self.record.by_hand.is_empty() {
            return Ok(false);
        } else {
            self.launch_by_hand(inputs, world);
        }
        Ok(true)
    }

    /// Whether its deletion has only its removal left.
    pub(crate) fn is_removable(&self) -> bool {
        if self.record.deleting.is_none()
            || self.active().is_some()
            || self.lifecycle().prevent_destroy
        {
            return false;
        }
        if self.lifecycle().on_delete == Some(Disposal::Orphan) {
            return true;
        }
        // `cleanup` itself may have made something, after the list of what to destroy was drawn up.
        self.actions(Purpose::Deletion, &[]).is_empty()
            && self.deletion().map_or_else(|| self.cleanup_plans().is_empty(), Run::has_succeeded)
    }

    /// Gives up all that it holds in the fleet, before it is removed.
    pub(crate) fn release(&mut self, world: &mut World) {
        self.stop_checks(world);
        self.stop_round(true, world);
        self.resolution.stop(world);
        self.set_place(None, world);
        self.update_queue(None, world);
        self.set_wake(None, world);
    }
}
