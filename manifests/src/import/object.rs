//! What all Kubernetes objects have.

use std::{ffi::OsStr, path::Path};

use serde_json::{Value, json};
use windlass_spec::{API_VERSION, DEFAULT_NAMESPACE, Labels, tree::LAST_APPLIED};

use super::Field;

/// What an API server writes into `metadata`.
const BOOKKEEPING: [&str; 7] = [
    "uid",
    "generation",
    "resourceVersion",
    "creationTimestamp",
    "managedFields",
    "finalizers",
    "selfLink",
];

/// An object's `metadata`.
pub struct Identity {
    pub name: String,
    pub namespace: Option<String>,
    labels: Labels,
    pub annotations: Labels,
}

impl Identity {
    /// Reads all of an object but its content. `versions` are those of its `apiVersion`, if not any.
    pub fn read(root: &Field, kind: &'static str, versions: &[&'static str]) -> Self {
        match versions {
            [] => root.get("apiVersion").ignore(),
            _ => drop(root.get("apiVersion").choice(versions)),
        }
        root.get("kind").choice(&[kind]);
        root.get("status").ignore();
        let metadata = root.get("metadata");
        BOOKKEEPING.iter().for_each(|key| metadata.get(key).ignore());
        metadata.get("ownerReferences").leave_out("a resource has no owner");
        metadata.get("deletionTimestamp").unsupported("the object is being deleted");
        let name = metadata.get("name").filled().or_else(|| name_of_file(root.file()));
        if name.is_none() {
            metadata.get("name").refuse("missing, and there is no file to take a name from");
        }
        let texts = |key| -> Labels {
            let entries = metadata.get(key).entries().into_iter();
            entries.map(|(key, value)| (key, value.text().unwrap_or_default())).collect()
        };
        let mut annotations = texts("annotations");
        annotations.remove(LAST_APPLIED);
        Self {
            name: name.unwrap_or_default(),
            namespace: metadata.get("namespace").filled(),
            labels: texts("labels"),
            annotations,
        }
    }

    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }

    /// The Resource of the same name.
    pub fn resource(&self, spec: Value) -> Value {
        let Self { name, namespace, labels, annotations } = self;
        json!({
            "apiVersion": API_VERSION,
            "kind": "Resource",
            "metadata":
                {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations},
            "spec": spec,
        })
    }
}

/// What a document with no name is called. Standard input gives none.
pub fn name_of_file(file: &str) -> Option<String> {
    as_name(Path::new(file).file_stem().filter(|_| Path::new(file).is_file())?)
}

/// The name of a file or a folder, with `-` for what a name cannot hold.
pub fn as_name(stem: &OsStr) -> Option<String> {
    let stem = stem.to_str()?;
    let words = stem.split(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    Some(words.join("-")).filter(|name| !name.is_empty())
}
