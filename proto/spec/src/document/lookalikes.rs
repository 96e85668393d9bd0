//! Characters that word processors and web pages put in place of YAML's own. They look right, and
//! YAML takes them for text.

use serde_json::Value;

/// What `c` is and what to write for it, if it passes for white space or for nothing.
fn blank(c: char) -> Option<(&'static str, &'static str)> {
    match c {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => Some(("a no-break space", "write a plain space")),
        '\u{2000}'..='\u{200a}' | '\u{3000}' => Some(("a wide space", "write a plain space")),
        '\u{200b}' | '\u{2060}' | '\u{feff}' => Some(("an invisible character", "remove it")),
        _ => None,
    }
}

fn lookalike(c: char) -> Option<String> {
    let (name, mend) = match c {
        '“' | '”' | '„' | '‘' | '’' => ("a typographic quote", "write \" or '"),
        '–' | '—' => ("a typographic dash", "write -"),
        _ => blank(c)?,
    };
    Some(format!("{name} (U+{:04X}): {mend}", u32::from(c)))
}

/// The lookalike in a scalar without quotes that stands where YAML's own character would have had
/// a meaning: at its start, or for a blank also at its end or after a colon or a list's dash.
/// Within running text they are what the writer meant.
pub(super) fn lookalike_in(plain: &str) -> Option<String> {
    if plain.is_ascii() {
        return None;
    }
    let mut after_marks = plain.split(':').skip(1).chain(plain.strip_prefix('-'));
    let is_blank = |c: &char| blank(*c).is_some();
    let first = plain.chars().next().and_then(lookalike);
    first.or_else(|| plain.chars().next_back().filter(is_blank).and_then(lookalike)).or_else(|| {
        after_marks.find_map(|it| it.chars().next().filter(is_blank)).and_then(lookalike)
    })
}

/// Whether `value` holds a value that would be refused if it were written as YAML without quotes.
pub fn needs_quotes(value: &Value) -> bool {
    match value {
        Value::String(text) => lookalike_in(text).is_some(),
        Value::Array(items) => items.iter().any(needs_quotes),
        Value::Object(map) => map.values().any(needs_quotes),
        _ => false,
    }
}

/// A likely cause of a syntax error on `line`, counted from 1. The parser often notices one only
/// on the line after it.
pub(super) fn hint(text: &str, line: usize) -> Option<String> {
    let about = |number: usize| {
        let line = text.lines().nth(number.checked_sub(1)?)?;
        if line.starts_with("```") {
            return Some(format!("line {number} is a Markdown fence: remove it"));
        }
        Some(format!("line {number} has {}", line.chars().find_map(lookalike)?))
    };
    about(line).or_else(|| about(line.saturating_sub(1)))
}
