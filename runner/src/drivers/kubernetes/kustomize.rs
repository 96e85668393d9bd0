//! Folders that Kustomize builds.

use std::path::Path;

use super::capture::capture;
use crate::{
    attempt::{Context, DriverError},
    process,
};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The programs that have Kustomize, each with its command.
const BUILDERS: [(&str, &str); 2] = [("kustomize", "build"), ("kubectl", "kustomize")];
/// How git and Go tell that a remote base could not be fetched for now.
const OUTAGES: [&str; 8] = [
    "connection refused",
    "connection reset",
    "could not resolve host",
    "failed to connect",
    "no such host",
    "returned error: 5",
    "status code 5",
    "timeout",
];

/// The folder to build, if `path` is one with a kustomization, or is that file.
pub fn folder<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    if FILE_NAMES.iter().any(|name| root.join(path).join(name).is_file()) {
        return Some(path);
    }
    path.parent().filter(|_| FILE_NAMES.iter().any(|name| path.ends_with(name)))
}

/// The YAML of a folder of the workspace.
pub async fn build(context: &mut Context, folder: &Path) -> Result<String, DriverError> {
    let (root, variables) = (context.workspace().await?.root(), context.variables());
    // Without `./` a name could be taken for a flag or a repository.
    let folder = Path::new(".").join(folder).display().to_string();
    let is_installed = |name| process::find_program(name, &variables, &root).is_some();
    let Some((program, command)) = BUILDERS.into_iter().find(|(name, _)| is_installed(name)) else {
        // The next attempt may reach another runner.
        return Err(DriverError::transient(format!(
            "`{folder}` is a kustomization, and this runner has neither `kustomize` nor `kubectl` \
             to build it: install one, or pick another runner with `runnerSelector`"
        )));
    };
    let ended = capture(context, program, &[command.into(), folder.clone()], variables).await?;
    if ended.status.success() {
        return Ok(ended.output);
    }
    let cause = ended.complaint();
    let message = format!("Kustomize cannot build `{folder}`: {cause}");
    match OUTAGES.iter().any(|it| cause.to_lowercase().contains(it)) {
        true => Err(DriverError::transient(message)),
        false => Err(DriverError::fatal(message)),
    }
}
