//! From rendered YAML to JSON.
//!
//! Manifests have a reader of their own. This one follows `kubectl`, so that a file means here what
//! it means there: `0644` is a file mode, and a CRD may nest deeply.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use granit_parser::{Event, Options, Parser, ScalarStyle, Tag};
use serde_json::Value;

use super::{Fault, scalar};
use crate::JsonMap;
use crate::limits::RENDERED_BYTES;

/// What JSON readers take, less room for an envelope.
pub(in crate::template) const DEPTH: usize = 100;
/// What a node weighs beside its text, when an alias copies it.
const NODE_BYTES: usize = 8;

/// Where the engines differ in reading what they printed.
pub(in crate::template) trait Dialect {
    /// Whether the text is read in all points as `kubectl` reads it. Then the key `on` is `true`,
    /// and of two objects with no `---` between them the second overwrites the first.
    const IS_VERBATIM: bool;
    /// Whether a key that is written twice in one map is an error.
    const REFUSES_REPEATS: bool = false;

    /// A scalar that is text, or a key.
    fn text(&self, scalar: &str) -> String;

    /// The value that a whole scalar without quotes stands for, if YAML is not to decide.
    fn value(&self, _scalar: &str) -> Option<Value> {
        None
    }
}

/// The text is all there is.
pub(in crate::template) struct Verbatim;

impl Dialect for Verbatim {
    const IS_VERBATIM: bool = true;

    fn text(&self, scalar: &str) -> String {
        scalar.to_owned()
    }
}

/// The documents that are not empty, each with the line that it starts on.
pub(super) fn documents<D: Dialect>(text: &str, dialect: &D) -> Result<Vec<(usize, Value)>, Fault> {
    if let Some(at) = text.find('\0') {
        return Err(Fault::at(text[..at].split('\n').count(), "YAML cannot hold a NUL character"));
    }
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut reader =
        Reader { dialect, open: Vec::new(), anchors: HashMap::new(), copied: 0, found: Vec::new() };
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let message = format!("not valid YAML: {}", error.info());
            Fault::at(error.marker().line(), message)
        })?;
        let line = span.start.line();
        reader.take(event, line).map_err(|message| Fault::at(line, message))?;
    }
    Ok(reader.found)
}

struct Reader<'a, D> {
    dialect: &'a D,
    open: Vec<Open>,
    anchors: HashMap<usize, Value>,
    /// Bytes that anchors and aliases have copied.
    copied: usize,
    found: Vec<(usize, Value)>,
}

/// A list or map whose end has not come yet.
struct Open {
    line: usize,
    anchor: usize,
    content: Content,
}

enum Content {
    List(Vec<Value>),
    /// Of a key that comes twice, or is merged in by `<<`, the later counts.
    Map {
        entries: JsonMap,
        key: Option<Key>,
        has_merged: bool,
    },
}

enum Key {
    Merge,
    Named(String),
}

impl<D: Dialect> Reader<'_, D> {
    fn take(&mut self, event: Event, line: usize) -> Result<(), String> {
        match event {
            Event::SequenceStart { anchor_id, .. } => {
                self.start(Open { line, anchor: anchor_id, content: Content::List(Vec::new()) })
            }
            Event::MappingStart { anchor_id, .. } => {
                let content =
                    Content::Map { entries: JsonMap::new(), key: None, has_merged: false };
                self.start(Open { line, anchor: anchor_id, content })
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { line, anchor, content }) = self.open.pop() else {
                    return Ok(());
                };
                let value = match content {
                    Content::List(items) => items.into(),
                    Content::Map { entries, .. } => entries.into(),
                };
                self.finish(value, anchor, line)
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is = |name| tag.as_ref().is_some_and(|tag| is_standard(tag, name));
                if is("binary") {
                    return self.scalar(
                        &binary(&self.dialect.text(&value))?,
                        false,
                        anchor_id,
                        line,
                    );
                }
                let plain = matches!(style, ScalarStyle::Plain { .. }) && !is("str")
                    || ["int", "float", "bool", "null"].into_iter().any(is);
                self.scalar(&value, plain, anchor_id, line)
            }
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id).cloned();
                let target = target.ok_or("an alias cannot be inside the value that it names")?;
                self.charge(&target, self.open.len())?;
                self.finish(target, 0, line)
            }
            _ => Ok(()),
        }
    }

    fn start(&mut self, open: Open) -> Result<(), String> {
        self.open.push(open);
        check_depth(self.open.len())
    }

    fn scalar(
        &mut self,
        text: &str,
        plain: bool,
        anchor: usize,
        line: usize,
    ) -> Result<(), String> {
        let is_top = self.open.len() == 1;
        if let Some(Open {
            content: Content::Map { entries, key: key @ None, has_merged }, ..
        }) = self.open.last_mut()
        {
            let name = match (plain && D::IS_VERBATIM).then(|| scalar::resolve(text)).flatten() {
                Some(value @ (Value::Bool(_) | Value::Number(_))) => value.to_string(),
                _ => self.dialect.text(text),
            };
            // A loop that lacks its `---` would leave only its last object.
            if !D::IS_VERBATIM && is_top && name == "kind" && entries.contains_key(&name) {
                return Err("`kind` is in this object twice: put `---` between objects".into());
            }
            if D::REFUSES_REPEATS && !*has_merged && entries.contains_key(&name) {
                return Err(format!("`{name}` is in this map twice"));
            }
            *has_merged |= plain && text == "<<";
            if anchor != 0 {
                self.anchors.insert(anchor, name.as_str().into());
            }
            *key = Some(if plain && text == "<<" { Key::Merge } else { Key::Named(name) });
            return Ok(());
        }
        let typed = plain.then(|| self.dialect.value(text).or_else(|| scalar::resolve(text)));
        self.finish(typed.flatten().unwrap_or_else(|| self.dialect.text(text).into()), anchor, line)
    }

    fn finish(&mut self, value: Value, anchor: usize, line: usize) -> Result<(), String> {
        if anchor != 0 {
            self.charge(&value, self.open.len())?;
            self.anchors.insert(anchor, value.clone());
        }
        match self.open.last_mut().map(|open| &mut open.content) {
            None if value.is_null() => {}
            None => self.found.push((line, value)),
            Some(Content::List(items)) => items.push(value),
            Some(Content::Map { entries, key, .. }) => match (key.take(), value) {
                (Some(Key::Named(name)), value) => drop(entries.insert(name, value)),
                (Some(Key::Merge), Value::Array(maps)) => {
                    // In such a list the earlier map counts.
                    maps.into_iter().rev().try_for_each(|map| merge(entries, map))?;
                }
                (Some(Key::Merge), map) => merge(entries, map)?,
                (None, Value::String(name)) => *key = Some(Key::Named(name)),
                (None, _) => return Err("a key must be text".into()),
            },
        }
        Ok(())
    }

    fn charge(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        check_depth(depth)?;
        self.copied += NODE_BYTES + value.as_str().map_or(0, str::len);
        if self.copied > RENDERED_BYTES {
            return Err(format!(
                "aliases copy more than the limit of {} MiB",
                RENDERED_BYTES >> 20
            ));
        }
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.charge(item, depth + 1)),
            Value::Object(map) => map.iter().try_for_each(|(key, item)| {
                self.copied += key.len();
                self.charge(item, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}

fn check_depth(depth: usize) -> Result<(), String> {
    if depth > DEPTH {
        return Err(format!("nested deeper than the limit of {DEPTH} levels"));
    }
    Ok(())
}

fn is_standard(tag: &Tag, name: &str) -> bool {
    tag.suffix_in_namespace("tag:yaml.org,2002:").is_some_and(|suffix| suffix == name)
}

fn binary(encoded: &str) -> Result<String, String> {
    let bytes = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>());
    Ok(String::from_utf8_lossy(&bytes.map_err(|_| "`!!binary` needs base64")?).into_owned())
}

fn merge(entries: &mut JsonMap, map: Value) -> Result<(), String> {
    let Value::Object(map) = map else {
        return Err("`<<` merges a map, or a list of maps".into());
    };
    entries.extend(map);
    Ok(())
}
