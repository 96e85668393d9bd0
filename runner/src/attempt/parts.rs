//! The secrets within a secret: the fields of a JSON key, the values of a kubeconfig or an env
//! file, the password of a URL. Programs print them one by one.

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// A field is secret if its name holds one of these.
const SECRET_NAMES: [&str; 9] =
    ["pass", "pw", "secret", "token", "key", "credential", "auth", "pin", "sig"];

/// These say where a credential is used, and turn up in URLs and names that are no secret.
const PUBLIC_NAMES: [&str; 14] = [
    "apiversion",
    "cluster",
    "context",
    "current-context",
    "dbname",
    "host",
    "kind",
    "name",
    "namespace",
    "project_id",
    "region",
    "server",
    "type",
    "universe_domain",
];

pub(super) fn parts(value: &str) -> Vec<String> {
    let mut found = Vec::new();
    match serde_json::from_str(value) {
        Ok(json @ (Value::Object(_) | Value::Array(_))) => fields("", &json, &mut found),
        _ => {
            let pairs =
                value.split(['\n', ';', '&', '?']).filter_map(|it| it.split_once(['=', ':']));
            for (name, text) in pairs.filter(|(_, text)| !text.starts_with("//")) {
                part(name, text.trim().trim_matches(['"', '\'']), &mut found);
            }
            // As libpq's `password=x` and a netrc's `password x`.
            let words: Vec<_> =
                value.split([' ', '\t', '\n', '=']).filter(|it| !it.is_empty()).collect();
            for pair in words.windows(2).filter(|pair| pair[0] == "password") {
                part(pair[0], pair[1].trim_matches(['"', '\'']), &mut found);
            }
            found.extend(url_password(value));
        }
    }
    found
}

fn fields(name: &str, value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) if text.len() >= 8 && !is_public(name) => {
            found.push(text.clone());
            part(name, text, found);
        }
        Value::String(text) => part(name, text, found),
        Value::Number(number) => part(name, &number.to_string(), found),
        Value::Array(items) => items.iter().for_each(|item| fields(name, item, found)),
        Value::Object(map) => map.iter().for_each(|(name, value)| fields(name, value, found)),
        Value::Null | Value::Bool(_) => {}
    }
}

fn is_public(name: &str) -> bool {
    PUBLIC_NAMES.iter().any(|it| name.trim_matches([' ', '-']).eq_ignore_ascii_case(it))
}

/// Ordinary words stay, such as the `Config` and `default` of a kubeconfig.
fn part(name: &str, text: &str, found: &mut Vec<String>) {
    if is_public(name) {
        return found.extend(url_password(text));
    }
    let name = name.to_lowercase();
    let is_named = SECRET_NAMES.iter().any(|word| name.contains(word));
    let is_mixed = text.contains(char::is_numeric) && text.contains(char::is_alphabetic);
    if text.len() >= 16 || text.len() >= 8 && is_mixed || text.len() >= 4 && is_named {
        found.push(text.into());
        found.extend(url_password(text));
        // As in Docker's `auth`, and a kubeconfig's `client-key-data`.
        let decoded = BASE64_STANDARD.decode(text).ok().and_then(|it| String::from_utf8(it).ok());
        if let Some(decoded) = decoded.filter(|it| is_named && it.len() >= 8) {
            found.extend(
                decoded.split_once(':').map(|it| it.1.to_owned()).filter(|it| it.len() >= 4),
            );
            found.push(decoded);
        }
    }
}

/// As it is written, and as it is meant.
fn url_password(text: &str) -> Vec<String> {
    let password = || {
        // Go's MySQL driver takes an address with no scheme.
        let rest = text.split_once("://").map(|it| it.1).or(text.contains("@tcp(").then_some(text));
        Some(rest?.split('/').next()?.rsplit_once('@')?.0.split_once(':')?.1)
    };
    let forms = |it: &str| vec![it.to_owned(), percent_decode_str(it).decode_utf8_lossy().into()];
    password().filter(|it| it.len() >= 4).map(forms).unwrap_or_default()
}
