//! What a resource's runs, checks and things say of it, whatever else may be waiting.

use windlass_spec::Drift;

use super::{Item, Resource, Truth, Verb, upkeep::DriftRequest};
use crate::{Purpose, RunState, Section, run::Run};

/// Every reason that a condition can have.
pub const REASONS: &[&str] = &[
    "AppliedSucceed",
    "Cancelled",
    "DeleteFailed",
    "Deleting",
    "DependencyNotReady",
    "DriftDetected",
    "GroupHalted",
    "HealthCheckFailed",
    "HealthCheckSucceed",
    "HealthChecking",
    "InSync",
    "LifecycleFailed",
    "ObserveFailed",
    "PosthookFailed",
    "PrehookFailed",
    "Progressing",
    "SourceFailed",
    "Stopped",
    "Suspended",
    "SuspendedBySpec",
    "TaskFailed",
    "WaitingForGroup",
];

/// A condition with no type or time.
#[derive(Clone)]
pub(super) struct Finding {
    pub status: Truth,
    pub reason: &'static str,
    pub message: String,
}

pub(super) fn finding(status: Truth, reason: &'static str, message: impl Into<String>) -> Finding {
    debug_assert!(REASONS.contains(&reason), "{reason} is not among REASONS");
    Finding { status, reason, message: message.into() }
}

impl Resource {
    /// What Ready is, by the last run that applied the spec and by the checks that followed it.
    pub(super) fn readiness(&self) -> Finding {
        let Some(run) = &self.applied else {
            return finding(Truth::Unknown, "Progressing", "the first run has not started");
        };
        let header = run.header();
        let title = format!("run {} ({})", header.number, header.plans.join(", "));
        let Some((state, why)) = header.outcome() else {
            return match run.progress().1.as_str() {
                "" => finding(Truth::Unknown, "Progressing", format!("{title} is under way")),
                waiting => finding(Truth::Unknown, "Progressing", format!("{title}: {waiting}")),
            };
        };
        if let Some(finding) = self.upkeep_finding().filter(|_| run.has_applied()) {
            return finding;
        }
        let state = if run.has_applied() { RunState::Succeeded } else { state };
        match (state, self.health()) {
            (RunState::Succeeded, None) => {
                finding(Truth::True, "AppliedSucceed", format!("{title} succeeded"))
            }
            (RunState::Succeeded, Some(health)) if health.status == Truth::Unknown => {
                Finding { reason: "AppliedSucceed", ..health }
            }
            (RunState::Succeeded, Some(health)) => health,
            (RunState::Superseded, _) => {
                finding(Truth::Unknown, "Progressing", format!("{title}: {why}"))
            }
            (RunState::Cancelled, _) => {
                finding(Truth::False, "Cancelled", format!("{title}: {why}"))
            }
            _ => {
                let reason = match run.failed_instance().map(|instance| instance.section) {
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
        let items = self.inventory.oldest_first();
        let amiss = |item: &Item| {
            item.wanted(self.started()).is_some_and(|wanted| item.state() != Some(wanted))
        };
        if matches!(self.record.upkeep, Some(DriftRequest::Enforce(_) | DriftRequest::Sync(_)))
            && let Some((task, _)) = items.iter().find(|(_, item)| amiss(item))
        {
            return Some(finding(
                Truth::Unknown,
                "Progressing",
                format!("`{task}` has yet to be looked at, and started or stopped"),
            ));
        }
        if let Some(fault) = items.iter().find_map(|(_, item)| item.record.fault.as_ref()) {
            let reason = if matches!(fault.verb, Verb::Start | Verb::Stop) {
                "LifecycleFailed"
            } else {
                "TaskFailed"
            };
            return Some(finding(Truth::False, reason, &fault.message));
        }
        self.is_stopped()
            .then(|| finding(Truth::True, "Stopped", "what it owns is stopped, and checks rest"))
    }

    /// The Drifted condition, if anything that it owns is held to the spec.
    pub(super) fn drift(&self) -> Option<Finding> {
        let mut items = self.inventory.oldest_first();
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
        let check_error =
            items.iter().find_map(|(task, item)| Some((task, item.record.check_error.as_ref()?)));
        Some(match check_error {
            _ if !drifted.is_empty() => finding(Truth::True, "DriftDetected", drifted.join("; ")),
            Some((task, cause)) => finding(
                Truth::Unknown,
                "ObserveFailed",
                format!("`{task}` could not be looked at: {cause}"),
            ),
            None => finding(Truth::False, "InSync", "nothing differs from the spec"),
        })
    }

    /// The HealthCheck condition, if checks have started.
    pub(super) fn health(&self) -> Option<Finding> {
        let count = Some(self.record.checks.len()).filter(|count| *count > 0)?;
        let listed = |status| {
            let checks = self.checks().filter(move |check| check.status == status).take(5);
            let checks = checks.map(|check| match check.message {
                "" => format!("`{}`", check.name),
                message => format!("`{}` ({message})", check.name),
            });
            checks.collect::<Vec<_>>().join(", ")
        };
        Some(match (listed(Truth::False).as_str(), listed(Truth::Unknown).as_str()) {
            ("", "") if count == 1 => {
                finding(Truth::True, "HealthCheckSucceed", "the check passed")
            }
            ("", "") => {
                finding(Truth::True, "HealthCheckSucceed", format!("all {count} checks passed"))
            }
            ("", waiting) => {
                finding(Truth::Unknown, "HealthChecking", format!("checking {waiting}"))
            }
            (failed, _) => {
                finding(Truth::False, "HealthCheckFailed", format!("check failed: {failed}"))
            }
        })
    }
}
