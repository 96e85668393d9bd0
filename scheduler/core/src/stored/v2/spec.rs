//! The record of one generation of a spec.

use serde::{Deserialize, Serialize};
use windlass_spec::ResourceSpec;

use crate::{
    model::{Damaged, Digest, Record},
    revision::StoredSpec,
};

#[derive(Serialize, Deserialize)]
struct Body<S> {
    spec: S,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    upload: Option<Digest>,
}

impl StoredSpec {
    pub(crate) fn new(spec: &ResourceSpec, upload: Option<Digest>) -> Self {
        let body = Body { spec, upload };
        let text = serde_json::to_vec(&body).expect("a spec has only text keys");
        Self::of(&text, spec, body.upload)
    }

    /// Reads the record of a spec, and gives it in both forms.
    pub fn load(record: &Record) -> Result<(Self, ResourceSpec), Damaged> {
        let Body { spec, upload } = record.decode()?;
        Ok((Self::of(&record.body, &spec, upload), spec))
    }

    fn of(body: &[u8], spec: &ResourceSpec, upload: Option<Digest>) -> Self {
        let (blueprint, has_source) = (spec.blueprint.clone(), spec.source.is_some());
        Self { body: body.into(), blueprint, has_source, upload }
    }

    /// Decodes it, at a cost that grows with its size.
    pub fn read(&self) -> ResourceSpec {
        let body: serde_json::Result<Body<_>> = serde_json::from_slice(&self.body);
        body.expect("it was encoded here, or has been decoded before").spec
    }

    /// Whether `other`, which was made from `decoded`, says the same, though an earlier release may
    /// have written it otherwise.
    pub(crate) fn is_same(&self, other: &Self, decoded: &ResourceSpec) -> bool {
        self.body == other.body || self.upload == other.upload && self.read() == *decoded
    }
}
