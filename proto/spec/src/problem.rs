//! What is wrong with a manifest, and where.

use std::fmt;

/// A place in an input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The input's name.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, in characters.
    pub column: u32,
}

/// One reason to refuse an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Absent when the problem has no one place.
    pub position: Option<Position>,
    /// A path such as `spec.tasks[0].kind`; empty for the whole document.
    pub field: String,
    /// What is wrong, and what to do.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { file, line, column }) = &self.position {
            write!(f, "{file}:{line}:{column}: ")?;
        }
        if !self.field.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

/// A problem found in a spec that has no text behind it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct FieldError {
    /// A path such as `spec.tasks[0].kind`.
    pub field: String,
    /// What is wrong, and what to do.
    pub message: String,
}

impl FieldError {
    pub(crate) fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

/// The path of `field` inside `parent`. Either may be empty.
pub(crate) fn join(parent: &str, field: &str) -> String {
    let dot = !(parent.is_empty() || field.is_empty() || field.starts_with('['));
    [parent, if dot { "." } else { "" }, field].concat()
}
