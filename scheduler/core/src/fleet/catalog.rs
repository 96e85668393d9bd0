//! What may be read of the stored Secrets and Blueprints.

use std::{collections::BTreeMap, ops::Bound};

use windlass_spec::{BlueprintDocument, BlueprintRef, Labels};

use super::Fleet;
use crate::model::{Name, Namespaces, Refusal};

/// A Secret without its values, and without its annotations, where kubectl keeps a copy of them.
pub struct SecretOutline<'a> {
    /// Its namespace and name.
    pub name: &'a Name,
    /// Its labels.
    pub labels: &'a Labels,
    /// The names of its values, sorted.
    pub keys: Vec<&'a str>,
}

impl Fleet {
    /// The Secrets that come after a name, by namespace and name.
    pub fn secrets(&self, after: &Name) -> impl Iterator<Item = SecretOutline<'_>> + use<'_> {
        let secrets = self.secrets.range((Bound::Excluded(after), Bound::Unbounded));
        secrets.map(|(name, secret)| SecretOutline {
            name,
            labels: &secret.metadata.labels,
            keys: secret.data.keys().map(String::as_str).collect(),
        })
    }

    /// One version of a Blueprint.
    pub fn blueprint(&self, id: &BlueprintRef) -> Result<&BlueprintDocument, Refusal> {
        let BlueprintRef { name, version } = id;
        let found = self.blueprints.get(&(name.clone(), version.clone()));
        found.map(|it| &it.document).ok_or_else(|| {
            Refusal::NotFound(format!("there is no Blueprint `{name}` of version `{version}`"))
        })
    }

    /// The versions that come after one, by name and version.
    pub fn blueprints(&self, after: BlueprintRef) -> impl Iterator<Item = &BlueprintDocument> {
        let after = Bound::Excluded((after.name, after.version));
        self.blueprints.starting(after).map(|it| &it.document)
    }

    /// How many resources of some namespaces name each version. This visits every resource.
    pub fn blueprint_uses(&self, within: &Namespaces) -> BTreeMap<&BlueprintRef, u32> {
        let mut uses = BTreeMap::new();
        let reached = self.index.iter().filter(|it| within.covers(&it.metadata().namespace));
        for id in reached.filter_map(|resource| resource.blueprint()) {
            *uses.entry(id).or_default() += 1;
        }
        uses
    }
}
