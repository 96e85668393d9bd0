//! The stored versions of Blueprints.

use std::collections::BTreeMap;

use windlass_spec::{BlueprintDocument, BlueprintRef, Resolved, ResourceSpec, resolve};

use crate::{Digest, Key, Record};

/// A name and a version.
pub(crate) type BlueprintId = (String, String);

#[derive(Clone, PartialEq)]
pub(crate) struct Blueprint {
    pub document: BlueprintDocument,
    /// The content of its `source.path`.
    pub upload: Option<Digest>,
}

impl Blueprint {
    pub fn id(&self) -> BlueprintId {
        (self.document.metadata.name.clone(), self.document.spec.version().to_owned())
    }

    pub fn record(&self) -> Record {
        let (name, version) = self.id();
        Record::new(Key::Blueprint(name, version), self, false)
    }
}

/// The Blueprint that a spec names.
pub(crate) fn named_by(reference: &Option<BlueprintRef>) -> Option<BlueprintId> {
    reference.as_ref().map(|blueprint| (blueprint.name.clone(), blueprint.version.clone()))
}

#[derive(Default)]
pub(crate) struct Blueprints(pub BTreeMap<BlueprintId, Blueprint>);

impl Blueprints {
    /// Resolves a spec that has been accepted before.
    pub fn resolve(&self, spec: &ResourceSpec) -> Result<Resolved, String> {
        let blueprint = named_by(&spec.blueprint).and_then(|id| self.0.get(&id));
        resolve(spec, blueprint.map(|blueprint| &blueprint.document.spec)).map_err(|errors| {
            let errors = errors.iter().map(|error| format!("{}: {}", error.field, error.message));
            errors.collect::<Vec<_>>().join("; ")
        })
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Digest> {
        self.0.values().filter_map(|blueprint| blueprint.upload.as_ref())
    }
}
