//! Conditions in the making.

use crate::model::Truth;

/// Every reason that a condition can have.
pub const REASONS: &[&str] = &[
    "AppliedSucceed",
    "Cancelled",
    "ChildNotReady",
    "DeleteFailed",
    "Deleting",
    "DependencyNotReady",
    "DriftDetected",
    "Frozen",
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
    "PromotionFailed",
    "Rejected",
    "RollbackFailed",
    "RolledBack",
    "SecretMissing",
    "Soaking",
    "SourceFailed",
    "StaleOutput",
    "StateConflict",
    "Stopped",
    "Suspended",
    "SuspendedBySpec",
    "TaskFailed",
    "Unreadable",
    "UpToDate",
    "WaitingForApproval",
    "WaitingForGroup",
    "WaitingForPromotion",
    "WaitingForStage",
    "WaitingForWindow",
];

/// A condition with no type or time.
#[derive(Clone)]
pub(crate) struct Finding {
    pub status: Truth,
    pub reason: &'static str,
    pub message: String,
}

pub(crate) const RESTORED: &str =
    "nothing is dispatched after a restore until `windlass resume --all`";

impl Finding {
    pub fn new(status: Truth, reason: &'static str, message: impl Into<String>) -> Self {
        debug_assert!(REASONS.contains(&reason), "{reason} is not among REASONS");
        Self { status, reason, message: message.into() }
    }

    pub fn progressing(message: impl Into<String>) -> Self {
        Self::new(Truth::Unknown, "Progressing", message)
    }
}
