//! What names a resource.

use std::fmt;

use windlass_proto::v1::{Metadata, Resource};
use windlass_spec::DEFAULT_NAMESPACE;

/// Stands for every namespace in a list or a watch.
pub const ALL_NAMESPACES: &str = "*";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(resource: &Resource) -> Self {
        let metadata = resource.metadata.as_ref();
        metadata.map_or_else(|| Self::new("", ""), Self::from)
    }
}

impl From<&Metadata> for Key {
    fn from(metadata: &Metadata) -> Self {
        Self::new(&metadata.namespace, &metadata.name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" | DEFAULT_NAMESPACE => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// The first few names, and how many more there are.
pub fn some_of<'a>(keys: impl IntoIterator<Item = &'a Key>) -> String {
    let mut keys = keys.into_iter();
    let named: Vec<_> = keys.by_ref().take(5).map(Key::to_string).collect();
    match keys.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
