//! Paths and URLs.

use std::sync::LazyLock;

use gotmpl::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;

use super::Function;
use crate::template::go::arguments::{Arguments, Outcome, dict, text};

pub(super) const FUNCTIONS: &[Function] = &[
    ("base", 1, base),
    ("osBase", 1, base),
    ("dir", 1, dir),
    ("osDir", 1, dir),
    ("clean", 1, |a| Ok(clean(a.text(0)?))),
    ("osClean", 1, |a| Ok(clean(a.text(0)?))),
    ("ext", 1, extension),
    ("osExt", 1, extension),
    ("isAbs", 1, |a| Ok(Value::Bool(a.text(0)?.starts_with('/')))),
    ("osIsAbs", 1, |a| Ok(Value::Bool(a.text(0)?.starts_with('/')))),
    ("urlParse", 1, parse_url),
    ("urlJoin", 1, join_url),
];

/// What Go leaves as it is in a path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b'/')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');

/// Unlike a browser, Go takes a URL apart and changes none of its parts.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    let authority =
        r"//(?:(?<userinfo>[^/?#]*)@)?(?<host>(?:\[(?<address>[^\]]*)\]|(?<name>[^:/?#]*))[^/?#]*)";
    let rest = r"(?<path>[^?#]*)(?:\?(?<query>[^#]*))?(?:#(?<fragment>.*))?";
    Regex::new(&format!("^(?:(?<scheme>[A-Za-z][A-Za-z0-9+.-]*):)?(?:{authority})?{rest}$"))
        .expect("the pattern is valid")
});

fn clean(path: &str) -> Value {
    text(path_clean::clean(path).to_string_lossy())
}

fn base(a: &Arguments) -> Outcome {
    let path = a.text(0)?;
    let last = path.split('/').rfind(|part| !part.is_empty());
    Ok(text(last.unwrap_or(if path.is_empty() { "." } else { "/" })))
}

fn dir(a: &Arguments) -> Outcome {
    let path = a.text(0)?;
    Ok(clean(&path[..path.rfind('/').map_or(0, |at| at + 1)]))
}

fn extension(a: &Arguments) -> Outcome {
    let name = a.text(0)?.rsplit('/').next().unwrap_or_default();
    Ok(text(name.rfind('.').map_or("", |at| &name[at..])))
}

fn parse_url(a: &Arguments) -> Outcome {
    let parts = URL.captures(a.text(0)?).ok_or("not a valid URL")?;
    let part = |name| parts.name(name).map_or("", |it| it.as_str());
    let decoded = |it| percent_decode_str(it).decode_utf8_lossy().into_owned();
    let is_opaque = !part("scheme").is_empty() && !part("path").starts_with('/');
    let (opaque, path) = if is_opaque { (part("path"), "") } else { ("", part("path")) };
    let fields = [
        ("scheme", part("scheme").to_lowercase()),
        ("host", part("host").into()),
        ("hostname", [part("address"), part("name")].concat()),
        ("path", decoded(path)),
        ("query", part("query").into()),
        ("opaque", opaque.into()),
        ("fragment", decoded(part("fragment"))),
        ("userinfo", part("userinfo").into()),
    ];
    Ok(dict(fields.map(|(name, value)| (name.into(), text(value)))))
}

fn join_url(a: &Arguments) -> Outcome {
    let parts = a.dict(0)?;
    let part = |name| parts.get(name).and_then(Value::as_str).unwrap_or_default();
    let between = |before, it: &str, after| {
        if it.is_empty() { String::new() } else { [before, it, after].concat() }
    };
    let escaped = |name| utf8_percent_encode(part(name), ESCAPED).to_string();
    let authority = between("", part("userinfo"), "@") + part("host");
    let mut middle = escaped("path");
    if !authority.is_empty() && !middle.is_empty() && !middle.starts_with('/') {
        middle.insert(0, '/');
    }
    if !authority.is_empty() || !part("scheme").is_empty() && !middle.is_empty() {
        middle = format!("//{authority}{middle}");
    }
    let middle = if part("opaque").is_empty() { middle } else { part("opaque").into() };
    let (query, fragment) =
        (between("?", part("query"), ""), between("#", &escaped("fragment"), ""));
    Ok(text([between("", part("scheme"), ":"), middle, query, fragment].concat()))
}
