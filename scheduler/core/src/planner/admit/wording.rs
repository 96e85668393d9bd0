//! What users are told of a closed gate.

use windlass_spec::format_time;

use super::Blocker;
use crate::{
    model::{Activity, Readiness, Truth, describe_selector},
    planner::{
        approvals,
        input::ResourceView,
        status::{Finding, RESTORED, ready_finding},
    },
    requests::RuleChange,
};

impl Blocker {
    /// Ready while it keeps back a run that would apply the spec, and whether more is to come.
    pub(in crate::planner) fn finding(&self, resource: ResourceView) -> (Finding, Activity) {
        use Activity::{Blocked, Working};
        let group = resource.spec.group().unwrap_or_default();
        let (reason, message, activity) = match self {
            Self::Source => return source_finding(resource),
            Self::Children(children) => {
                let (finding, activity) = children.finding();
                return (finding, if activity == Working { Working } else { Blocked });
            }
            Self::Run => (
                "Progressing",
                format!("waiting for run {} to end", resource.history.latest_number()),
                Working,
            ),
            Self::Restored => ("Suspended", RESTORED.into(), Blocked),
            Self::Suspended => {
                ("Suspended", "a run is due, but the resource is suspended".into(), Blocked)
            }
            Self::Dependency(name, readiness) => {
                let (state, activity) = match readiness {
                    None => ("does not exist", Blocked),
                    Some(Readiness::Stuck) => ("has failed or is blocked", Blocked),
                    Some(_) => ("is not Ready yet, or has a run active", Working),
                };
                ("DependencyNotReady", format!("dependency `{name}` {state}"), activity)
            }
            Self::Dependants(Readiness::Stuck) => (
                "Deleting",
                "those that depend on it are deleted first, and that has failed or is blocked"
                    .into(),
                Blocked,
            ),
            Self::Dependants(_) => {
                ("Deleting", "those that depend on it are deleted first".into(), Working)
            }
            Self::Handover => (
                "Progressing",
                "pruning waits for other resources to carry out their changes".into(),
                Working,
            ),
            Self::GroupHalted { fixing } => (
                "GroupHalted",
                format!(
                    "group `{group}` is halted by its failures; fix them, or use `windlass \
                     resume --group {group}`"
                ),
                if *fixing { Working } else { Blocked },
            ),
            Self::GroupFull { moving } => (
                "WaitingForGroup",
                format!("waiting for a place in group `{group}`"),
                if *moving { Working } else { Blocked },
            ),
            Self::DriftScan => ("Progressing", "waiting for a drift check to end".into(), Working),
            Self::Promotion(from) => (
                "WaitingForPromotion",
                format!("waiting for a first promotion from {from}"),
                Blocked,
            ),
            Self::RuleChange => {
                match (approvals::open_rule_change(resource), resource.requests.rule_change()) {
                    (None, Some(change @ RuleChange { rejection: Some(who), .. })) => (
                        "Rejected",
                        format!("this change {}, and was {who}; edit the spec", change.describe()),
                        Blocked,
                    ),
                    (open, _) => (
                        "WaitingForApproval",
                        open.map(|(text, _)| text).unwrap_or_default(),
                        Working,
                    ),
                }
            }
            Self::MissingSecret(name) => (
                "SecretMissing",
                format!(
                    "there is no Secret `{name}` in namespace `{}`; the run starts once it is applied",
                    resource.spec.namespace()
                ),
                Blocked,
            ),
            Self::Frozen(freeze) => ("Frozen", freeze.clone(), Blocked),
            Self::Window(opens) => {
                let opens = opens.map_or("never".into(), |it| format!("at {}", format_time(it.0)));
                ("WaitingForWindow", format!("the next window opens {opens}"), Blocked)
            }
        };
        (Finding::new(Truth::Unknown, reason, message), activity)
    }

    /// Whether it is a freeze or a closed window.
    pub(crate) fn is_calendar(&self) -> bool {
        matches!(self, Self::Frozen(_) | Self::Window(_))
    }

    /// Whether Ready tells of it when it keeps back a run that does not apply the spec.
    pub(in crate::planner) fn shows_in_ready(&self) -> bool {
        match self {
            Self::Dependency(..)
            | Self::Promotion(_)
            | Self::Frozen(_)
            | Self::Window(_)
            | Self::RuleChange
            | Self::MissingSecret(_) => true,
            Self::Source
            | Self::Run
            | Self::Restored
            | Self::Suspended
            | Self::Dependants(_)
            | Self::Children(_)
            | Self::Handover
            | Self::GroupHalted { .. }
            | Self::GroupFull { .. }
            | Self::DriftScan => false,
        }
    }

    /// What a dry run says of it, if anything.
    pub(in crate::planner) fn warning(&self, resource: ResourceView) -> Option<String> {
        match self {
            Self::Suspended => Some("it waits while the resource is suspended".into()),
            Self::Promotion(_) | Self::Frozen(_) | Self::Window(_) => {
                Some(format!("it is held: {}", self.finding(resource).0.message))
            }
            Self::GroupHalted { .. } => {
                Some(format!("it waits while group `{}` is halted", resource.spec.group()?))
            }
            Self::Source
            | Self::Run
            | Self::Restored
            | Self::Dependency(..)
            | Self::RuleChange
            | Self::MissingSecret(_)
            | Self::Dependants(_)
            | Self::Children(_)
            | Self::Handover
            | Self::GroupFull { .. }
            | Self::DriftScan => None,
        }
    }
}

fn source_finding(resource: ResourceView) -> (Finding, Activity) {
    let ResourceView { spec, source, history, requests, .. } = resource;
    if let Some(cause) = source.error() {
        let message = format!("the git source could not be fetched: {cause}");
        return (Finding::new(Truth::False, "SourceFailed", message), Activity::Settled);
    }
    let is_acknowledged = history.acknowledged().is_some_and(|it| it.generation == spec.generation);
    let finding = if let Some(message) = unplaced_fetch(resource) {
        Finding::progressing(message)
    } else if is_acknowledged && requests.retry().is_none() {
        // An apply that may change nothing must not make Ready flicker.
        ready_finding(resource)
    } else {
        Finding::progressing("fetching the git source")
    };
    (finding, Activity::Working)
}

/// Says so if a fetch is due and no runner can do it.
pub(in crate::planner) fn unplaced_fetch(resource: ResourceView) -> Option<String> {
    resource.source.is_unplaced().then(|| {
        let selector = describe_selector(&resource.spec.resolved.runner_selector);
        format!("no runner with git is there to fetch the source{selector}")
    })
}
