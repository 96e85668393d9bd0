//! A preview, for people and for programs.

mod json;
mod markdown;
mod text;
mod totals;

use serde_json::Value;
use windlass_proto::v1::DocumentPreview;

use self::totals::Totals;
use super::{Line, Tone};
use crate::{key::Key, manifests::FileChanges};

pub struct Preview<'a> {
    documents: &'a [DocumentPreview],
    files: &'a FileChanges,
    totals: Totals,
}

impl<'a> Preview<'a> {
    pub fn new(documents: &'a [DocumentPreview], files: &'a FileChanges) -> Self {
        Self { documents, files, totals: Totals::of(documents) }
    }

    /// Whether every part of it could tell.
    pub fn is_complete(&self) -> bool {
        self.totals.untold == 0
    }

    pub fn lines(&self) -> Vec<Line> {
        let mut lines = text::destruction(self.documents);
        if !lines.is_empty() {
            lines = [Line::toned("Would be DESTROYED:", Tone::Bad)]
                .into_iter()
                .chain(lines.into_iter().map(|it| it.indent(2)))
                .collect();
            lines.push(Line::default());
        }
        for document in self.documents {
            lines.extend(text::document(document, self.files));
            lines.push(Line::default());
        }
        lines.push(Line::toned(self.totals.to_string(), Tone::Strong));
        lines
    }

    pub fn json(&self) -> Value {
        json::preview(self.documents, self.files, &self.totals)
    }

    pub fn markdown(&self) -> String {
        markdown::comment(self.documents, self.files, &self.totals)
    }
}

fn key(document: &DocumentPreview) -> Key {
    let result = document.result.as_ref();
    result.map_or(Key::new("", ""), |it| Key::new(&it.namespace, &it.name))
}
