//! The three kinds of document.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BlueprintRef, BlueprintSpec, ResourceSpec, SecretFrom};
use crate::Labels;

/// The namespace of a document that names none.
pub const DEFAULT_NAMESPACE: &str = "default";

/// The `apiVersion` that this build reads and writes.
pub const API_VERSION: &str = "windlass/v1";

/// That of the same documents as Kubernetes objects, since a group needs a dot.
pub const KUBERNETES_API_VERSION: &str = "k8s.windlass/v1";

/// The annotation that gives a Blueprint's name in Kubernetes, where each of its versions is an
/// object with a name of its own.
pub const BLUEPRINT_NAME: &str = "windlass/name";

/// Labels that say where an imported resource comes from. Two that differ in one are two things.
pub const ORIGIN_LABELS: [&str; 2] = ["databricks/bundle", "databricks/target"];

/// One document of a manifest.
#[derive(Clone, Debug, PartialEq)]
pub enum Document {
    /// Something to keep in a declared state.
    Resource(ResourceDocument),
    /// A versioned spec for resources to share.
    Blueprint(BlueprintDocument),
    /// Values that are never read back.
    Secret(SecretDocument),
}

impl Document {
    /// Its name, namespace, labels and annotations.
    pub fn metadata(&self) -> &Metadata {
        match self {
            Self::Resource(document) => &document.metadata,
            Self::Blueprint(document) => &document.metadata,
            Self::Secret(document) => &document.metadata,
        }
    }

    /// Empty for a Blueprint that all namespaces share.
    pub fn namespace(&self) -> &str {
        match self {
            Self::Blueprint(document) => document.namespace(),
            _ => &self.metadata().namespace,
        }
    }

    /// The folder that it names as `source.path`.
    pub fn source_path(&self) -> Option<&str> {
        let source = match self {
            Self::Resource(document) => document.spec.source.as_ref(),
            Self::Blueprint(document) => document.spec.source(),
            Self::Secret(_) => None,
        };
        source?.path.as_deref()
    }

    /// Its `kind`, as a manifest spells it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Resource(_) => "Resource",
            Self::Blueprint(_) => "Blueprint",
            Self::Secret(_) => "Secret",
        }
    }
}

/// A document's name, namespace, labels and annotations.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-ignored" = [
    "uid", "generation", "etag", "createTime", "updateTime", "deleteTime",
    "creationTimestamp", "resourceVersion", "managedFields", "finalizers",
]))]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    /// The name, unique among documents of the same kind in the namespace.
    pub name: String,
    /// The namespace; by default that of the apply, or else `default`. A Blueprint without one is
    /// shared by all namespaces.
    #[serde(default = "default_namespace")]
    pub namespace: String,
    /// Labels for selectors to match, such as `-l tier=web`.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Free-text notes. Selectors do not match them.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
    /// A Resource's name before a rename. The Resource keeps its state, inventory and history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_name: Option<String>,
}

impl Metadata {
    /// Whether `other` has each of [`ORIGIN_LABELS`] that this has.
    pub fn shares_origin(&self, other: &Self) -> bool {
        ORIGIN_LABELS
            .iter()
            .all(|key| self.labels.get(*key).is_none_or(|own| other.labels.get(*key) == Some(own)))
    }

    /// The first of [`ORIGIN_LABELS`] for which `other` has another value.
    pub fn other_origin(&self, other: &Self) -> Option<&'static str> {
        let values = |key| self.labels.get(key).zip(other.labels.get(key));
        ORIGIN_LABELS
            .into_iter()
            .find(|key| values(*key).is_some_and(|(own, others)| own != others))
    }
}

fn default_namespace() -> String {
    DEFAULT_NAMESPACE.into()
}

/// The unit that Windlass keeps in a declared state, such as a service or a cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceDocument {
    /// The Resource's name, namespace and labels.
    pub metadata: Metadata,
    /// The desired state.
    #[serde(default)]
    pub spec: ResourceSpec,
    /// A one-time request to retry a posthook. It is not part of the desired state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    /// The keys in `params` whose word, such as `True` or `no`, awaits the Blueprint's declarations.
    #[serde(skip)]
    pub unquoted: Vec<String>,
}

/// A request that is carried out once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    /// The failed posthook to run again: the plan's name followed by `Posthook`, such as
    /// `deployPosthook`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_posthook: Option<String>,
    /// An idempotency key. A request with this id runs only once, however often it is applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

/// A versioned spec for resources to share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BlueprintDocument {
    /// The Blueprint's name, namespace and labels. Without a namespace, all namespaces can use it.
    pub metadata: Metadata,
    /// The Blueprint's version, and the spec that resources inherit.
    pub spec: BlueprintSpec,
    /// Whether it names its namespace.
    #[serde(skip)]
    pub is_namespaced: bool,
}

impl BlueprintDocument {
    /// Empty if all namespaces share it.
    pub fn namespace(&self) -> &str {
        if self.is_namespaced { &self.metadata.namespace } else { "" }
    }

    /// What a resource calls it.
    pub fn reference(&self) -> BlueprintRef {
        BlueprintRef { name: self.metadata.name.clone(), version: self.spec.version.clone() }
    }
}

/// Values that are never read back.
#[derive(Clone, PartialEq, Eq)]
pub struct SecretDocument {
    /// Its name and labels.
    pub metadata: Metadata,
    /// The values, decoded.
    pub data: BTreeMap<String, String>,
    /// In place of `data`, where runners get them.
    pub from: Option<SecretFrom>,
}

impl fmt::Debug for SecretDocument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretDocument")
            .field("metadata", &self.metadata)
            .field("keys", &self.data.keys())
            .finish_non_exhaustive()
    }
}
