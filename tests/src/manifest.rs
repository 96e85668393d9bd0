//! The text of manifests.

/// A Resource document that can be joined to others. `spec` is the YAML of its spec: a block that
/// starts on a new line and is indented, or one `{...}`.
pub fn resource(name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: windlass/v1\nkind: Resource\nmetadata: {{name: {name}}}\nspec: {spec}\n"
    )
}
