//! A module's outputs: which it has, and keeping the sensitive ones out of a plan's text.

use std::{collections::BTreeMap, fs};

use serde::Deserialize;
use serde_json::Value;

use super::{plan, program::Product, state::mask_output, tool::Tool};
use crate::{
    attempt::{Context, DriverError},
    scratch::blocking,
};

/// As much of `show -json` as is read here.
#[derive(Deserialize)]
struct Shown {
    #[serde(default)]
    output_changes: BTreeMap<String, OutputChange>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutputChange {
    before: Value,
    after: Value,
}

/// Masks the planned values of sensitive outputs: Terraform knows nothing of the task's `sensitive`.
pub async fn mask_planned(context: &mut Context, tool: &Tool) -> Result<(), DriverError> {
    if context.assignment.sensitive_outputs.is_empty() {
        return Ok(());
    }
    let text = plan::saved_json(context, tool).await?;
    // The parser's message may quote a value.
    let shown: Shown = blocking(move || serde_json::from_slice(&text))
        .await
        .map_err(|_| DriverError::fatal("`show -json` printed something other than a plan"))?;
    for (name, change) in shown.output_changes {
        if context.assignment.sensitive_outputs.contains(&name) {
            mask_output(&mut context.log.masks, &change.before);
            mask_output(&mut context.log.masks, &change.after);
        }
    }
    Ok(())
}

/// Takes the values of these outputs out of a plan's text, with the parts too short for a mask.
pub fn hide(text: &str, names: &[String]) -> String {
    let (mut shown, mut in_outputs, mut hiding) = (Vec::new(), false, false);
    for line in text.lines() {
        let entry = ["  + ", "  - ", "  ~ "].iter().any(|it| line.starts_with(it));
        if !line.is_empty() && !line.starts_with(' ') {
            shown.extend(hiding.then(String::new));
            (in_outputs, hiding) = (line == "Changes to Outputs:", false);
        } else if let Some((head, _)) = line.split_once(" = ").filter(|_| in_outputs && entry) {
            let name = head.split_whitespace().last();
            hiding = names.iter().any(|it| Some(it.as_str()) == name);
            shown.extend(hiding.then(|| format!("{head} = (sensitive value)")));
        }
        shown.extend((!hiding).then(|| line.to_owned()));
    }
    shown.join("\n")
}

/// The outputs that the root module's files declare. A state leaves out those that are null, and
/// so does the text of a remote run.
pub fn declared(tool: &Tool) -> Vec<String> {
    let reads_tofu = tool.release.product == Some(Product::OpenTofu);
    let mut names = Vec::new();
    for entry in fs::read_dir(&tool.dir).into_iter().flatten().flatten() {
        let file = entry.file_name().to_string_lossy().into_owned();
        let stem = file.strip_suffix(".json").unwrap_or(&file);
        let is_source = stem.ends_with(".tf") || reads_tofu && stem.ends_with(".tofu");
        if !is_source || file.starts_with('.') {
            continue;
        }
        let text = fs::read_to_string(entry.path()).unwrap_or_default();
        names.extend(if stem == file { declared_in_hcl(&text) } else { declared_in_json(&text) });
    }
    names
}

/// Finds the blocks that begin a line, outside comments and here-documents.
fn declared_in_hcl(text: &str) -> Vec<String> {
    let (mut names, mut lines) = (Vec::new(), text.lines().map(str::trim));
    let is_name = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    while let Some(line) = lines.next() {
        let marker = line.rsplit_once("<<").map(|(_, marker)| marker.trim_start_matches('-'));
        if line.starts_with("/*") && !line.contains("*/") {
            lines.find(|line| line.contains("*/"));
            continue;
        }
        let label = line.strip_prefix("output ").and_then(|rest| rest.split_once('{'));
        let label = label.map(|(label, _)| label.trim().trim_matches('"'));
        names.extend(label.filter(|it| !it.is_empty() && is_name(it)).map(String::from));
        if let Some(marker) = marker.filter(|it| !it.is_empty() && is_name(it)) {
            lines.find(|line| *line == marker);
        }
    }
    names
}

fn declared_in_json(text: &str) -> Vec<String> {
    let file: Value = serde_json::from_str(text).unwrap_or_default();
    let blocks = match &file["output"] {
        Value::Array(blocks) => blocks.iter().collect(),
        block => vec![block],
    };
    blocks.into_iter().filter_map(Value::as_object).flat_map(|it| it.keys().cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_blocks_declare_outputs() {
        let text = "output \"a\" { value = null }\n# output \"b\" {}\n/*\noutput \"c\" {}\n*/\n\
                    locals {\n  output = {}\n  text = <<-END\n  output \"d\" {}\n  END\n}\noutput e {\n}";
        assert_eq!(declared_in_hcl(text), ["a", "e"]);
        assert_eq!(declared_in_json(r#"{"output": [{"a": {}}, {"b": {}}]}"#), ["a", "b"]);
    }
}
