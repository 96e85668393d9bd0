//! A resource's conditions, derived from all else that is known of it.

use super::{
    Activity, Condition, ConditionType, Readiness, Resource, Status, Truth,
    findings::{Finding, finding},
    reconcile::Hold,
    upkeep::DriftRequest,
};
use crate::{
    StopReason,
    fleet::{World, describe_selector},
    run::Run,
};

impl Resource {
    /// Ready during a deletion, and whether more is to come.
    fn deletion_finding(&self, hold: Option<&Hold>) -> (Finding, Activity) {
        if let Some(run) = self.failed_deletion().filter(|_| self.record.by_hand.is_empty()) {
            let why = run.header().outcome().map(|(_, why)| why).unwrap_or_default();
            let message = format!(
                "run {}: {why}; `windlass retry` resumes the deletion, and `windlass delete \
                 --orphan` leaves the rest standing",
                run.number()
            );
            return (finding(Truth::False, "DeleteFailed", message), Activity::Settled);
        }
        let message = match (self.active().map(|run| (run.number(), run.progress().1)), hold) {
            (Some((number, waiting)), _) if waiting.is_empty() => {
                format!("run {number} has yet to end")
            }
            (Some((number, waiting)), _) => format!("run {number}: {waiting}"),
            (None, Some(hold)) => self.held_back(hold).0.message,
            (None, None) => "a look at what it owns has yet to end".into(),
        };
        let activity = match hold {
            Some(Hold::Dependants(Readiness::Stuck)) => Activity::Blocked,
            _ => Activity::Working,
        };
        (finding(Truth::False, "Deleting", message), activity)
    }

    /// Ready while `hold` keeps back a run that would apply the spec, and whether more is to come.
    fn held_back(&self, hold: &Hold) -> (Finding, Activity) {
        let waiting = |reason, message: String, blocked| {
            let activity = if blocked { Activity::Blocked } else { Activity::Working };
            (finding(Truth::Unknown, reason, message), activity)
        };
        let resolved = &self.current().resolved;
        let group = self.current().group().unwrap_or_default();
        match hold {
            Hold::Run => waiting(
                "Progressing",
                format!("waiting for run {} to end", self.record.latest),
                false,
            ),
            Hold::Look => {
                waiting("Progressing", "waiting for a look at what it owns to end".into(), false)
            }
            Hold::Dependants(Readiness::Stuck) => waiting(
                "Deleting",
                "those that depend on it are deleted first, and that has failed or is blocked"
                    .into(),
                true,
            ),
            Hold::Dependants(_) => {
                waiting("Deleting", "those that depend on it are deleted first".into(), false)
            }
            Hold::Restored => waiting("Suspended", RESTORED.into(), true),
            Hold::Suspended => {
                waiting("Suspended", "a run is due, but the resource is suspended".into(), true)
            }
            Hold::Source => match &self.record.git.error {
                Some(cause) => (
                    finding(
                        Truth::False,
                        "SourceFailed",
                        format!("the git source could not be fetched: {cause}"),
                    ),
                    Activity::Settled,
                ),
                None if self.resolution.is_unplaced() => {
                    let selector = describe_selector(&resolved.runner_selector);
                    waiting(
                        "Progressing",
                        format!("no runner with git is there to fetch the source{selector}"),
                        false,
                    )
                }
                // An apply that may change nothing must not make Ready flicker.
                None if self.is_considered() && self.record.retry.is_none() => {
                    (self.readiness(), Activity::Working)
                }
                None => waiting("Progressing", "fetching the git source".into(), false),
            },
            Hold::Dependency(name, readiness) => {
                let (state, blocked) = match readiness {
                    None => ("does not exist", true),
                    Some(Readiness::Stuck) => ("has failed or is blocked", true),
                    Some(_) => ("is not Ready yet", false),
                };
                waiting("DependencyNotReady", format!("dependency `{name}` {state}"), blocked)
            }
            Hold::GroupFull => {
                waiting("WaitingForGroup", format!("waiting for a place in group `{group}`"), false)
            }
            Hold::GroupHalted { mending } => waiting(
                "GroupHalted",
                format!(
                    "group `{group}` is halted by its failures; mend them, or give `windlass \
                     resume --group {group}`"
                ),
                !mending,
            ),
        }
    }

    /// With both holds the reason is the command's, and becomes the spec's once that is lifted.
    fn suspension(&self) -> Option<Finding> {
        let (reason, message) = match self.record.held {
            true => ("Suspended", "held by `windlass suspend`"),
            false => ("SuspendedBySpec", "held by `spec.suspend`"),
        };
        self.is_suspended().then(|| finding(Truth::True, reason, message))
    }

    fn is_considered(&self) -> bool {
        self.record
            .considered
            .as_ref()
            .is_some_and(|inputs| inputs.generation == self.record.generation)
    }

    pub(super) fn update_status(&mut self, hold: Option<&Hold>, world: &mut World) {
        let applying = self.applied.as_ref().filter(|run| run.is_active());
        let own = self.readiness();
        let (mut ready, mut activity) = match hold.filter(|_| applying.is_none()) {
            _ if self.record.deleting.is_some() => self.deletion_finding(hold),
            Some(hold) => self.held_back(hold),
            None if own.status == Truth::Unknown => (own, Activity::Working),
            None => (own, Activity::Settled),
        };
        if let Some(conflict) = world.conflicts.get(&self.name()) {
            match ready.status {
                Truth::True => ready = finding(Truth::False, "StateConflict", conflict.clone()),
                _ if ready.message.contains(conflict) => {}
                _ => ready.message = format!("{}; {conflict}", ready.message),
            }
        }
        let readiness = match (ready.status, activity) {
            (Truth::True, Activity::Settled) => Readiness::Ready,
            (_, Activity::Working) => Readiness::Progressing,
            _ => Readiness::Stuck,
        };
        if self.active().is_some() || self.record.git.recheck && self.record.deleting.is_none() {
            activity = Activity::Working;
        } else if self.record.upkeep.is_some() || !self.record.by_hand.is_empty() {
            let looking = self.round.is_open()
                && (!self.is_suspended() || self.record.upkeep == Some(DriftRequest::Check));
            activity = match activity {
                _ if looking => Activity::Working,
                Activity::Working if hold.is_some() || !self.is_suspended() => Activity::Working,
                _ => Activity::Blocked,
            };
        }
        if activity == Activity::Blocked && hold.is_none() && self.is_suspended() {
            ready.message =
                format!("{}; what was asked for waits until it is resumed", ready.message);
        }
        let mut held_by_restore = matches!(hold, Some(Hold::Restored));
        if world.restored && activity == Activity::Working {
            held_by_restore = true;
            activity = Activity::Blocked;
            ready.message = format!("{}; {RESTORED}", ready.message);
        }

        let halted = self.applied.as_ref().and_then(|run| run.header().stop_reason.as_ref());
        let stalled = hold.is_none()
            && applying.is_none()
            && matches!(halted, Some(StopReason::Failed(..) | StopReason::Cancelled(_)))
            && !self.applied.as_ref().is_some_and(Run::has_applied)
            && self.record.deleting.is_none()
            || ready.reason == "DeleteFailed";
        let findings = [
            (ConditionType::Ready, Some(ready.clone())),
            (ConditionType::HealthCheck, self.health()),
            (ConditionType::Drifted, self.drift()),
            (ConditionType::Stalled, stalled.then_some(Finding { status: Truth::True, ..ready })),
            (ConditionType::Suspended, self.suspension()),
        ];
        let old = &self.record.status;
        let conditions = findings.into_iter().filter_map(|(kind, finding)| {
            let Finding { status, reason, message } = finding?;
            let same = old.conditions.iter().find(|old| old.kind == kind && old.status == status);
            let since = same.map_or(world.now, |old| old.since);
            Some(Condition { kind, status, reason: reason.into(), message, since })
        });
        let status = Status {
            observed_generation: applying
                .map_or(self.record.generation, |run| run.header().generation()),
            conditions: conditions.collect(),
            activity,
            active_run: self.active().map(Run::progress),
            pending_approvals: self.active().map_or(0, Run::pending_approvals),
            lost_tasks: self.active().map_or(0, Run::lost_tasks),
            awaited_dependency: match hold {
                Some(Hold::Dependency(name, _)) if applying.is_none() => name.clone(),
                _ => String::new(),
            },
            held_by_restore,
            readiness,
        };
        if status.readiness != old.readiness {
            world.news.insert(self.uid);
        }
        if status != *old {
            self.edit().status = status;
        }
    }
}

const RESTORED: &str = "nothing is dispatched after a restore until `windlass resume --all`";
