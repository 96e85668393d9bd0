//! A resource's conditions, derived from all else that is known of it.

use windlass_spec::Drift;

use super::{
    Activity, Condition, ConditionType, Item, Resource, Standing, Status, Truth, Verb,
    reconcile::Hold, upkeep::Upkeep,
};
use crate::{
    Halt, Purpose, RunState, Section,
    fleet::{World, describe_selector},
    run::Run,
};

/// A condition with no type or time.
#[derive(Clone)]
pub(super) struct Finding {
    pub status: Truth,
    reason: &'static str,
    message: String,
}

fn finding(status: Truth, reason: &'static str, message: impl Into<String>) -> Finding {
    Finding {
        status,
        reason,
        message: message.into(),
    }
}

impl Resource {
    /// What Ready is, by the last run that applied the spec and by the checks that followed it.
    pub(super) fn readiness(&self) -> Finding {
        let Some(run) = &self.applied else {
            return finding(
                Truth::Unknown,
                "Progressing",
                "the first run has not started",
            );
        };
        let header = run.header();
        let title = format!("run {} ({})", header.number, header.plans.join(", "));
        let Some((state, why)) = header.outcome() else {
            return match run.progress().1.as_str() {
                "" => finding(
                    Truth::Unknown,
                    "Progressing",
                    format!("{title} is under way"),
                ),
                waiting => finding(Truth::Unknown, "Progressing", format!("{title}: {waiting}")),
            };
        };
        if let Some(finding) = self.upkeep_finding().filter(|_| run.has_applied()) {
            return finding;
        }
        let state = if run.has_applied() {
            RunState::Succeeded
        } else {
            state
        };
        match (state, self.health()) {
            (RunState::Succeeded, None) => {
                finding(Truth::True, "AppliedSucceed", format!("{title} succeeded"))
            }
            (RunState::Succeeded, Some(health)) if health.status == Truth::Unknown => Finding {
                reason: "AppliedSucceed",
                ..health
            },
            (RunState::Succeeded, Some(health)) => health,
            (RunState::Superseded, _) => {
                finding(Truth::Unknown, "Progressing", format!("{title}: {why}"))
            }
            (RunState::Cancelled, _) => {
                finding(Truth::False, "Cancelled", format!("{title}: {why}"))
            }
            _ => {
                let reason = match run.failed_leaf().map(|leaf| leaf.section) {
                    Some(Section::Prehook) => "PrehookFailed",
                    Some(Section::Posthook) => "PosthookFailed",
                    _ => "TaskFailed",
                };
                finding(Truth::False, reason, format!("{title}: {why}"))
            }
        }
    }

    /// The active run, if it works on what is owned.
    pub(super) fn upkeep_run(&self) -> Option<&Run> {
        self.active()
            .filter(|run| !matches!(run.header().purpose, Purpose::Apply | Purpose::Trigger))
    }

    /// What Ready is, once the spec has been applied, if the things that it owns decide that.
    fn upkeep_finding(&self) -> Option<Finding> {
        if let Some(run) = self.upkeep_run() {
            let message = match run.progress().1 {
                waiting if waiting.is_empty() => run.header().reason.clone(),
                waiting => waiting,
            };
            return Some(finding(
                Truth::Unknown,
                "Progressing",
                format!("run {}: {message}", run.number()),
            ));
        }
        let items = self.inventory.items();
        let amiss = |item: &Item| {
            item.wanted(self.started())
                .is_some_and(|wanted| item.state() != Some(wanted))
        };
        if matches!(
            self.record.upkeep,
            Some(Upkeep::Enforce(_) | Upkeep::Sync(_))
        ) && let Some((task, _)) = items.iter().find(|(_, item)| amiss(item))
        {
            return Some(finding(
                Truth::Unknown,
                "Progressing",
                format!("`{task}` has yet to be looked at, and started or stopped"),
            ));
        }
        if let Some(fault) = items
            .iter()
            .find_map(|(_, item)| item.record.fault.as_ref())
        {
            let reason = if matches!(fault.verb, Verb::Start | Verb::Stop) {
                "LifecycleFailed"
            } else {
                "TaskFailed"
            };
            return Some(finding(Truth::False, reason, &fault.message));
        }
        self.is_stopped().then(|| {
            finding(
                Truth::True,
                "Stopped",
                "what it owns is stopped, and checks rest",
            )
        })
    }

    /// The Drifted condition, if anything that it owns is held to the spec.
    fn drift(&self) -> Option<Finding> {
        let mut items = self.inventory.items();
        items.retain(|(task, item)| {
            item.is_declared() && item.task.verbs().observe && self.current().owned(task).is_some()
        });
        if items.is_empty() || self.current().resolved.drift == Drift::Ignore {
            return None;
        }
        let drifted = items.iter().flat_map(|(task, item)| {
            item.drift(self.started())
                .into_iter()
                .map(move |difference| format!("`{task}`: {difference}"))
        });
        let mut drifted: Vec<_> = drifted.take(11).collect();
        if let Some(eleventh) = drifted.get_mut(10) {
            *eleventh = "and more".into();
        }
        let unseen = items
            .iter()
            .find_map(|(task, item)| Some((task, item.record.unseen.as_ref()?)));
        Some(match unseen {
            _ if !drifted.is_empty() => finding(Truth::True, "DriftDetected", drifted.join("; ")),
            Some((task, cause)) => finding(
                Truth::Unknown,
                "ObserveFailed",
                format!("`{task}` could not be looked at: {cause}"),
            ),
            None => finding(Truth::False, "InSync", "nothing differs from the spec"),
        })
    }

    /// Ready during a deletion, and whether more is to come.
    fn deletion_finding(&self, hold: Option<&Hold>) -> (Finding, Activity) {
        if let Some(run) = self
            .failed_deletion()
            .filter(|_| self.record.by_hand.is_empty())
        {
            let why = run
                .header()
                .outcome()
                .map(|(_, why)| why)
                .unwrap_or_default();
            let message = format!(
                "run {}: {why}; `windlass retry` resumes the deletion, and `windlass delete --orphan` leaves the rest standing",
                run.number()
            );
            return (
                finding(Truth::False, "DeleteFailed", message),
                Activity::Settled,
            );
        }
        let message = match (
            self.active().map(|run| (run.number(), run.progress().1)),
            hold,
        ) {
            (Some((number, waiting)), _) if waiting.is_empty() => {
                format!("run {number} has yet to end")
            }
            (Some((number, waiting)), _) => format!("run {number}: {waiting}"),
            (None, Some(hold)) => self.held_back(hold).0.message,
            (None, None) => "a look at what it owns has yet to end".into(),
        };
        (
            finding(Truth::False, "Deleting", message),
            Activity::Working,
        )
    }

    /// The HealthCheck condition, if checks have started.
    fn health(&self) -> Option<Finding> {
        let count = Some(self.record.checks.len()).filter(|count| *count > 0)?;
        let listed = |status| {
            let checks = self
                .checks()
                .filter(move |check| check.status == status)
                .take(5);
            let checks = checks.map(|check| match check.message {
                "" => format!("`{}`", check.name),
                message => format!("`{}` ({message})", check.name),
            });
            checks.collect::<Vec<_>>().join(", ")
        };
        Some(
            match (
                listed(Truth::False).as_str(),
                listed(Truth::Unknown).as_str(),
            ) {
                ("", "") if count == 1 => {
                    finding(Truth::True, "HealthCheckSucceed", "the check passed")
                }
                ("", "") => finding(
                    Truth::True,
                    "HealthCheckSucceed",
                    format!("all {count} checks passed"),
                ),
                ("", waiting) => finding(
                    Truth::Unknown,
                    "HealthChecking",
                    format!("checking {waiting}"),
                ),
                (failed, _) => finding(
                    Truth::False,
                    "HealthCheckFailed",
                    format!("check failed: {failed}"),
                ),
            },
        )
    }

    /// Ready while `hold` keeps back a run that would apply the spec, and whether more is to come.
    fn held_back(&self, hold: &Hold) -> (Finding, Activity) {
        let waiting = |reason, message: String, blocked| {
            let activity = if blocked {
                Activity::Blocked
            } else {
                Activity::Working
            };
            (finding(Truth::Unknown, reason, message), activity)
        };
        let resolved = &self.current().resolved;
        let group = resolved.concurrency.as_ref().map_or("", |rule| &rule.group);
        match hold {
            Hold::Run => waiting(
                "Progressing",
                format!("waiting for run {} to end", self.record.latest),
                false,
            ),
            Hold::Look => waiting(
                "Progressing",
                "waiting for a look at what it owns to end".into(),
                false,
            ),
            Hold::Dependants => waiting(
                "Deleting",
                "those that depend on it are deleted first".into(),
                false,
            ),
            Hold::Restored => waiting("Suspended", RESTORED.into(), true),
            Hold::Suspended => waiting(
                "Suspended",
                "a run is due, but the resource is suspended".into(),
                true,
            ),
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
            Hold::Dependency(name, standing) => {
                let (state, blocked) = match standing {
                    None => ("does not exist", true),
                    Some(Standing::Stuck) => ("has failed or is blocked", true),
                    Some(_) => ("is not Ready yet", false),
                };
                waiting(
                    "DependencyNotReady",
                    format!("dependency `{name}` {state}"),
                    blocked,
                )
            }
            Hold::GroupFull => waiting(
                "WaitingForGroup",
                format!("waiting for a place in group `{group}`"),
                false,
            ),
            Hold::GroupHalted { mending } => waiting(
                "GroupHalted",
                format!(
                    "group `{group}` is halted by its failures; mend them, or give `windlass resume --group {group}`"
                ),
                !mending,
            ),
        }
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
        let (ready, mut activity) = match hold.filter(|_| applying.is_none()) {
            _ if self.record.deleting.is_some() => self.deletion_finding(hold),
            Some(hold) => self.held_back(hold),
            None if own.status == Truth::Unknown => (own, Activity::Working),
            None => (own, Activity::Settled),
        };
        let standing = match (ready.status, activity) {
            (Truth::True, Activity::Settled) => Standing::Ready,
            (_, Activity::Working) => Standing::Coming,
            _ => Standing::Stuck,
        };
        if self.active().is_some() || self.record.git.recheck && self.record.deleting.is_none() {
            activity = Activity::Working;
        } else if self.record.upkeep.is_some() || !self.record.by_hand.is_empty() {
            let looking = self.round.is_open()
                && (!self.is_suspended() || self.record.upkeep == Some(Upkeep::Look));
            activity = match activity {
                _ if looking => Activity::Working,
                Activity::Working if hold.is_some() || !self.is_suspended() => Activity::Working,
                _ => Activity::Blocked,
            };
        }
        let mut ready = ready;
        if world.held && activity == Activity::Working {
            activity = Activity::Blocked;
            ready.message = format!("{}; {RESTORED}", ready.message);
        }

        let halted = self
            .applied
            .as_ref()
            .and_then(|run| run.header().halt.as_ref());
        let stalled = hold.is_none()
            && applying.is_none()
            && matches!(halted, Some(Halt::Failed(..) | Halt::Cancelled(_)))
            && !self.applied.as_ref().is_some_and(Run::has_applied)
            && self.record.deleting.is_none()
            || ready.reason == "DeleteFailed";
        let suspension = if self.record.held {
            "held by `windlass suspend`"
        } else {
            "held by `spec.suspend`"
        };
        let findings = [
            (ConditionType::Ready, Some(ready.clone())),
            (ConditionType::HealthCheck, self.health()),
            (ConditionType::Drifted, self.drift()),
            (
                ConditionType::Stalled,
                stalled.then_some(Finding {
                    status: Truth::True,
                    ..ready
                }),
            ),
            (
                ConditionType::Suspended,
                self.is_suspended()
                    .then(|| finding(Truth::True, "Suspended", suspension)),
            ),
        ];
        let old = &self.record.status;
        let conditions = findings.into_iter().filter_map(|(kind, finding)| {
            let Finding {
                status,
                reason,
                message,
            } = finding?;
            let same = old
                .conditions
                .iter()
                .find(|old| old.kind == kind && old.status == status);
            let since = same.map_or(world.now, |old| old.since);
            Some(Condition {
                kind,
                status,
                reason: reason.into(),
                message,
                since,
            })
        });
        let status = Status {
            observed_generation: applying
                .map_or(self.record.generation, |run| run.header().generation()),
            conditions: conditions.collect(),
            activity,
            active_run: self.active().map(Run::progress),
            standing,
        };
        if status.standing != old.standing {
            world.news.insert(self.uid);
        }
        if status != *old {
            self.edit().status = status;
        }
    }
}

const RESTORED: &str = "nothing is dispatched after a restore until `windlass resume --all`";
