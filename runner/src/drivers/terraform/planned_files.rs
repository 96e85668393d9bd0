//! The files that planning writes, such as the archive of `data "archive_file"`. An approved plan
//! is applied in another workspace, and its data sources are not read again.

use std::{
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    archive::{self, ArchiveError},
    process::Reach,
};

/// What `init` makes in the module's folder, for this runner alone.
const INSTALLED: [&str; 2] = [".terraform/providers", ".terraform/terraform.tfstate"];

/// When planning began, by the clock of the file system.
#[derive(Clone, Copy)]
pub struct Start((i64, i64));

impl Start {
    /// Reads the clock by writing `marker`.
    pub fn now(reach: Reach, marker: &Path) -> io::Result<Self> {
        Ok(Self(changed(&reach.create(marker)?.metadata()?)))
    }

    /// What has been written in `root` since, relative to it. The root module is in `module`. Blocks.
    pub fn written_in(self, root: &Path, module: &Path) -> Result<Vec<PathBuf>, ArchiveError> {
        let installed = INSTALLED.map(|path| module.join(path));
        let mut paths = archive::walk(root, Path::new(""))?;
        paths.retain(|path| {
            let path = root.join(path);
            let is_new = |it: Metadata| {
                changed(&it) >= self.0 && (it.is_file() || it.is_dir() || it.is_symlink())
            };
            !installed.iter().any(|it| path.starts_with(it))
                && fs::symlink_metadata(&path).is_ok_and(is_new)
        });
        Ok(paths)
    }

    /// The files outside `root` that data sources have written since and name as their
    /// `output_path`, relative to `module`. `plan` is what `show -json` prints. Blocks.
    pub fn written_outside(self, root: &Path, module: &Path, plan: &[u8]) -> Vec<PathBuf> {
        let plan: Value = serde_json::from_slice(plan).unwrap_or_default();
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        let (mut paths, mut modules) =
            (Vec::new(), vec![&plan["prior_state"]["values"]["root_module"]]);
        while let Some(found) = modules.pop() {
            modules.extend(found["child_modules"].as_array().into_iter().flatten());
            let resources = found["resources"].as_array().into_iter().flatten();
            let data = resources.filter(|it| it["mode"] == "data");
            paths.extend(data.filter_map(|it| it["values"]["output_path"].as_str()));
        }
        let is_wanted = |path: &&str| {
            module.join(path).canonicalize().is_ok_and(|path| {
                let is_new = |it: Metadata| it.is_file() && changed(&it) >= self.0;
                !path.starts_with(&root) && fs::metadata(&path).is_ok_and(is_new)
            })
        };
        paths.into_iter().filter(is_wanted).map(PathBuf::from).collect()
    }
}

/// Unlike the time of modification, a program cannot set this back.
fn changed(file: &Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}
