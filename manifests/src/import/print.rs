//! Documents as YAML that a person would have written.

use serde::{Serialize, Serializer};
use serde_json::Value;
use windlass_spec::{Input, JsonMap, tree};

use crate::error::{Error, Result};

/// Keys that come first, in this order. The others follow by name, and then those of `LAST`.
const FIRST: [&str; 22] = [
    "apiVersion",
    "name",
    "kind",
    "type",
    "metadata",
    "namespace",
    "version",
    "description",
    "blueprint",
    "plan",
    "url",
    "address",
    "host",
    "path",
    "parameters",
    "params",
    "strategy",
    "towerAuthSecret",
    "setup",
    "prehook",
    "workdir",
    "resources",
];
const LAST: [&str; 10] = [
    "spec",
    "tasks",
    "phases",
    "steps",
    "posthook",
    "finally",
    "plans",
    "healthChecks",
    "files",
    "operation",
];

/// What these hold is the user's own, nulls and all.
const FREE_FORM: [&str; 15] = [
    "object",
    "objects",
    "homeFiles",
    "params",
    "default",
    "enum",
    "vars",
    "extra_vars",
    "cluster",
    "backendConfig",
    "env",
    "headers",
    "labels",
    "annotations",
    "files",
];

/// Here an empty value means something else than none.
const KEPT_EMPTY: [&str; 6] = ["default", "tasks", "phases", "steps", "resources", "cluster"];

/// Drops the fields that an importer had nothing for.
pub fn prune(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(prune),
        Value::Object(map) => map.retain(|key, value| {
            match (key.as_str(), &mut *value) {
                ("plans", Value::Object(plans)) => plans.values_mut().for_each(prune),
                (key, _) if FREE_FORM.contains(&key) => {}
                (_, value) => prune(value),
            }
            let is_empty = value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(|map| map.is_empty());
            !value.is_null() && (!is_empty || KEPT_EMPTY.contains(&key.as_str()))
        }),
        _ => {}
    }
}

pub fn document(value: &Value) -> Result<String> {
    let options = serde_saphyr::ser_options! {
        compact_list_indent: false,
        quote_all: tree::needs_quotes(value),
    };
    let text = serde_saphyr::to_string_with_options(&Ordered(value), options);
    let text = text.map_err(|error| Error::input(format!("cannot write YAML: {error}")))?;
    Ok(format!("---\n{text}"))
}

/// A manifest that is known to be valid, with `params` written into each of its Resources.
pub fn reprint(input: Input, params: &JsonMap) -> Result<String> {
    let (roots, _) = tree::read(input);
    let print = |mut value: Value| {
        if value["kind"] == "Resource" {
            for (name, given) in params {
                value["spec"]["params"][name] = given.clone();
            }
        }
        document(&value)
    };
    roots.iter().filter_map(tree::normalize).map(print).collect()
}

struct Ordered<'a>(&'a Value);

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Ordered)),
            Value::Object(map) => {
                let mut entries: Vec<_> = map.iter().collect();
                entries.sort_by_cached_key(|(key, value)| rank(key, value));
                serializer
                    .collect_map(entries.into_iter().map(|(key, value)| (key, Ordered(value))))
            }
            scalar => scalar.serialize(serializer),
        }
    }
}

fn rank(key: &str, value: &Value) -> usize {
    let among = |keys: &[&str]| keys.iter().position(|known| *known == key);
    // A source of inline files is long, and would hide all that follows it.
    let last = among(&LAST).or(value.get("files").map(|_| LAST.len()));
    among(&FIRST).unwrap_or_else(|| FIRST.len() + last.map_or(0, |last| last + 1))
}
