//! The stored part of a resource.

use std::collections::{BTreeSet, VecDeque};

use windlass_spec::{Metadata, Operation};

use super::{
    Inputs, Status,
    requests::ManualRequest,
    retry::RetryRequest,
    source::GitRecord,
    upkeep::{Corrections, DriftRequest},
};
use crate::{Generation, RunNumber, Time, fleet::GroupSlot, health::CheckRecord};

/// What is stored of a resource, beside its specs, its runs and its outputs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResourceRecord {
    pub metadata: Metadata,
    /// The metadata of the last apply, to tell what the next one changes from what a patch did.
    pub declared: Metadata,
    pub created: Time,
    pub deleting: Option<Time>,
    /// The fleet's revision when this was last written.
    pub revision: u64,
    /// Counts changes of the spec and the metadata.
    pub edits: u64,
    pub generation: Generation,
    /// Who last changed its spec, or asked for its deletion.
    pub author: String,
    /// `windlass suspend`.
    pub held: bool,
    pub git: GitRecord,

    /// `spec.plan` has a new value that no run has taken yet.
    pub plan_requested: bool,
    /// Shown until the run that it started has ended.
    pub operation: Option<Operation>,
    /// The ids of retries and operations that have been seen.
    pub fired: BTreeSet<String>,
    /// A retry of the run that applied the spec.
    pub retry: Option<Box<RetryRequest>>,
    pub by_hand: VecDeque<ManualRequest>,
    pub upkeep: Option<DriftRequest>,
    pub corrections: Corrections,
    pub notice: String,

    /// The last version that was run, or found to need no run.
    pub considered: Option<Inputs>,
    /// The last version whose phases succeeded.
    pub baseline: Option<Inputs>,
    pub applied: Option<RunNumber>,
    /// The number of the latest run; 0 before the first.
    pub latest: RunNumber,
    /// The latest run's end has not been dealt with yet.
    pub running: bool,
    /// Some task has had an attempt, so there may be something to clean up.
    pub ever_started: bool,
    pub checks: Vec<CheckRecord>,
    pub place: Option<GroupSlot>,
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
