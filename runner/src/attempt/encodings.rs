//! The forms in which templates and common programs print a value.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// What JSON writers escape for HTML's sake: nothing, as Go does, and as `tojson` does.
const HTML_ESCAPES: [&str; 3] = ["", "&<>", "&<>'"];
/// Where the `base64` program breaks its lines.
const BASE64_COLUMNS: usize = 76;

/// Each encoding of the whole of `value`, some of them alike.
pub(super) fn encodings(value: &str) -> Vec<String> {
    let trimmed = value.trim();
    let mut forms = Vec::new();

    // Ansible prints a command or a Python value as JSON, and may print that as JSON again.
    let python = python_text(trimmed);
    let quoted = BTreeSet::from([
        trimmed.to_owned(),
        trimmed.replace('\'', r#"'"'"'"#),
        python.replace('\'', r"\'"),
        python,
    ]);
    let mut once = BTreeSet::new();
    for json in quoted.iter().map(|text| json_text(text)) {
        for html in HTML_ESCAPES {
            once.insert(escaped(&json, |c| html.contains(c)));
            once.insert(escaped(&json, |c| html.contains(c) || c > '~'));
        }
    }
    forms.extend(once.iter().map(|text| json_text(text)));
    forms.extend(once.into_iter().chain(quoted));

    let strict = utf8_percent_encode(trimmed, URL_RESERVED).to_string();
    for form in [strict.replace("%7E", "~"), strict] {
        forms.extend([form.replace("%2F", "/"), form.replace("%20", "+"), form]);
    }

    // `echo` adds a line end, which changes the last characters.
    for whole in [value, trimmed, &format!("{value}\n")] {
        let line = BASE64_STANDARD.encode(whole);
        let wrapped = line.as_bytes().chunks(BASE64_COLUMNS);
        let wrapped: Vec<_> = wrapped.map(String::from_utf8_lossy).collect();
        forms.push(wrapped.join("\n"));
        forms.push(line);
    }
    forms
}

/// What stands between the quotes of a JSON string.
fn json_text(text: &str) -> String {
    let json = Value::from(text).to_string();
    json[1..json.len() - 1].to_owned()
}

/// What stands between the quotes of Python's `repr`, with the text's own quotes as they are.
fn python_text(text: &str) -> String {
    let mut python = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\\' | '\n' | '\r' | '\t' => python.extend(c.escape_default()),
            _ if c.is_control() => python += &format!("\\x{:02x}", u32::from(c)),
            _ => python.push(c),
        }
    }
    python
}

/// `json` with the chosen characters written as `\uXXXX`.
fn escaped(json: &str, chosen: impl Fn(char) -> bool) -> String {
    let mut text = String::with_capacity(json.len());
    for c in json.chars() {
        if chosen(c) {
            let mut units = [0; 2];
            let units = c.encode_utf16(&mut units).iter();
            text.extend(units.map(|unit| format!("\\u{unit:04x}")));
        } else {
            text.push(c);
        }
    }
    text
}
