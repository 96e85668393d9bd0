//! The words for the core's enums in the API, alerts, metrics and traces. Programs match on them:
//! add to them, and never change one.

use windlass_core::{AttemptOutcome, Cause, ConditionType, RunState, Truth};

pub(crate) fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Created => "Created",
        Cause::Changed => "Changed",
        Cause::Trigger => "Trigger",
        Cause::Retry => "Retry",
        Cause::Mark => "Mark",
        Cause::Operation => "Operation",
        Cause::Lifecycle => "Lifecycle",
        Cause::Drift => "Drift",
        Cause::Sync => "Sync",
        Cause::Removal => "Removal",
        Cause::Delete => "Delete",
        Cause::Rollback => "Rollback",
        Cause::Schedule => "Schedule",
    }
}

pub(crate) fn run_state(state: RunState) -> &'static str {
    match state {
        RunState::Pending => "Pending",
        RunState::Running => "Running",
        RunState::Waiting => "Waiting",
        RunState::Succeeded => "Succeeded",
        RunState::Failed => "Failed",
        RunState::Cancelled => "Cancelled",
        RunState::Superseded => "Superseded",
    }
}

pub(crate) fn outcome(outcome: AttemptOutcome) -> &'static str {
    match outcome {
        AttemptOutcome::Succeeded => "Succeeded",
        AttemptOutcome::Failed => "Failed",
        AttemptOutcome::Yielded => "Yielded",
        AttemptOutcome::Cancelled => "Cancelled",
        AttemptOutcome::Interrupted => "Interrupted",
        AttemptOutcome::Abandoned => "Abandoned",
    }
}

pub(crate) fn condition(kind: ConditionType) -> &'static str {
    match kind {
        ConditionType::Ready => "Ready",
        ConditionType::HealthCheck => "HealthCheck",
        ConditionType::Stalled => "Stalled",
        ConditionType::Drifted => "Drifted",
        ConditionType::Suspended => "Suspended",
        ConditionType::FetchFailed => "FetchFailed",
        ConditionType::TriggerFailed => "TriggerFailed",
        ConditionType::RolledBack => "RolledBack",
        ConditionType::Promoted => "Promoted",
    }
}

pub(crate) fn truth(truth: Truth) -> &'static str {
    match truth {
        Truth::True => "True",
        Truth::False => "False",
        Truth::Unknown => "Unknown",
    }
}
