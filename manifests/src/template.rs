//! Manifests that are Jinja templates.

use serde_json::Value;
use windlass_spec::{Position, Problem, TemplateFile, first_unknown_read, tree::decode_text};

use crate::{
    error::{Error, Result},
    read::ManifestText,
};

/// Puts what the template gives in place of its text.
pub fn render(
    file: &mut ManifestText,
    scope: &Value,
    outputs_are_open: Option<bool>,
) -> Result<()> {
    let text = decode_text(file.bytes.clone()).map_err(Error::read(&file.name))?;
    if let Some(read) = outputs_are_open.and_then(|open| first_unknown_read(&text, scope, open)) {
        return Err(Error::Unknown(read));
    }
    let rendered = TemplateFile { name: &file.name, text: &text }.render_manifests(scope);
    if let Some(rendered) = rendered.map_err(|error| Error::input(error.to_string()))? {
        (file.bytes, file.template_lines) = (rendered.text.into_bytes(), rendered.lines);
    }
    Ok(())
}

/// Moves a problem of what `file` rendered to where its document starts in the template.
pub fn trace(file: &ManifestText, mut problem: Problem) -> Problem {
    if let Some(Position { line, column, .. }) = &mut problem.position
        && let Some(origin) = file.template_lines.get((*line as usize).saturating_sub(1))
    {
        (*line, *column) = (*origin, 1);
    }
    problem
}
