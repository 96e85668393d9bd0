//! Outputs that a preview does not know.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// In a preview, what stands for an output that only the apply will tell.
pub const UNKNOWN_OUTPUT: &str = "(known after apply)";

/// Whether an output, or any in a table of them, is [`UNKNOWN_OUTPUT`].
pub fn holds_unknown(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(holds_unknown),
        other => other == UNKNOWN_OUTPUT,
    }
}

/// The first thing that a template file, in Jinja or in Go, may read of `scope` and that is not known.
/// If the outputs `are_open`, there may yet be others than those in `scope`.
///
/// It goes by the text of the tags, since a filter or a default would hide that a value is not known.
pub fn first_unknown_read(source: &str, scope: &Value, are_open: bool) -> Option<String> {
    static TAG: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?s)\{[{%].*?[}%]\}").ok());
    static READ: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"(?:[^\w."']\b(outputs|tasks)|\.(Pipes))\b((?:\.\w+|\[["'][\w-]+["']\])*)"#)
            .ok()
    });
    let (tag, read) = TAG.as_ref().zip(READ.as_ref())?;
    let reads = tag.find_iter(source).flat_map(|tag| read.captures_iter(tag.as_str()));
    let mut paths = reads.map(|read| {
        let keys = read[3].split(['.', '[', ']', '"', '\'']).filter(|key| !key.is_empty());
        let root = read.get(1).map_or("outputs", |it| it.as_str());
        Vec::from_iter([root].into_iter().chain(keys).map(String::from))
    });
    paths.find(|path| is_unknown(path, scope, are_open)).map(|path| format!("`{}`", path.join(".")))
}

fn is_unknown(path: &[String], scope: &Value, are_open: bool) -> bool {
    // How many parts of a path name one output.
    let parts = if path[0] == "outputs" { 2 } else { 4 };
    let mut value = scope;
    for key in path.iter().take(parts) {
        match value.get(key) {
            Some(below) => value = below,
            // It may be a method, such as `items`.
            None => return are_open || holds_unknown(value),
        }
    }
    holds_unknown(value) || are_open && path.len() < parts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_file_awaits_only_what_it_may_read() {
        let outputs = json!({"id": UNKNOWN_OUTPUT, "zone": "a"});
        let scope = json!({"outputs": outputs, "tasks": {"net": {"outputs": outputs}}});
        for (source, are_open, awaited) in [
            ("a: {{ outputs.zone }} outputs.id", true, None),
            ("a: {{outputs.id | default('x')}}", false, Some("`outputs.id`")),
            ("{% if tasks['net'].outputs.id %}", false, Some("`tasks.net.outputs.id`")),
            ("{% for k, v in\n outputs.items() %}", false, Some("`outputs.items`")),
            ("a: {{ .Pipes.id }}", false, Some("`outputs.id`")),
            ("a: {{ vars.outputs.id }}", true, None),
            ("a: {{ outputs.new }}", true, Some("`outputs.new`")),
        ] {
            assert_eq!(
                first_unknown_read(source, &scope, are_open).as_deref(),
                awaited,
                "{source}"
            );
        }
    }
}
