//! Taking values out of a plan's text, as Terraform does with those that it knows to be sensitive.
//!
//! A mask would miss a short value, and the fields of a JSON text, which a plan prints one by one.

use std::collections::BTreeSet;

use super::secret_attributes::SecretAttributes;

const REPLACES: &str = " # forces replacement";
/// Where the name of an output, or of a resource's block, begins.
const TOP_COLUMN: usize = 4;

/// `text` without the values of these attributes and outputs.
pub fn hide(text: &str, attributes: &SecretAttributes, outputs: &BTreeSet<String>) -> String {
    let mut shown = Vec::new();
    let (mut names, mut in_outputs) = (None, false);
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(heading) = line.strip_prefix("  # ").or(line.strip_prefix(" # ")) {
            if !heading.starts_with('(') {
                names =
                    heading.match_indices(' ').find_map(|(at, _)| attributes.of(&heading[..at]));
            }
        } else if line.starts_with(char::is_alphabetic) {
            in_outputs = line == "Changes to Outputs:";
            names = in_outputs.then_some(outputs);
        }
        let is_hidden = |it: &Attribute| {
            (it.column == TOP_COLUMN) == in_outputs
                && (attributes.hides_all() || names.is_some_and(|all| all.contains(&it.name)))
        };
        let Some(Attribute { column, head, .. }) = Attribute::of(line).filter(is_hidden) else {
            shown.push(line.to_owned());
            continue;
        };
        let (mut replaces, mut last) = (line.ends_with(REPLACES), line);
        while let Some(next) = lines.next_if(|next| continues(next, column)) {
            replaces |= next.ends_with(REPLACES);
            last = next;
        }
        shown.push(format!("{head} = (sensitive value){}", if replaces { REPLACES } else { "" }));
        shown.extend(last.is_empty().then(String::new));
    }
    shown.join("\n")
}

/// The line that begins an attribute, a key of a map or a nested block.
struct Attribute<'a> {
    name: String,
    column: usize,
    /// The line up to its value.
    head: &'a str,
}

impl<'a> Attribute<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let indented = line.trim_start();
        let signs = ["+ ", "- ", "~ ", "-/+ ", "+/- "];
        let rest = signs.iter().find_map(|sign| indented.strip_prefix(sign)).unwrap_or(indented);
        let column = line.len() - rest.len();
        let (name, length) = if rest.starts_with('"') {
            let mut texts = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            (texts.next()?.ok()?, texts.byte_offset())
        } else {
            rest.split_once(' ').map(|(name, _)| (name.to_owned(), name.len()))?
        };
        let after = rest[length..].trim_start();
        let end = match after.strip_prefix("= ") {
            Some(_) => line.len() - after.len() - 1,
            None if after.starts_with('{') => column + length,
            None => return None,
        };
        Some(Self { name, column, head: line.get(..end)? })
    }
}

/// Whether a line is part of the value of an attribute whose name begins at `column`.
fn continues(line: &str, column: usize) -> bool {
    let text = line.trim_start();
    let indent = line.len() - text.len();
    let closes = text.starts_with(['}', ']', ')']) || text.split(' ').next() == Some("EOT");
    text.is_empty() || indent > column || indent == column && closes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const PLAN: &str = r#"  # a.b["x y"] must be replaced
  # (because of something)
-/+ resource "a" "b" {
      ~ key    = jsonencode(
          ~ {
              ~ size = 1 -> 2 # forces replacement
            }
        )
      ~ size   = 1 -> 2
      + tags   = {
          + "a = b" = <<-EOT
                one

                } two
            EOT
          + "other" = 3
        }

      + block {
          + size = 4
        }
    }

  # a.c will be created
  + resource "a" "c" {
      + key = 5
    }

Changes to Outputs:
  + list = [
      + 6,
    ]
  + open = {
      + list = 7
    }"#;

    #[test]
    fn only_the_named_values_go_however_many_lines_they_have() {
        let attributes = json!({"a.b[\"x y\"]": ["key", "a = b", "block"]});
        let attributes = serde_json::from_value(attributes).unwrap();
        let expected = r#"  # a.b["x y"] must be replaced
  # (because of something)
-/+ resource "a" "b" {
      ~ key    = (sensitive value) # forces replacement
      ~ size   = 1 -> 2
      + tags   = {
          + "a = b" = (sensitive value)
          + "other" = 3
        }

      + block = (sensitive value)
    }

  # a.c will be created
  + resource "a" "c" {
      + key = 5
    }

Changes to Outputs:
  + list = (sensitive value)
  + open = {
      + list = 7
    }"#;
        assert_eq!(hide(PLAN, &attributes, &["list".to_owned()].into()), expected);
    }
}
