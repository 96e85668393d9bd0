//! A path to the workspace that is the same in every attempt of a task on one runner.
//!
//! `path.cwd` and `abspath()` put the working folder into plans and states. Were it new each time,
//! every plan would replace what holds it, and no saved plan would apply. Terraform takes the folder
//! from `PWD`, so a link is enough.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::fingerprint;
use crate::attempt::Workspace;

/// A link to the attempt's folder, which goes away with this. It lies beside that folder: Terraform
/// makes absolute paths relative, and `..` has to lead to the same place from both.
pub struct StablePath {
    link: PathBuf,
    target: PathBuf,
}

impl StablePath {
    /// `None` while another attempt of the task has the link.
    pub fn claim(workspace: &Workspace, task_key: &str) -> Option<Self> {
        let target = workspace.root().parent()?.to_owned();
        let name = format!("terraform-{:.16}", fingerprint(task_key.as_bytes()));
        let link = target.with_file_name(name);
        symlink(&target, &link).ok()?;
        Some(Self { link, target })
    }

    pub fn link(&self) -> PathBuf {
        self.link.clone()
    }

    /// `path`, which is in the workspace, by way of the link.
    pub fn to(&self, path: &Path) -> Option<PathBuf> {
        Some(self.link.join(path.strip_prefix(&self.target).ok()?))
    }
}

impl Drop for StablePath {
    fn drop(&mut self) {
        // What is left is cleared at the runner's next start.
        let _ = fs::remove_file(&self.link);
    }
}
