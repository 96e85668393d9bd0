//! What names a resource.

use std::{borrow::Cow, fmt};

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

    /// A command for the user to paste, such as `windlass retry shop -n eu`.
    pub fn command(&self, verb: &str, arguments: &[&str]) -> String {
        let mut words = vec!["windlass", verb, &self.name];
        words.extend(arguments);
        if self.namespace != DEFAULT_NAMESPACE {
            words.extend(["-n", &self.namespace]);
        }
        words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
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

/// `word`, as a shell must be given it.
pub fn quote(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suggested_command_keeps_a_name_as_one_word() {
        assert_eq!(
            Key::new("eu", "shop").command("logs", &["it's $(late)"]),
            r"windlass logs shop 'it'\''s $(late)' -n eu"
        );
    }
}
