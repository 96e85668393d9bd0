//! A KUDO package becomes a Blueprint, and an Instance a Resource that uses it.

mod catalog;
mod contents;
mod instance;
mod package;
mod parameters;
mod plans;
mod tasks;
mod templates;

use std::fs;
use std::path::{Path, PathBuf};

pub use self::{catalog::Catalog, instance::convert as from_instance};
use super::Notes;

const OPERATOR: &str = "operator.yaml";
const PARAMS: &str = "params.yaml";
const KUDO_API: &str = "kudo.dev/v1beta1";

/// The package that `path` is, or whose `operator.yaml` it is: a folder, or an archive.
pub fn package_at(path: &Path) -> Option<PathBuf> {
    if contents::is_archive(path) {
        return Some(path.to_owned());
    }
    let folder = if path.ends_with(OPERATOR) { path.parent()? } else { path };
    let roots = Notes::default().read(OPERATOR, &fs::read(folder.join(OPERATOR)).ok()?);
    let has = |key| roots.iter().any(|root| root.peek(key).is_some());
    // Manifests may have that file name too. One whose YAML is broken has no keys to go by.
    (!has("kind") && (has("plans") || folder.join(PARAMS).is_file())).then(|| folder.to_owned())
}
