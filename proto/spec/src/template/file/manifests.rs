//! Templates that give Windlass manifests. They render to text, which is then read as any manifest is.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::emit::{Layout, UNQUOTED, yaml};
use super::objects::Dialect;
use super::{Fault, scalar, slots};

/// What a template of manifests gave.
#[derive(Serialize, Deserialize)]
pub struct RenderedManifests {
    /// The documents, as YAML.
    pub text: String,
    /// For each line of `text`, the line of the template on which its document starts.
    pub lines: Vec<u32>,
}

pub(super) fn render(source: &str, context: &Value) -> Result<RenderedManifests, Fault> {
    let (outline, values) = slots::outline(source, context)?;
    let mut rendered = RenderedManifests { text: String::new(), lines: Vec::new() };
    for (line, document) in outline.documents(&AsWritten(values))? {
        let text = format!("---\n{}", yaml(&document, Layout::Unbroken));
        rendered.lines.extend(text.lines().map(|_| line as u32));
        rendered.text += &text;
    }
    Ok(rendered)
}

/// Leaves what `1.10` or `no` means to the reader of manifests, which knows each field's type.
struct AsWritten<D>(D);

impl<D: Dialect> Dialect for AsWritten<D> {
    const IS_VERBATIM: bool = false;
    const REFUSES_REPEATS: bool = true;

    fn text(&self, scalar: &str) -> String {
        self.0.text(scalar)
    }

    fn value(&self, text: &str) -> Option<Value> {
        let spelled = || scalar::resolve(text).map(|_| format!("{UNQUOTED}{text}").into());
        self.0.value(text).or_else(spelled)
    }
}
