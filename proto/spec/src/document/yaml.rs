//! From bytes to trees, within the limits on size and depth.

use std::collections::{BTreeSet, HashMap};

use granit_parser::{ErrorKind, Event, Marker, Options, Parser, ScalarStyle, ScanError, Tag};

use super::lookalikes::{hint, lookalike_in};
use super::text::{NOT_TEXT, decode};
use super::tree::{Content, Entry, Node, Spot};
use super::walk::Flaw;
use crate::limits::{APPLY_BYTES, APPLY_DOCUMENTS, DOCUMENT_BYTES, DOCUMENT_DEPTH};
use crate::{Input, Problem};

/// What an alias is charged for each node that it copies, beside the node's text.
const NODE_BYTES: usize = 8;

/// What the inputs of one apply have used so far.
#[derive(Default)]
pub(super) struct Usage {
    pub bytes: usize,
    pub documents: usize,
}

impl Usage {
    pub(super) fn is_exceeded(&self) -> bool {
        self.bytes > APPLY_BYTES || self.documents > APPLY_DOCUMENTS
    }
}

/// The documents of one input that are not empty. A list at the top is a list of documents.
/// A syntax error or a limit ends the reading, and is the last flaw.
pub(super) fn read(bytes: &[u8], usage: &mut Usage) -> (Vec<Node>, Vec<Flaw>) {
    let mut reader = Reader {
        usage,
        open: Vec::new(),
        anchors: HashMap::new(),
        in_top_list: false,
        start: 0,
        aliased: 0,
        documents: Vec::new(),
        flaws: Vec::new(),
    };
    if let Err(flaw) = reader.read(bytes) {
        reader.flaws.push(flaw);
    }
    (reader.documents, reader.flaws)
}

/// The documents of one input as trees, whatever they are, and what is wrong with its YAML.
pub fn read_trees(input: Input) -> (Vec<Node>, Vec<Problem>) {
    let (roots, flaws) = read(input.bytes, &mut Usage::default());
    (roots, flaws.into_iter().map(|flaw| flaw.within(input.name)).collect())
}

/// A finished node, with the size and depth that it has once its aliases are expanded.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    depth: usize,
}

/// A list or map whose end has not come yet. A map's children are keys and values in turn.
struct Open {
    spot: Spot,
    anchor: usize,
    children: Vec<Node>,
    bytes: usize,
    depth: usize,
}

struct Reader<'a> {
    usage: &'a mut Usage,
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    in_top_list: bool,
    /// The offset at which the current document starts.
    start: usize,
    /// Bytes that aliases have added to the current document.
    aliased: usize,
    documents: Vec<Node>,
    flaws: Vec<Flaw>,
}

impl Reader<'_> {
    fn read(&mut self, bytes: &[u8]) -> Result<(), Flaw> {
        self.charge(bytes.len(), Spot { line: 1, column: 1 })?;
        let (text, fault) = decode(bytes);
        if let Some(at) = fault {
            return Err(flaw(spot_after(&text[..at]), NOT_TEXT));
        }
        // Files that were concatenated each bring their byte order mark.
        let text = text.replace("\n\u{feff}", "\n");
        let mut options = Options::default();
        options.set_emit_comments(false);
        for event in Parser::new_from_str_with_options(&text, options) {
            let (event, span) = event.map_err(|error| syntax_flaw(&error, &text))?;
            if self.open.is_empty() {
                self.start = offset(&span.start);
                self.aliased = 0;
            }
            self.check_size(offset(&span.end), spot(&span.start))?;
            self.take(event, spot(&span.start), offset(&span.end))?;
        }
        Ok(())
    }

    fn take(&mut self, event: Event, spot: Spot, end: usize) -> Result<(), Flaw> {
        match event {
            Event::DocumentStart { .. } => self.anchors.clear(),
            Event::SequenceStart { .. } if self.open.is_empty() && !self.in_top_list => {
                self.in_top_list = true;
            }
            Event::SequenceStart { anchor_id, tag, .. }
            | Event::MappingStart { anchor_id, tag, .. } => {
                self.check_tag(tag.as_deref(), spot);
                self.check_depth(1, spot)?;
                let children = Vec::with_capacity(8);
                self.open.push(Open { spot, anchor: anchor_id, children, bytes: 0, depth: 0 });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { spot, anchor, children, bytes, depth }) = self.open.pop() else {
                    self.in_top_list = false;
                    return Ok(());
                };
                let content = match event {
                    Event::MappingEnd { .. } => Content::Map(self.entries(&children)?.into()),
                    _ => Content::List(children.into()),
                };
                let node = Node { spot, content, is_anchor: anchor != 0 };
                self.finish(
                    Measured { node, bytes: bytes + NODE_BYTES, depth: depth + 1 },
                    anchor,
                )?;
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.check_tag(tag.as_deref(), spot);
                // The parser spells a value that was left out as `~`.
                let left_out = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                let value = if left_out { "" } else { &*value };
                if anchor_id != 0 && left_out {
                    let message =
                        "an anchor with no value; a value that starts with `&` needs quotes";
                    self.flaws.push(flaw(spot, message));
                }
                let plain = matches!(style, ScalarStyle::Plain { .. })
                    && !tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                if plain && let Some(found) = lookalike_in(value) {
                    let message = format!("{found}, or put the text in quotes to keep it");
                    self.flaws.push(flaw(spot, message));
                }
                let content = Content::Scalar { text: value.into(), plain };
                let node = Node { spot, content, is_anchor: anchor_id != 0 };
                self.finish(
                    Measured { node, bytes: value.len() + NODE_BYTES, depth: 0 },
                    anchor_id,
                )?;
            }
            Event::Alias { anchor_id, .. } => {
                let Some(target) = self.anchors.get(&anchor_id).cloned() else {
                    return Err(flaw(spot, "an alias cannot be inside the value that it names"));
                };
                self.aliased += target.bytes;
                self.check_size(end, spot)?;
                self.check_depth(target.depth, spot)?;
                self.charge(target.bytes, spot)?;
                self.finish(target, 0)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, done: Measured, anchor: usize) -> Result<(), Flaw> {
        if anchor != 0 {
            self.anchors.insert(anchor, done.clone());
        }
        if let Some(parent) = self.open.last_mut() {
            parent.bytes += done.bytes;
            parent.depth = parent.depth.max(done.depth);
            parent.children.push(done.node);
        } else if !done.node.is_null() {
            self.usage.documents += 1;
            if self.usage.documents > APPLY_DOCUMENTS {
                let message =
                    format!("over the limit of {APPLY_DOCUMENTS} documents an apply: split it");
                return Err(flaw(done.node.spot, message));
            }
            self.documents.push(done.node);
        }
        Ok(())
    }

    /// A map's own keys win over merged ones, and earlier merged maps over later ones.
    fn entries(&mut self, children: &[Node]) -> Result<Vec<Entry>, Flaw> {
        let mut entries = Vec::with_capacity(children.len() / 2);
        let mut seen = BTreeSet::new();
        let mut merged = Vec::new();
        for [key, value] in children.as_chunks().0 {
            let Content::Scalar { text, plain } = &key.content else {
                let message =
                    "a key must be text; a value that starts with `{{` needs quotes around it";
                return Err(flaw(key.spot, message));
            };
            if *plain && &**text == "<<" {
                match &value.content {
                    Content::List(maps) => merged.extend(maps.iter()),
                    _ => merged.push(value),
                }
            } else if seen.insert(&**text) {
                entries.push(Entry {
                    key: text.clone(),
                    spot: key.spot,
                    value: value.clone(),
                    merged: false,
                });
            } else {
                self.flaws.push(flaw(
                    key.spot,
                    format!("duplicate key `{text}`: remove one, or put `---` between documents"),
                ));
            }
        }
        for map in merged {
            let Content::Map(inherited) = &map.content else {
                return Err(flaw(map.spot, "`<<` merges a map, or a list of maps"));
            };
            entries.extend(
                inherited
                    .iter()
                    .filter(|entry| seen.insert(&entry.key))
                    .map(|entry| Entry { merged: true, ..entry.clone() }),
            );
        }
        Ok(entries)
    }

    fn check_tag(&mut self, tag: Option<&Tag>, spot: Spot) {
        if tag.is_some_and(|tag| !tag.is_yaml_core_schema()) {
            let message = "YAML tags are not supported; a value that starts with `!` needs quotes";
            self.flaws.push(flaw(spot, message));
        }
    }

    fn check_depth(&self, more: usize, spot: Spot) -> Result<(), Flaw> {
        if self.open.len() + more > DOCUMENT_DEPTH {
            return Err(too_deep(spot));
        }
        Ok(())
    }

    fn check_size(&self, end: usize, spot: Spot) -> Result<(), Flaw> {
        let written = end.saturating_sub(self.start);
        if written + self.aliased <= DOCUMENT_BYTES {
            return Ok(());
        }
        let cause = if written > DOCUMENT_BYTES {
            "the document is"
        } else {
            "aliases expand the document to"
        };
        Err(flaw(spot, format!("{cause} more than the limit of {} MiB", DOCUMENT_BYTES >> 20)))
    }

    fn charge(&mut self, bytes: usize, spot: Spot) -> Result<(), Flaw> {
        self.usage.bytes += bytes;
        if self.usage.bytes > APPLY_BYTES {
            let limit = APPLY_BYTES >> 20;
            let message =
                format!("over the limit of {limit} MiB an apply, aliases expanded: split it");
            return Err(flaw(spot, message));
        }
        Ok(())
    }
}

fn syntax_flaw(error: &ScanError, text: &str) -> Flaw {
    // The scanner reads ahead of the events, and so can meet its own, higher limit first.
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return too_deep(spot(error.marker()));
    }
    let hint = hint(text, error.marker().line()).map(|it| format!("; {it}")).unwrap_or_default();
    flaw(spot(error.marker()), format!("not valid YAML: {}{hint}", error.info()))
}

fn too_deep(spot: Spot) -> Flaw {
    flaw(spot, format!("nested deeper than the limit of {DOCUMENT_DEPTH} levels"))
}

fn flaw(spot: Spot, message: impl Into<String>) -> Flaw {
    Flaw { spot, field: String::new(), message: message.into() }
}

fn offset(marker: &Marker) -> usize {
    marker.byte_offset().unwrap_or(marker.index())
}

fn spot(marker: &Marker) -> Spot {
    Spot { line: marker.line() as u32, column: marker.col() as u32 + 1 }
}

fn spot_after(text: &str) -> Spot {
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    Spot { line: text.split('\n').count() as u32, column: last_line.chars().count() as u32 + 1 }
}
