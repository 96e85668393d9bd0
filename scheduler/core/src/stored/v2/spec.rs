//! The record of one generation of a spec.

use std::{borrow::Cow, sync::Arc};

use serde::{Deserialize, Serialize};
use windlass_spec::ResourceSpec;

use crate::{
    model::{Damaged, Digest, Key, Promoted, Record, Uid},
    revision::{Rollback, Spec, StoredSpec},
};

#[derive(Serialize, Deserialize)]
struct Body<S> {
    spec: S,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    upload: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    promoted: Option<Arc<Promoted>>,
}

/// The record of a generation that is a rollback. Each text is the body of a spec.
#[derive(Serialize, Deserialize)]
struct StandIn<'a> {
    rollback: Cow<'a, Rollback>,
    earlier: Cow<'a, str>,
    declared: Cow<'a, str>,
}

/// How the body of a [`StandIn`] begins.
const STAND_IN: &[u8] = br#"{"rollback":"#;

impl StoredSpec {
    pub(crate) fn new(
        spec: &ResourceSpec,
        upload: Option<Digest>,
        promoted: Option<Arc<Promoted>>,
    ) -> Self {
        let body = Body { spec, upload, promoted };
        let text = serde_json::to_vec(&body).expect("a spec has only text keys");
        Self::of(&text, spec, body.upload, body.promoted)
    }

    /// Reads the record of a spec that has run, and gives it in both forms.
    pub fn load(record: &Record) -> Result<(Self, ResourceSpec), Damaged> {
        let Body { spec, upload, promoted } = record.decode()?;
        Ok((Self::of(&record.body, &spec, upload, promoted), spec))
    }

    /// The same, from the text that another record holds.
    pub(super) fn from_text(key: &Key, text: &str) -> Result<(Self, ResourceSpec), Damaged> {
        Self::load(&Record { key: key.clone(), body: text.into(), sensitive: false })
    }

    pub(super) fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    fn of(
        body: &[u8],
        spec: &ResourceSpec,
        upload: Option<Digest>,
        promoted: Option<Arc<Promoted>>,
    ) -> Self {
        let (blueprint, has_source) = (spec.blueprint.clone(), spec.source.is_some());
        Self { body: body.into(), blueprint, has_source, upload, promoted }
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

pub(crate) fn spec_record(uid: Uid, spec: &Spec) -> Record {
    let key = Key::Spec(uid, spec.generation);
    let Some(rollback) = spec.rollback() else {
        return Record { key, body: spec.stored.body.to_vec(), sensitive: false };
    };
    let (earlier, declared) = (spec.stored.text(), spec.declared().stored.text());
    Record::encode(key, &StandIn { rollback: Cow::Borrowed(rollback), earlier, declared }, false)
}

/// What the record of a generation holds.
pub(crate) struct LoadedSpec {
    pub declared: (StoredSpec, ResourceSpec),
    /// Set if an earlier spec runs in its place.
    pub rolled_back: Option<(Rollback, (StoredSpec, ResourceSpec))>,
}

impl LoadedSpec {
    pub fn decode(record: &Record) -> Result<Self, Damaged> {
        if !record.body.starts_with(STAND_IN) {
            return Ok(Self { declared: StoredSpec::load(record)?, rolled_back: None });
        }
        let StandIn { rollback, earlier, declared } = record.decode()?;
        let rolled_back =
            Some((rollback.into_owned(), StoredSpec::from_text(&record.key, &earlier)?));
        Ok(Self { declared: StoredSpec::from_text(&record.key, &declared)?, rolled_back })
    }
}
