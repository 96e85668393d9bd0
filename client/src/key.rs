//! What names a resource.

use std::fmt;

use windlass_proto::v1::{Metadata, Resource};
use windlass_spec::DEFAULT_NAMESPACE;

/// Stands for every namespace in a list or a watch.
pub const ALL_NAMESPACES: &str = "*";

/// What names a resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// Its namespace.
    pub namespace: String,
    /// Its name there.
    pub name: String,
}

impl Key {
    /// The key of `name` in `namespace`.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// The key of a resource that the scheduler has sent.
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
