//! JSON and YAML output.

use serde_json::{Value, json};
use windlass_spec::tree::needs_quotes;

use super::{Line, is_unsafe, out};
use crate::error::{Error, Result};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn print(self, value: &Value) -> Result<()> {
        out::verbatim(&self.text(value)?)
    }

    pub fn print_items(self, items: impl IntoIterator<Item = Value>) -> Result<()> {
        self.print(&json!({"items": items.into_iter().collect::<Value>()}))
    }

    /// One of a series: a line of JSON, or a YAML document.
    pub fn print_next(self, value: &Value) -> Result<()> {
        match self {
            Self::Json => out::verbatim(&escape(&format!("{value}\n"))),
            Self::Yaml => out::verbatim(&format!("---\n{}", self.text(value)?)),
        }
    }

    fn text(self, value: &Value) -> Result<String> {
        match self {
            Self::Json => Ok(escape(&format!("{value:#}\n"))),
            Self::Yaml => {
                let options = serde_saphyr::ser_options! { quote_all: needs_quotes(value) };
                serde_saphyr::to_string_with_options(value, options)
                    .map_err(Error::system("write YAML"))
            }
        }
    }
}

/// Escapes what JSON may hold raw but a terminal may not. Those only occur inside strings.
fn escape(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && is_unsafe(c) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Text as it is, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// One `KEY=value` a line.
pub fn outputs(outputs: &windlass_spec::JsonMap) -> impl Iterator<Item = Line> {
    let outputs = outputs.iter();
    outputs.map(|(key, value)| format!("{key}={}", plain(value)).into())
}

#[cfg(test)]
mod tests {
    use windlass_spec::{Document, Input, Labels};

    use super::*;

    #[test]
    fn what_is_printed_applies_again_with_the_same_meaning() {
        let params = json!({
            "texts": [
                "1.10", "no", "True", "OFF", "y", "NULL", "1_000", "0x1f", "0b1", "0o7", "1e3", ".5", "+1", "08", "1.",
        "0644", "3", "1.5", "true", "null", "~", "", " x ", "a: b", "# c",
                "two\nlines\n", "  indented\nless", "kept\n\n\n", "a\r\nb", "\n", "tab\tbed\n",
                "\u{1b}[2J", "\u{9b}\u{7f}\nx", "word ".repeat(40), "a  b ".repeat(40) + "c",
            ],
            "others": [3, -1.5, true, null, {}, []],
            "<<": {"no": 1, "1.10": 2},
        });
        let document = json!({
            "apiVersion": "windlass/v1",
            "kind": "Resource",
            "metadata": {"name": "a", "uid": "1", "generation": 1},
            "spec": {"params": params, "tasks": [{"name": "t", "kind": "Helm", "spec": {"chart": "c", "values": params}}]},
            "status": {"conditions": []},
        });
        for format in [Format::Json, Format::Yaml] {
            let text = format.text(&document).unwrap();
            assert!(!text.chars().any(|c| c.is_control() && !"\n\t".contains(c)));
            let input = Input { name: "printed", bytes: text.as_bytes() };
            let parsed = windlass_spec::parse(&[input], &Labels::new()).unwrap();
            let Document::Resource(resource) = &parsed[0].document else {
                panic!("not a resource: {text}");
            };
            assert_eq!(json!(resource.spec.params), params, "{text}");
            assert_eq!(json!(resource.spec.tasks)[0]["spec"]["values"], params, "{text}");
        }
    }
}
