//! From JSON to YAML, laid out as Go's YAML library does it.
//!
//! The text can end up inside a ConfigMap, where another layout would be another value.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::scalar;

/// A line is broken at its first space past this column.
const WIDTH: usize = 80;

/// Starts a text that is a scalar's spelling, such as `1.10`, and is written with no quotes.
pub(super) const UNQUOTED: char = '\u{fdd1}';

/// How text is written.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::template) enum Layout {
    /// Long text is folded, and text with line breaks is a block.
    Go,
    /// Each scalar is on one line, so that the lines around it cannot become part of it.
    Unbroken,
}

/// Ends with a line break.
pub(in crate::template) fn yaml(value: &Value, layout: Layout) -> String {
    let mut emitter = Emitter { out: String::new(), layout };
    emitter.node(value, 0);
    emitter.new_line(0);
    emitter.out
}

struct Emitter {
    out: String,
    layout: Layout,
}

impl Emitter {
    /// The line so far ends where the node starts. Its further lines start at `indent`.
    fn node(&mut self, value: &Value, indent: usize) {
        match value {
            Value::Array(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        self.new_line(indent);
                    }
                    self.out += "- ";
                    self.node(item, indent + 2);
                }
            }
            Value::Object(map) if !map.is_empty() => {
                let mut entries: Vec<_> = map.iter().collect();
                entries.sort_by_cached_key(|(key, _)| natural(key));
                for (index, (key, item)) in entries.into_iter().enumerate() {
                    if index > 0 {
                        self.new_line(indent);
                    }
                    self.entry(key, item, indent);
                }
            }
            Value::String(text) => match text.strip_prefix(UNQUOTED) {
                Some(spelling) if scalar::resolve(spelling).is_some() => self.out += spelling,
                _ => self.text(text, indent.max(2), self.layout),
            },
            other => self.out += &other.to_string(),
        }
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) {
        self.text(key, indent, Layout::Unbroken);
        self.out.push(':');
        match value {
            Value::Array(items) if !items.is_empty() => {
                self.new_line(indent);
                return self.node(value, indent);
            }
            Value::Object(map) if !map.is_empty() => self.new_line(indent + 2),
            _ => self.out.push(' '),
        }
        self.node(value, indent + 2);
    }

    fn new_line(&mut self, indent: usize) {
        if !self.out.ends_with('\n') {
            self.out.push('\n');
        }
        self.out += &" ".repeat(indent);
    }

    fn text(&mut self, text: &str, indent: usize, layout: Layout) {
        let has_lines = text.contains('\n');
        let suits_block = layout == Layout::Go && !text.ends_with(' ') && !text.contains(" \n");
        if text.contains(needs_escape) || is_other_type(text) || (has_lines && !suits_block) {
            self.double_quoted(text);
        } else if has_lines {
            self.block(text, indent);
        } else if can_be_plain(text) {
            self.folded(text, indent, layout);
        } else {
            self.out.push('\'');
            self.folded(&text.replace('\'', "''"), indent, layout);
            self.out.push('\'');
        }
    }

    fn folded(&mut self, text: &str, indent: usize, layout: Layout) {
        let mut column = self.out.chars().rev().take_while(|c| *c != '\n').count();
        for (at, c) in text.char_indices() {
            let between_words = c == ' '
                && text[..at].ends_with(|c| c != ' ')
                && text[at + 1..].starts_with(|c| c != ' ');
            if layout == Layout::Go && between_words && column > WIDTH {
                self.new_line(indent);
                column = indent;
            } else {
                self.out.push(c);
                column += 1;
            }
        }
    }

    fn block(&mut self, text: &str, indent: usize) {
        self.out += if text.starts_with([' ', '\n']) { "|2" } else { "|" };
        self.out += match text.strip_suffix('\n') {
            None => "-\n",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+\n",
            Some(_) => "\n",
        };
        for line in text.split_inclusive('\n') {
            if line != "\n" {
                self.out += &" ".repeat(indent);
            }
            self.out += line;
        }
    }

    fn double_quoted(&mut self, text: &str) {
        self.out.push('"');
        for c in text.chars() {
            match (c, u32::from(c)) {
                ('"' | '\\', _) => self.out.extend(['\\', c]),
                ('\n', _) => self.out += "\\n",
                ('\t', _) => self.out += "\\t",
                ('\r', _) => self.out += "\\r",
                _ if !needs_escape(c) => self.out.push(c),
                (_, code @ ..=0xff) => self.out += &format!("\\x{code:02X}"),
                (_, code @ ..=0xffff) => self.out += &format!("\\u{code:04X}"),
                (_, code) => self.out += &format!("\\U{code:08X}"),
            }
        }
        self.out.push('"');
    }
}

fn needs_escape(c: char) -> bool {
    (c.is_control() && c != '\n')
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}'..)
}

/// Whether some YAML reader would take it for a number, a date or the like.
fn is_other_type(text: &str) -> bool {
    static OTHER: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let base_60 = r"[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?";
        let date = r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([Tt ][0-9]{1,2}:[0-9:.]+(Z|[-+][0-9:]+)?)?";
        Regex::new(&format!(r"^({base_60}|{date}|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)|<<)$")).ok()
    });
    scalar::resolve(text).is_some() || OTHER.as_ref().is_some_and(|other| other.is_match(text))
}

fn can_be_plain(text: &str) -> bool {
    let opens = |mark: &&str| {
        text.strip_prefix(mark).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    !(text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["-", "?"].iter().any(opens)
        || ["---", "..."].iter().any(|mark| text.starts_with(mark))
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #"))
}

/// Orders keys with signs first, then numbers by their value, then letters.
fn natural(key: &str) -> Vec<(u8, u64, usize)> {
    let chars: Vec<char> = key.chars().collect();
    let runs = chars.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| match String::from_iter(run).parse() {
        Ok(number) => (1, number, run.len()),
        Err(_) => (if run[0].is_alphabetic() { 2 } else { 0 }, run[0].into(), run.len()),
    })
    .collect()
}
