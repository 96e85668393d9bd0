//! What all Kubernetes objects have, and how one finds another in the same input.

use std::{cell::Cell, ffi::OsStr, path::Path};

use serde_json::{Value, json};
use windlass_spec::{
    API_VERSION, DEFAULT_NAMESPACE, Labels,
    tree::{LAST_APPLIED, same_word},
};

use super::{Field, Unread, format::Format};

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

/// The foreign objects of one input.
pub struct Neighbours(Vec<Neighbour>);

struct Neighbour {
    format: Format,
    root: Field,
    is_used: Cell<bool>,
}

impl Neighbour {
    fn is(&self, kind: &str, namespace: &str) -> bool {
        let own = self.root.peek("kind").and_then(|kind| kind.text());
        own.is_some_and(|own| same_word(own.trim(), kind)) && self.is_in(namespace)
    }

    fn is_in(&self, namespace: &str) -> bool {
        self.metadata("namespace").unwrap_or(DEFAULT_NAMESPACE) == namespace
    }

    fn metadata(&self, key: &str) -> Option<&str> {
        let value = &self.root.peek("metadata")?.field(key)?.value;
        value.text().filter(|text| !value.is_null() && !text.is_empty())
    }

    fn name(&self) -> Option<String> {
        self.metadata("name").map(String::from).or_else(|| name_of_file(self.root.file()))
    }
}

impl Neighbours {
    pub fn new<'a>(documents: impl Iterator<Item = &'a (Format, Field)>) -> Self {
        let neighbour = |(format, root): &(Format, Field)| Neighbour {
            format: *format,
            root: root.clone(),
            is_used: Cell::new(false),
        };
        Self(documents.map(neighbour).collect())
    }

    /// The object of `kind` that the field `name` names, which has to be in the input.
    pub fn find(&self, kind: &'static str, namespace: &str, name: &Field) -> Option<Field> {
        let wanted = name.required().text()?;
        let mut matches = (self.0.iter())
            .filter(|it| it.is(kind, namespace) && it.name().as_ref() == Some(&wanted));
        let Some(found) = matches.next() else {
            name.refuse(format!(
                "the {kind} `{wanted}` of namespace `{namespace}` is not in the input, and no \
                 cluster is asked for it: give its file with another -f"
            ));
            return None;
        };
        for again in matches {
            again.root.refuse(format!("duplicate {kind} `{wanted}` in namespace `{namespace}`"));
        }
        found.is_used.set(true);
        let identity = Identity::read(&found.root, kind, &[]);
        for key in ["labels", "annotations"] {
            let why = format!("the {kind} `{}` becomes part of what refers to it", identity.name);
            found.root.get("metadata").get(key).leave_out(why);
        }
        Some(found.root.clone())
    }

    /// The name and root of each tofu-controller object in a namespace.
    pub fn terraforms<'a>(
        &'a self,
        namespace: &'a str,
    ) -> impl Iterator<Item = (String, &'a Field)> {
        (self.0.iter())
            .filter(move |it| it.format == Format::TofuController && it.is_in(namespace))
            .filter_map(|it| Some((it.name()?, &it.root)))
    }

    /// Accounts for the companions, once all that may refer to them has been converted.
    pub fn finish(&self) {
        for companion in self.0.iter().filter(|it| it.format == Format::Companion) {
            if companion.is_used.get() {
                companion.root.finish(Unread::Refuse);
            } else {
                companion.root.warn("left out: nothing that is converted needs this object");
            }
        }
    }
}
