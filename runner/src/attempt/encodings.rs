//! The forms in which templates and common programs print a value.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_encode_byte;
use serde_json::Value;

/// What URL encoders leave as it is, beside letters, digits and `-._`.
const URL_SAFE: [&str; 13] = [
    "",
    "~",
    "*",
    "~*",
    "/",
    "~/",
    "~!'()*",
    "~!'()*;/?:@&=+$,#",
    "~$&+=:@",
    "~$&+=:@,/;",
    "~$&+,;=",
    "~!$&'()*+,;=",
    "~!$&'()*+,;=:@/",
];
/// What JSON writers escape for HTML's sake: nothing, and as Go, `tojson`, Gson and .NET do.
const HTML_ESCAPES: [&str; 5] = ["", "&<>", "&<>'", "&<>'=", "&<>'+`"];
/// Where `base64` and `openssl` break their lines.
const BASE64_WIDTHS: [usize; 2] = [76, 64];
/// Any so many characters of a value's base64 are masked by themselves, as in one line of it.
const BASE64_PIECE: usize = 24;
/// A longer value is a document, which nobody puts in a URL or a header.
const SHORT_BYTES: usize = 8 << 10;

/// The whole of `value`, as it is, in JSON and in base64.
pub(super) fn common_encodings(value: &str) -> [String; 3] {
    [value.trim().to_owned(), json_text(value.trim()), BASE64_STANDARD.encode(value)]
}

/// The whole of `value`, as it is and in each encoding.
pub(super) fn encodings(value: &str) -> BTreeSet<String> {
    let trimmed = value.trim();
    let mut forms = BTreeSet::from([trimmed.to_owned(), json_text(trimmed)]);
    // `echo` adds a line end, which changes the last characters.
    for whole in [value, trimmed, &format!("{value}\n")] {
        let line = BASE64_STANDARD.encode(whole);
        forms.extend(BASE64_WIDTHS.map(|width| wrapped(&line, 0, width)));
        forms.insert(line);
    }
    forms.extend(base64_within(trimmed));
    // Ansible prints a command or a Python value as JSON, and may print that as JSON again.
    let quoted = quoted(trimmed);
    let once: BTreeSet<_> = quoted.iter().flat_map(|text| json(text)).collect();
    if trimmed.len() <= SHORT_BYTES {
        forms.extend(once.iter().map(|text| json_text(text)));
        // JSON, such as a request's body, within a command or a Python value.
        let as_json = [json_text(trimmed), escaped(&json_text(trimmed), |c| c > '~', false)];
        for inner in as_json.iter().flat_map(|text| self::quoted(text)) {
            forms.extend([json_text(&inner), inner]);
        }
        forms.extend(python_bytes(trimmed));
        forms.extend(percent_encoded(trimmed).chain(markup(trimmed)));
        forms.extend((trimmed.len() >= 4).then(|| crate::archive::hex(trimmed.as_bytes())));
    }
    forms.extend(once.into_iter().chain(quoted));
    forms
}

/// As shells, Python, YAML and HCL write it between quotes.
fn quoted(text: &str) -> BTreeSet<String> {
    let python = python_text(text);
    let mut forms = BTreeSet::from([text.to_owned(), python.replace('\'', r"\'"), python]);
    if text.len() <= SHORT_BYTES {
        let backslashed = |special: &str| {
            let pieces = text.chars().map(|c| [special.contains(c).then_some('\\'), Some(c)]);
            pieces.flatten().flatten().collect::<String>()
        };
        forms.extend([r#"'"'"'"#, r"'\''", "''"].map(|quote| text.replace('\'', quote)));
        forms.extend([r#"\"$`"#, r#" !"$&'()*,;<>?[\]^`{|}"#].map(backslashed));
        forms.insert(text.replace("${", "$${").replace("%{", "%%{"));
    }
    forms
}

fn json(text: &str) -> BTreeSet<String> {
    let json = json_text(text);
    let mut forms = BTreeSet::new();
    for html in HTML_ESCAPES {
        let is_html = |c| html.contains(c);
        forms.extend([
            escaped(&json, is_html, false),
            escaped(&json, |c| is_html(c) || c > '~', false),
        ]);
    }
    if text.len() <= SHORT_BYTES {
        // As PHP and .NET do.
        forms.insert(escaped(&json, |c| c > '~', false).replace('/', r"\/"));
        forms.insert(
            escaped(&json, |c| HTML_ESCAPES[4].contains(c) || c > '~', true)
                .replace("\\\"", r"\u0022"),
        );
    }
    forms
}

fn percent_encoded(text: &str) -> impl Iterator<Item = String> {
    let encode = |safe: &str, lower: bool| {
        let mut encoded = String::with_capacity(text.len());
        for byte in text.bytes() {
            match byte.is_ascii_alphanumeric()
                || b"-._".contains(&byte)
                || safe.as_bytes().contains(&byte)
            {
                true => encoded.push(byte.into()),
                false if lower => encoded += &percent_encode_byte(byte).to_lowercase(),
                false => encoded += percent_encode_byte(byte),
            }
        }
        [encoded.replace("%20", "+"), encoded]
    };
    URL_SAFE.into_iter().flat_map(move |safe| [encode(safe, false), encode(safe, true)]).flatten()
}

fn markup(text: &str) -> impl Iterator<Item = String> {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let quotes = [
        ("\"", "'"),
        ("&quot;", "&apos;"),
        ("&quot;", "&#x27;"),
        ("&quot;", "&#39;"),
        ("&#34;", "&#39;"),
    ];
    quotes.into_iter().map(move |(double, single)| text.replace('"', double).replace('\'', single))
}

/// The characters that `text` alone decides in the base64 of a longer one, such as `user:password`,
/// for each place where it may start.
fn base64_within(text: &str) -> Vec<String> {
    let mut forms = Vec::new();
    for before in 0..3_usize {
        let line = BASE64_STANDARD.encode(" ".repeat(before) + text);
        let start = (before * 8).div_ceil(6);
        let Some(core) = line.get(start..(before + text.len()) * 8 / 6).filter(|it| it.len() >= 4)
        else {
            continue;
        };
        forms.extend([core.to_owned(), core.replace('+', "-").replace('/', "_")]);
        if text.len() <= SHORT_BYTES {
            for width in BASE64_WIDTHS {
                forms.extend((start..width).step_by(4).map(|column| wrapped(core, column, width)));
            }
            // A line breaks only between two groups of four.
            let groups = (0..core.len()).filter(|at| *at == 0 || (start + at) % 4 == 0);
            forms.extend(groups.filter_map(|at| core.get(at..at + BASE64_PIECE)).map(String::from));
        }
    }
    forms
}

/// Base64 that starts in `column`, with its line breaks.
fn wrapped(line: &str, column: usize, width: usize) -> String {
    let (first, rest) = line.split_at(line.len().min(width - column));
    let rest = rest.as_bytes().chunks(width).map(String::from_utf8_lossy);
    [first.into()].into_iter().chain(rest).collect::<Vec<_>>().join("\n")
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

/// What stands between the quotes of Python's `repr` of bytes, with either kind of quotes.
fn python_bytes(text: &str) -> [String; 2] {
    let escaped = text.as_bytes().escape_ascii().to_string().replace("\\\"", "\"");
    [escaped.replace(r"\'", "'"), escaped]
}

/// `json` with the chosen characters written as `\uXXXX`.
fn escaped(json: &str, chosen: impl Fn(char) -> bool, upper: bool) -> String {
    let mut text = String::with_capacity(json.len());
    for c in json.chars() {
        if chosen(c) {
            let mut units = [0; 2];
            let units = c.encode_utf16(&mut units).iter();
            text.extend(units.map(|unit| match upper {
                true => format!("\\u{unit:04X}"),
                false => format!("\\u{unit:04x}"),
            }));
        } else {
            text.push(c);
        }
    }
    text
}
