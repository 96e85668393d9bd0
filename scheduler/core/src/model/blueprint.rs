//! The stored versions of Blueprints.

use std::{collections::BTreeMap, ops::Bound};

use windlass_spec::{BlueprintDocument, BlueprintRef, Resolved, ResourceSpec, resolve_stored};

use super::{digest::Digest, release::Promoted};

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
}

/// The Blueprint that a spec names.
pub(crate) fn named_by(reference: &Option<BlueprintRef>) -> Option<BlueprintId> {
    reference.as_ref().map(|blueprint| (blueprint.name.clone(), blueprint.version.clone()))
}

#[derive(Default)]
pub(crate) struct Blueprints(BTreeMap<BlueprintId, Blueprint>);

impl Blueprints {
    pub fn get(&self, id: &BlueprintId) -> Option<&Blueprint> {
        self.0.get(id)
    }

    /// Those from a name and version on.
    pub fn starting(&self, from: Bound<BlueprintId>) -> impl Iterator<Item = &Blueprint> {
        self.0.range((from, Bound::Unbounded)).map(|(_, blueprint)| blueprint)
    }

    pub fn insert(&mut self, id: BlueprintId, blueprint: Blueprint) {
        self.0.insert(id, blueprint);
    }

    pub fn remove(&mut self, id: &BlueprintId) -> Option<Blueprint> {
        self.0.remove(id)
    }

    /// Resolves a spec that has been accepted before, with what has been promoted to it.
    pub fn resolve(
        &self,
        spec: &ResourceSpec,
        promoted: Option<&Promoted>,
    ) -> Result<Resolved, String> {
        let blueprint = named_by(&spec.blueprint).and_then(|id| self.0.get(&id));
        let resolved =
            resolve_stored(spec, blueprint.map(|it| &it.document.spec)).map_err(|errors| {
                let errors =
                    errors.iter().map(|error| format!("{}: {}", error.field, error.message));
                errors.collect::<Vec<_>>().join("; ")
            })?;
        match promoted {
            Some(it) => resolved.promoted(&it.params, it.commit.as_deref()),
            None => Ok(resolved),
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Digest> {
        self.0.values().filter_map(|blueprint| blueprint.upload.as_ref())
    }
}
