//! Flux's `.sourceignore`, which keeps files out of what tofu-controller gets.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use ignore::WalkBuilder;

use super::tool::unusable;
use crate::attempt::DriverError;

/// Removes each file below `root` that such a file names.
pub fn remove_hidden(root: &Path) -> Result<(), DriverError> {
    let mut walk = WalkBuilder::new(root);
    let all = files(walk.standard_filters(false))?;
    let kept = files(walk.add_custom_ignore_filename(".sourceignore"))?;
    all.difference(&kept).try_for_each(|path| fs::remove_file(path).map_err(unusable(path)))
}

fn files(walk: &WalkBuilder) -> Result<BTreeSet<PathBuf>, DriverError> {
    let entries: Result<Vec<_>, _> = walk.build().collect();
    let entries = entries
        .map_err(|error| DriverError::fatal(format!("cannot apply `.sourceignore`: {error}")))?;
    let is_file = |it: &ignore::DirEntry| it.file_type().is_some_and(|it| !it.is_dir());
    Ok(entries.into_iter().filter(is_file).map(ignore::DirEntry::into_path).collect())
}
