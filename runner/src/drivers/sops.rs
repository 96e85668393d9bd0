//! Files that SOPS has encrypted. Helm and Terraform would take their cipher text for the values.

use std::path::Path;

use windlass_spec::TemplateFile;

use crate::attempt::{DriverError, Workspace};

/// A file that cannot be read is left for the tool to report.
pub fn refuse_encrypted(workspace: &Workspace, path: &Path) -> Result<(), DriverError> {
    let text = workspace.reach().read_text(path).unwrap_or_default();
    if !is_encrypted(&text) {
        return Ok(());
    }
    Err(DriverError::fatal(format!(
        "{} is encrypted with SOPS; put its values in a Secret, or decrypt it in an earlier task",
        path.strip_prefix(workspace.root()).unwrap_or(path).display()
    )))
}

/// Cipher text further in, such as an object for an operator that decrypts it, is a value like any other.
fn is_encrypted(text: &str) -> bool {
    let documents = || TemplateFile { name: "", text }.parse().unwrap_or_default();
    text.contains("ENC[AES256_GCM,")
        && documents().iter().any(|it| it.get("sops").is_some_and(|it| it["mac"].is_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_is_encrypted_as_a_whole_counts() {
        let marks = r#"{"sops": {"mac": "ENC[AES256_GCM,data:AA]"}}"#;
        assert!(is_encrypted(marks));
        assert!(is_encrypted("sops:\n  mac: ENC[AES256_GCM,data:AA]\n"));
        assert!(!is_encrypted(&format!("extraObjects: [{marks}]")));
        assert!(!is_encrypted("sops: {enabled: true}"));
    }
}
