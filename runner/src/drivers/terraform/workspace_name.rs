//! `terraform.workspace`, for a state that has moved from a named workspace to the scheduler.
//!
//! The `http` backend has only the workspace `default`, and a module that names its resources after
//! the workspace would replace them all. So the name is written into the attempt's copy of the files.

use std::{fs, ops::Range};

use hcl_edit::{
    Span,
    expr::{Traversal, TraversalOperator},
    visit::{self, Visit},
};
use serde_json::Value;

use super::tool::{Tool, unusable};
use crate::{attempt::DriverError, scratch::blocking};

const MODULES: &str = ".terraform/modules/modules.json";

/// Call once the modules have been fetched.
pub async fn write_in(tool: &Tool) -> Result<(), DriverError> {
    let Some(name) = tool.backend_workspace.clone() else { return Ok(()) };
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
        return Err(DriverError::fatal("`workspace` has only letters, digits, `-`, `_` and `.`"));
    }
    let (workspace, root) = (tool.workspace.clone(), tool.dir.clone());
    blocking(move || {
        let (reach, listing) = (workspace.reach(), root.join(MODULES));
        let listed = reach.read_if_there(&listing).map_err(unusable(&listing))?.unwrap_or_default();
        let listed: Value = serde_json::from_slice(&listed).unwrap_or_default();
        let modules = listed["Modules"].as_array().into_iter().flatten();
        for folder in modules.filter_map(|it| it["Dir"].as_str()).chain(["."]).map(|it| root.join(it)) {
            for entry in fs::read_dir(&folder).map_err(unusable(&folder))?.flatten() {
                let (path, file) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
                if !super::module::is_source(&file) {
                    continue;
                }
                let text = reach.read_text(&path).map_err(unusable(&path))?;
                if text.contains("terraform.workspace") || text.contains("tofu.workspace") {
                    let text = replaced(&text, &name).ok_or_else(|| {
                        DriverError::fatal(format!("`{file}` reads `terraform.workspace`, and is no HCL that Windlass can parse: write \"{name}\" there"))
                    })?;
                    reach.write(&path, text).map_err(unusable(&path))?;
                }
            }
        }
        Ok(())
    })
    .await
}

fn replaced(text: &str, name: &str) -> Option<String> {
    let mut text = text.trim_start_matches('\u{feff}').to_owned();
    let mut reads = Reads(Vec::new());
    reads.visit_body(&hcl_edit::parser::parse_body(&text).ok()?);
    let mut spans = reads.0.into_iter().collect::<Option<Vec<_>>>()?;
    spans.sort_by_key(|span| span.start);
    for span in spans.into_iter().rev() {
        text.get(span.clone()).filter(|it| it.ends_with("workspace"))?;
        text.replace_range(span, &format!("(\"{name}\")"));
    }
    Some(text)
}

/// Where expressions read the name.
struct Reads(Vec<Option<Range<usize>>>);

impl Visit for Reads {
    fn visit_traversal(&mut self, node: &Traversal) {
        let is_own =
            node.expr.as_variable().is_some_and(|it| matches!(it.as_str(), "terraform" | "tofu"));
        match node.operators.first().map(|it| it.value()) {
            Some(TraversalOperator::GetAttr(key)) if is_own && key.as_str() == "workspace" => {
                self.0.push(node.span())
            }
            _ => visit::visit_traversal(self, node),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_expressions_get_the_name() {
        let module = |read: &str| {
            format!(
                "# terraform.workspace\r\nlocals {{\r\n  a = {read}\r\n  b = \"é-${{{read}}}-terraform.workspace\"\n  \
                 c = {{ \"terraform.workspace\" = local.sizes[{read}] }}\n  d = <<-EOT\n    x ${{upper( {read} )}}\n  EOT\n  \
                 e = module.terraform.workspace\n  f = [for x in [] : x if {read} == \"a\"]\n}}\n"
            )
        };
        assert_eq!(replaced(&module("terraform.workspace"), "prod").unwrap(), module("(\"prod\")"));
        assert_eq!(replaced(r#"{"locals": {"a": "${terraform.workspace}"}}"#, "prod"), None);
    }
}
