//! Jinja templates in the fields of tasks and checks.
use serde_json::Value;

/// The longest static path of a name that a template reads, such as `["outputs", "db_host"]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference(pub Vec<String>);

/// Why a field could not be rendered. It never holds a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct TemplateError {
    /// A path such as `spec.env.HOST`.
    pub field: String,
    /// What went wrong.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Templates;
impl Templates {
    pub(crate) fn references(&self) -> &[Reference] {
        &[]
    }
    pub(crate) fn render(&self, _: &Value, _: &Value) -> Result<Value, TemplateError> {
        unimplemented!()
    }
    pub(crate) fn enabled(&self, _: &Value) -> Result<bool, TemplateError> {
        unimplemented!()
    }
}
