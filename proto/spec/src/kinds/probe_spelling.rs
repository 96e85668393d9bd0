//! Settles the several ways in which a probe may be written.

use serde_json::Value;

use crate::{FieldError, JsonMap};

/// For each type, the field that names its target, and its other fields.
const TYPES: [(&str, &str, &[&str]); 4] = [
    ("tcp", "address", &[]),
    ("http", "url", &["headers", "ca", "expectStatus", "expectBody", "followRedirects"]),
    ("exec", "exec", &["env"]),
    ("grpc", "address", &["service", "tls", "ca"]),
];

/// Leaves `type` set, its target under the right key, and templates in Jinja.
pub(super) fn settle(spec: &mut JsonMap) -> Result<(), FieldError> {
    spec.values_mut().for_each(rewrite_placeholders);
    if spec.contains_key("url") && spec.contains_key("address") {
        return Err(FieldError::new("url", "`url` and `address` stand for each other: give one"));
    }
    let written = match spec.get("type") {
        Some(word) => word.as_str(),
        None => Some(
            infer(spec).ok_or_else(|| FieldError::new("", "give `address`, `url` or `exec`"))?,
        ),
    };
    let Some((name, target, own)) = TYPES.into_iter().find(|(name, ..)| Some(*name) == written)
    else {
        return Err(FieldError::new(
            "type",
            "expected tcp, http, exec or grpc, which cannot be a template",
        ));
    };
    spec.insert("type".into(), name.into());
    if name != "exec"
        && let Some(value) = spec.remove("url").or_else(|| spec.remove("address"))
    {
        spec.insert(target.into(), value);
    }
    if !spec.contains_key(target) {
        return Err(FieldError::new(target, format!("missing; a probe of type {name} needs it")));
    }
    let mut specific = TYPES.iter().flat_map(|(_, target, fields)| fields.iter().chain([target]));
    match specific
        .find(|field| spec.contains_key(**field) && **field != target && !own.contains(field))
    {
        Some(field) => {
            Err(FieldError::new(*field, format!("does not apply to a probe of type {name}")))
        }
        None => Ok(()),
    }
}

fn infer(spec: &JsonMap) -> Option<&'static str> {
    let has = |keys: &[&str]| keys.iter().any(|key| spec.contains_key(*key));
    if has(&["exec"]) {
        return Some("exec");
    }
    let target = spec.get("url").or(spec.get("address"))?.as_str()?;
    Some(match target.split_once("://").map(|(scheme, _)| scheme) {
        _ if has(&["service", "tls"]) => "grpc",
        Some("grpc") => "grpc",
        Some("tcp") => "tcp",
        None if !has(&["url", "headers", "expectStatus", "expectBody"]) => "tcp",
        _ => "http",
    })
}

/// Turns `${output.x}` and `${{ .x }}` into `{{ outputs["x"] }}`.
fn rewrite_placeholders(value: &mut Value) {
    match value {
        Value::String(text) if text.contains("${") => {
            let mut pieces = text.split("${");
            let mut rewritten = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                rewritten += &match placeholder(piece) {
                    Some((name, rest)) if name.contains('-') => {
                        format!("{{{{ outputs['{name}'] }}}}{rest}")
                    }
                    Some((name, rest)) => format!("{{{{ outputs.{name} }}}}{rest}"),
                    None => format!("${{{piece}"),
                };
            }
            *text = rewritten;
        }
        Value::Array(items) => items.iter_mut().for_each(rewrite_placeholders),
        Value::Object(map) => map.values_mut().for_each(rewrite_placeholders),
        _ => {}
    }
}

/// The output that the text after a `${` names, and what follows the placeholder.
fn placeholder(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = match text.strip_prefix('{') {
        Some(inner) => {
            let (name, rest) = inner.split_once("}}")?;
            (name.trim().strip_prefix('.')?, rest)
        }
        None => {
            let (name, rest) = text.split_once('}')?;
            let name = name.trim();
            (name.strip_prefix("output.").or(name.strip_prefix("outputs."))?, rest)
        }
    };
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    (plain && !name.is_empty()).then_some((name, rest))
}
