//! Why a run exists.

/// What started a run, which decides its [`Purpose`] unless it is a retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The resource's first apply.
    Created,
    /// A change of its spec or inputs.
    Changed,
    /// `windlass trigger`.
    Trigger,
    /// `windlass retry`.
    Retry,
    /// A mark.
    Mark,
    /// `operation.retryPosthook`.
    Operation,
    /// An apply found something that is not started or stopped as declared.
    Lifecycle,
    /// `drift: correct`.
    Drift,
    /// `windlass sync`.
    Sync,
    /// `spec.removed`.
    Removal,
    /// The resource's deletion.
    Delete,
    /// A rollback.
    Rollback,
    /// A plan's `schedule`.
    Schedule,
}

/// What a run is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To apply the spec. No other run moves the baseline.
    Apply,
    /// To run a plan by hand.
    Trigger,
    /// To start or stop what is owned.
    Lifecycle,
    /// To bring what is owned back into line.
    Correction,
    /// To destroy or prune what the spec no longer has.
    Removal,
    /// To clean up, and destroy all that is owned.
    Deletion,
}
