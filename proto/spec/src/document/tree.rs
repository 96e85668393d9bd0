//! A document as a tree that keeps positions and spelling.

use std::sync::Arc;

use serde_json::Value;

pub use super::blank::is_blank;
pub use super::dialect::{Dialect, yaml_boolean};
pub use super::envelope::{LAST_APPLIED, normalize};
pub use super::lookalikes::needs_quotes;
pub use super::text::decode_text;
pub use super::yaml::read_trees as read;

/// The largest whole number that every JSON reader, and protobuf's `Struct`, holds exactly.
pub(crate) const MAX_EXACT_INTEGER: i64 = 1 << 53;

/// A line and a column, both counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spot {
    /// The line.
    pub line: u32,
    /// The column, in characters.
    pub column: u32,
}

/// A value and its place. Cheap to clone, so that an alias shares its anchor's tree.
#[derive(Clone, PartialEq)]
pub struct Node {
    /// Where it starts.
    pub spot: Spot,
    /// What it is.
    pub content: Content,
    /// It has an anchor, or is an alias.
    pub is_anchor: bool,
}

/// The three forms of a value.
#[derive(Clone, PartialEq)]
pub enum Content {
    /// Only a plain scalar, one without quotes, can be anything but text.
    Scalar {
        /// As it was spelled.
        text: Arc<str>,
        /// It has no quotes.
        plain: bool,
    },
    /// Items in order.
    List(Arc<[Node]>),
    /// Keys are distinct, and merge keys are already merged.
    Map(Arc<[Entry]>),
}

/// A key of a map, with its value.
#[derive(Clone, PartialEq)]
pub struct Entry {
    /// As it was spelled.
    pub key: Arc<str>,
    /// Where the key is.
    pub spot: Spot,
    /// What it holds.
    pub value: Node,
    /// It came through `<<`, and so gives way to an earlier entry in another spelling.
    pub merged: bool,
}

/// Leaves the content out, since it may hold a Secret's values.
impl std::fmt::Debug for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Node").field("spot", &self.spot).finish_non_exhaustive()
    }
}

impl Node {
    /// A value that was never text.
    pub fn from_json(value: &Value) -> Self {
        let spot = Spot::default();
        let entry = |(key, value): (&String, _)| Entry {
            key: key.as_str().into(),
            spot,
            value: Self::from_json(value),
            merged: false,
        };
        let content = match value {
            Value::Array(items) => Content::List(items.iter().map(Self::from_json).collect()),
            Value::Object(map) => Content::Map(map.iter().map(entry).collect()),
            Value::String(text) => Content::Scalar { text: text.as_str().into(), plain: false },
            other => Content::Scalar { text: other.to_string().into(), plain: true },
        };
        Self { spot, content, is_anchor: false }
    }

    /// A scalar's spelling.
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// Whether it is `null`, `~` or left out.
    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar { text, plain: true } if is_null(text))
    }

    /// The entry for one of the schema's own keys, however it is spelled.
    pub fn field(&self, name: &str) -> Option<&Entry> {
        match &self.content {
            Content::Map(entries) => entries.iter().find(|entry| same_word(&entry.key, name)),
            _ => None,
        }
    }

    /// Its value where no schema gives it a type.
    pub fn free_form(&self, dialect: Dialect) -> Value {
        match &self.content {
            Content::Scalar { text, plain: true } if is_null(text) => Value::Null,
            Content::Scalar { text, plain: true } => dialect.scalar(text),
            Content::Scalar { text, .. } => Value::from(&**text),
            Content::List(items) => items.iter().map(|item| item.free_form(dialect)).collect(),
            Content::Map(entries) => {
                entries.iter().map(|entry| (&*entry.key, entry.value.free_form(dialect))).collect()
            }
        }
    }
}

fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null")
}

/// Reads `3`, `3.0` and `+3` alike.
pub fn whole_number(text: &str) -> Option<i64> {
    let text = text.trim();
    let digits = match text.split_once('.') {
        Some((digits, zeros)) if zeros.bytes().all(|byte| byte == b'0') => digits,
        _ => text,
    };
    digits.parse().ok().filter(|whole| (-MAX_EXACT_INTEGER..=MAX_EXACT_INTEGER).contains(whole))
}

/// Reads `true`, `yes`, `on` and their opposites, in any letter case.
pub fn boolean(text: &str) -> Option<bool> {
    Some(text.trim())
        .filter(|word| word.len() > 1)
        .and_then(|it| yaml_boolean(&it.to_ascii_lowercase()))
}

/// Whether two words differ only as letter case, camelCase and snake_case do.
pub fn same_word(a: &str, b: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes().filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase())
    }
    a == b || letters(a).eq(letters(b))
}
