//! A spec as it was applied.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_spec::{BlueprintRef, ResourceSpec};

use crate::{Damaged, Digest, Key, Record};

/// A spec as it was applied. It never changes, and is seldom read, so it is kept as its record's
/// text, which takes a fraction of the memory.
#[derive(Clone, Debug)]
pub struct StoredSpec {
    body: Arc<[u8]>,
    pub(crate) blueprint: Option<BlueprintRef>,
    /// It has a source of its own, and not only its Blueprint's.
    pub(crate) has_source: bool,
    /// The content of its own `source.path`, or of its Blueprint's.
    pub(crate) upload: Option<Digest>,
}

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

    pub(crate) fn load(record: &Record) -> Result<(Self, ResourceSpec), Damaged> {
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

    pub(crate) fn digest(&self) -> Digest {
        Digest::of_bytes(&self.body)
    }

    pub(crate) fn record(&self, key: Key) -> Record {
        Record { key, body: self.body.to_vec(), sensitive: false }
    }

    /// Whether `other`, which was made from `decoded`, says the same, though an earlier release may
    /// have written it otherwise.
    pub(crate) fn is_same(&self, other: &Self, decoded: &ResourceSpec) -> bool {
        self.body == other.body || self.upload == other.upload && self.read() == *decoded
    }
}
