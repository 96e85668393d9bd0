//! What may be read of the stored Secrets and Blueprints, and who uses them.

use std::{collections::BTreeMap, ops::Bound};

use windlass_spec::{BlueprintDocument, BlueprintRef, Labels, SecretFrom};

use super::{Outline, index::list, registry::Registry};
use crate::model::{BlueprintId, Name, Namespaces, Refusal};

/// A Secret without its values, and without its annotations, where kubectl keeps a copy of them.
pub struct SecretOutline<'a> {
    /// Its namespace and name.
    pub name: &'a Name,
    /// Its labels.
    pub labels: &'a Labels,
    /// The names of its values, sorted.
    pub keys: Vec<&'a str>,
    /// Where runners get its values, if it holds none.
    pub from: Option<String>,
}

/// The Secrets and Blueprints.
#[derive(Clone, Copy)]
pub struct Catalog<'a>(pub(super) &'a Registry);

impl<'a> Catalog<'a> {
    /// The Secrets that come after a name, by namespace and name.
    pub fn secrets(self, after: &Name) -> impl Iterator<Item = SecretOutline<'a>> + use<'a> {
        let secrets = self.0.secrets.range((Bound::Excluded(after), Bound::Unbounded));
        secrets.map(|(name, secret)| SecretOutline {
            name,
            labels: &secret.metadata.labels,
            keys: secret.data.keys().map(String::as_str).collect(),
            from: secret.from.as_ref().map(SecretFrom::describe),
        })
    }

    /// The version that a resource of `namespace` means by `named`.
    pub fn blueprint(
        self,
        namespace: &str,
        named: &BlueprintRef,
    ) -> Result<&'a BlueprintDocument, Refusal> {
        let BlueprintRef { name, version } = named;
        self.0.blueprints.find(namespace, named).map(|it| &it.document).ok_or_else(|| {
            Refusal::NotFound(format!("there is no Blueprint `{name}` of version `{version}`"))
        })
    }

    /// The versions that come after one, by name, version and namespace.
    pub fn blueprints(
        self,
        reference: BlueprintRef,
        namespace: String,
    ) -> impl Iterator<Item = &'a BlueprintDocument> {
        self.0
            .blueprints
            .starting(Bound::Excluded(BlueprintId { reference, namespace }))
            .map(|it| &it.document)
    }

    /// How many resources of some namespaces name each version, by that and its own namespace. This
    /// visits every resource.
    pub fn blueprint_uses(self, within: &Namespaces) -> BTreeMap<(&'a BlueprintRef, &'a str), u32> {
        let mut uses = BTreeMap::new();
        for resource in
            self.0.index.resources.outlines().filter(|it| within.covers(&it.metadata().namespace))
        {
            if let Some(named) = resource.blueprint()
                && let Some(found) = self.0.blueprints.find(&resource.metadata().namespace, named)
            {
                *uses.entry((named, found.document.namespace())).or_default() += 1;
            }
        }
        uses
    }

    /// Refuses to delete a Secret that is missing, or still needed.
    pub(super) fn check_secret_unused(self, name: &Name) -> Result<(), Refusal> {
        let first = Name::new(&name.namespace, "");
        let neighbours = self
            .0
            .index
            .starting(Bound::Included(&first))
            .take_while(|it| it.metadata().namespace == name.namespace)
            .filter(|it| it.needs_secret(&name.name))
            .map(Outline::resource);
        if let Some(names) = list(neighbours) {
            return Err(Refusal::Precondition(format!(
                "Secret `{}` is needed to destroy the objects of: {names}",
                name.name
            )));
        }
        let mut others =
            self.0.secrets.range(&first..).take_while(|(it, _)| it.namespace == name.namespace);
        let logs_in =
            |from: &SecretFrom| from.stored_credential().is_some_and(|(it, _)| it == name.name);
        if let Some((other, _)) =
            others.find(|(it, secret)| *it != name && secret.from.as_ref().is_some_and(logs_in))
        {
            return Err(Refusal::Precondition(format!(
                "Secret `{}` logs in with `{}`; delete or edit that first",
                other.name, name.name
            )));
        }
        if !self.0.secrets.contains_key(name) {
            return Err(Refusal::NotFound(format!(
                "there is no Secret `{}` in namespace `{}`",
                name.name, name.namespace
            )));
        }
        Ok(())
    }

    /// The version that a deletion means, if nothing needs it.
    pub(super) fn unused_blueprint(
        self,
        name: Name,
        version: String,
    ) -> Result<BlueprintId, Refusal> {
        let title = format!("Blueprint `{}` of version `{version}`", name.name);
        let found =
            self.0.blueprints.find(&name.namespace, &BlueprintRef { name: name.name, version });
        let id = found.ok_or_else(|| Refusal::NotFound(format!("there is no {title}")))?.id();
        // A run that may be retried, or a revision that may be gone back to, needs it too.
        let users = self
            .0
            .index
            .resources
            .outlines()
            .filter(|it| it.keeps_blueprint(&id, &self.0.blueprints));
        if let Some(names) = list(users.map(Outline::resource)) {
            return Err(Refusal::Precondition(format!(
                "{title} is in use by {names}, or in their history"
            )));
        }
        Ok(id)
    }
}
