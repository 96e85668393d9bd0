//! The stored part of a resource.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use windlass_spec::{Metadata, Operation};

use super::{
    Inputs, Status,
    requests::ManualRequest,
    retry::RetryRequest,
    source::GitRecord,
    upkeep::{Corrections, Upkeep},
};
use crate::{Generation, RunNumber, Time, fleet::Place, health::CheckRecord, record::is_default};

/// What is stored of a resource, beside its specs, its runs and its outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResourceRecord {
    pub metadata: Metadata,
    /// The metadata of the last apply, to tell what the next one changes from what a patch did.
    pub declared: Metadata,
    pub created: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleting: Option<Time>,
    /// The fleet's revision when this was last written.
    pub revision: u64,
    /// Counts changes of the spec and the metadata.
    pub edits: u64,
    pub generation: Generation,
    /// Who last changed its spec, or asked for its deletion.
    pub author: String,
    /// `windlass suspend`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub git: GitRecord,

    /// `spec.plan` has a new value that no run has taken yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan_requested: bool,
    /// Shown until the run that it started has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operation: Option<Operation>,
    /// The ids of retries and operations that have been seen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fired: BTreeSet<String>,
    /// A retry of the run that applied the spec.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: Option<Box<RetryRequest>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_hand: VecDeque<ManualRequest>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub upkeep: Option<Upkeep>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub corrections: Corrections,
    #[serde(default, skip_serializing_if = "is_default")]
    pub notice: String,

    /// The last version that was run, or found to need no run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub considered: Option<Inputs>,
    /// The last version whose phases succeeded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub baseline: Option<Inputs>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub applied: Option<RunNumber>,
    /// The number of the latest run; 0 before the first.
    pub latest: RunNumber,
    /// The latest run's end has not been dealt with yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub running: bool,
    /// Some task has had an attempt, so there may be something to clean up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ever_started: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checks: Vec<CheckRecord>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub place: Option<Place>,
    pub status: Status,
}

impl ResourceRecord {
    pub fn new(metadata: &Metadata, now: Time) -> Self {
        Self {
            metadata: metadata.clone(),
            declared: metadata.clone(),
            created: now,
            deleting: None,
            revision: 0,
            edits: 0,
            generation: Generation(0),
            author: String::new(),
            held: false,
            git: Default::default(),
            plan_requested: false,
            operation: None,
            fired: Default::default(),
            retry: None,
            by_hand: Default::default(),
            upkeep: None,
            corrections: Default::default(),
            ever_started: false,
            notice: String::new(),
            considered: None,
            baseline: None,
            applied: None,
            latest: RunNumber(0),
            running: false,
            checks: Vec::new(),
            place: None,
            status: Default::default(),
        }
    }
}
