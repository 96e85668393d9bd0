//! From a field's path back to the place where it was written.

use std::fmt;
use std::sync::Arc;

use super::tree::{Content, Entry, Node, Spot};
use crate::{Position, Problem};

/// Where the fields of a document were written. The default knows no places.
#[derive(Clone, Default, PartialEq)]
pub struct Origin {
    file: Arc<str>,
    root: Option<Node>,
}

impl Origin {
    /// The places of the document `root`, of the input called `file`.
    pub fn new(file: Arc<str>, root: Node) -> Self {
        Self { file, root: Some(root) }
    }

    /// The name of the input.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// A problem placed at the deepest part of `field` that the document has.
    pub fn problem(&self, field: &str, message: impl Into<String>) -> Problem {
        Problem { position: self.position(field), field: field.into(), message: message.into() }
    }

    pub(super) fn names_namespace(&self) -> bool {
        let metadata = self.root.as_ref().and_then(|root| root.field("metadata"));
        metadata.and_then(|it| it.value.field("namespace")).is_some_and(|it| !it.value.is_null())
    }

    pub(super) fn position(&self, field: &str) -> Option<Position> {
        let mut node = self.root.as_ref()?;
        let (mut spot, mut rest) = (node.spot, field);
        while let Some(deeper) = descend(node, rest) {
            (node, spot, rest) = deeper;
        }
        Some(Position { file: self.file.to_string(), line: spot.line, column: spot.column })
    }
}

/// Follows the first part of `path`, and returns what is left of it.
fn descend<'n, 'p>(node: &'n Node, path: &'p str) -> Option<(&'n Node, Spot, &'p str)> {
    match &node.content {
        _ if path.is_empty() => None,
        Content::Scalar { .. } => None,
        Content::List(items) => {
            let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
            let item = items.get(index.parse::<usize>().ok()?)?;
            Some((item, item.spot, rest))
        }
        Content::Map(entries) => {
            let path = path.strip_prefix('.').unwrap_or(path);
            // Users' keys may hold dots, so the longest key that fits is tried first.
            let fits = |entry: &'n Entry| {
                let rest = path.strip_prefix(&*entry.key)?;
                (rest.is_empty() || rest.starts_with(['.', '['])).then_some((entry, rest))
            };
            let exact = entries.iter().filter_map(fits).min_by_key(|(_, rest)| rest.len());
            let (name, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
            let (entry, rest) = exact.or_else(|| Some((node.field(name)?, rest)))?;
            Some((&entry.value, entry.spot, rest))
        }
    }
}

/// Leaves the tree out, since it may hold a Secret's values.
impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Origin").field("file", &self.file).finish_non_exhaustive()
    }
}
