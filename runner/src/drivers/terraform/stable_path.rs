//! A path to the workspace that is the same in every attempt of a task on one runner.
//!
//! `path.cwd` and `abspath()` put the working folder into plans and states. Were it new each time,
//! every plan would replace what holds it, and no saved plan would apply. Terraform takes the folder
//! from `PWD`, so a link is enough.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::Duration,
};

use parking_lot::Mutex;

use super::fingerprint;
use crate::attempt::{Context, DriverError, Stop, StopReason, Workspace};

/// The links that previews have, and what stops each of those.
static PREVIEWS: Mutex<BTreeMap<PathBuf, Stop>> = Mutex::new(BTreeMap::new());
const PAUSE: Duration = Duration::from_millis(100);

/// A link to the attempt's folder, which goes away with this. It lies beside that folder: Terraform
/// makes absolute paths relative, and `..` has to lead to the same place from both.
pub struct StablePath {
    link: PathBuf,
    target: PathBuf,
}

impl StablePath {
    /// `None` while another attempt of the task has the link. A preview is made to give it up, and is
    /// repeated: it must not change what a run plans.
    pub async fn claim(
        context: &Context,
        workspace: &Workspace,
    ) -> Result<Option<Self>, DriverError> {
        let target = workspace.folder().to_owned();
        let key = context.assignment.idempotency_key.as_bytes();
        let link = target.with_file_name(format!("terraform-{:.16}", fingerprint(key)));
        loop {
            {
                let mut previews = PREVIEWS.lock();
                if symlink(&target, &link).is_ok() {
                    previews
                        .extend(context.is_preview().then(|| (link.clone(), context.stop.clone())));
                    return Ok(Some(Self { link, target }));
                }
                match previews.get(&link).filter(|_| !context.is_preview()) {
                    Some(preview) => preview.request(StopReason::Aborted),
                    None => return Ok(None),
                }
            }
            context.stop.unless_requested(tokio::time::sleep(PAUSE)).await?;
        }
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
        let mut previews = PREVIEWS.lock();
        previews.remove(&self.link);
        // What is left is cleared at the runner's next start.
        let _ = fs::remove_file(&self.link);
    }
}
