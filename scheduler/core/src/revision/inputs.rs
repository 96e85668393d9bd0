//! What comes to a spec from outside.

use std::collections::BTreeMap;

use super::spec::Spec;
use crate::model::{Generation, Outputs, Snapshot};

/// All that a run is frozen to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Inputs {
    pub generation: Generation,
    pub source: Option<Snapshot>,
    /// The outputs in use, of each dependency that has been Ready.
    pub deps: BTreeMap<String, Outputs>,
    /// The version of each watched Secret; 0 for one that has never existed.
    pub secrets: BTreeMap<String, u64>,
}

impl Inputs {
    pub fn is_sensitive(&self) -> bool {
        self.deps.values().any(Outputs::is_sensitive)
    }
}

/// A spec with its inputs: all that a run deploys.
#[derive(Clone, Copy)]
pub(crate) struct Revision<'a> {
    pub spec: &'a Spec,
    pub inputs: &'a Inputs,
}
