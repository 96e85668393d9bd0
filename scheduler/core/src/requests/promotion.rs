//! Values that are up for promotion.

use serde_json::json;

use crate::model::{Digest, Generation, Promoted};

#[derive(Clone, PartialEq)]
pub(crate) struct Candidate {
    pub values: Promoted,
    /// The generation of the earlier stage that ran with them.
    pub generation: Generation,
    pub decision: Decision,
}

/// Each text says who and why.
#[derive(Clone, PartialEq)]
pub(crate) enum Decision {
    /// It waits for a person, if the spec asks for one.
    Open,
    Approved(String),
    Rejected(String),
}

impl Candidate {
    /// What an approval names, so that it is of these values and no others.
    pub fn digest(&self) -> Digest {
        Digest::of(&json!([self.values.params, self.values.commit, self.generation.0]))
    }
}
