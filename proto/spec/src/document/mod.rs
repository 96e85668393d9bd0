//! From text to documents.
use crate::*;
/// One file of an apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input<'a> {
    /// What problems call it.
    pub name: &'a str,
    /// YAML or JSON.
    pub bytes: &'a [u8],
}
/// A document and where it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    /// What was read.
    pub document: Document,
    /// Where.
    pub origin: Origin,
}
/// Where the fields of a document were written.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    file: String,
}
impl Origin {
    /// The input's name.
    pub fn file(&self) -> &str {
        &self.file
    }
    /// A problem at a field.
    pub fn problem(&self, field: &str, message: impl Into<String>) -> Problem {
        Problem {
            position: None,
            field: field.into(),
            message: message.into(),
        }
    }
}
/// Reads and checks the documents of one apply.
pub fn parse(_inputs: &[Input], _params: &Labels) -> Result<Vec<Parsed>, Vec<Problem>> {
    unimplemented!()
}
/// The JSON Schema of a document.
pub fn schema() -> serde_json::Value {
    unimplemented!()
}
