//! Whether a file is a template, when its task names no `engine`.
//!
//! Ready-made manifests are full of braces that are meant for other programs: alert rules,
//! dashboards, workflows and shell scripts.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Fault, plain, slots};
use crate::JsonMap;
use crate::template::ROOTS;

pub(super) fn read(source: &str, context: &Value) -> Result<Vec<JsonMap>, Fault> {
    let Some(first_tag) = first_tag(source) else {
        return plain(source);
    };
    let rendered = slots::render(source, context);
    if let Some(name) = name_read(source) {
        return rendered.map_err(|Fault { line, message }| {
            let hint = format!("the file reads `{name}`: if it is no template, say `engine: none`");
            Fault { line, message: format!("{message} ({hint})") }
        });
    }
    match (rendered, plain(source)) {
        (Ok(rendered), Ok(plain)) if rendered != plain && !plain.iter().any(has_tag_in_name) => {
            Err(Fault::at(
                source[..first_tag].split('\n').count(),
                "the file could be a template or a plain manifest: give the task `engine: jinja` \
                 to render it, or `engine: none` to apply it as it is",
            ))
        }
        (Ok(objects), _) => Ok(objects),
        (Err(_), Ok(plain)) if !plain.iter().any(has_tag_in_name) => Ok(plain),
        (Err(fault), Ok(_)) => Err(fault),
        (Err(template), Err(Fault { line, message })) => Err(Fault {
            line,
            message: format!("{message}; nor does it render as a template: {}", template.message),
        }),
    }
}

pub(super) fn first_tag(source: &str) -> Option<usize> {
    ["{{", "{%", "{#"].iter().filter_map(|it| source.find(it)).min()
}

/// A name counts only if the tag looks into it or filters it: a bare `{{namespace}}` or
/// `{{resource}}` is also how a dashboard names a label.
pub(super) fn name_read(source: &str) -> Option<&str> {
    static TAG: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?m)\{[{%](.*?)(?:[}%]\}|$)").ok());
    // Text in quotes is matched too, so that no name is found inside it.
    static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let jinja = format!(r"({}|vars)(?:[.\[]|\s*\|)", ROOTS.join("|"));
        let go = r"\$?(\.(?:Params|Pipes|Vars))\.";
        Regex::new(&format!(r#""[^"]*"|'[^']*'|(?:^|[^\w.$"'])(?:{jinja}|{go})"#)).ok()
    });
    let (tag, name) = TAG.as_ref().zip(NAME.as_ref())?;
    let insides = tag.captures_iter(source).filter_map(|tag| tag.get(1));
    let mut found = insides.flat_map(|inside| name.captures_iter(inside.as_str()));
    found.find_map(|it| Some(it.get(1).or(it.get(2))?.as_str()))
}

/// No cluster would take such an object as it is.
fn has_tag_in_name(object: &JsonMap) -> bool {
    let field = |name| object.get("metadata")?.get(name)?.as_str();
    ["name", "namespace"].into_iter().filter_map(field).any(|name| name.contains("{{"))
}
