//! Which files of a `source.path` are uploaded, and when a folder is refused because its tasks
//! would see something else than a tool that is run in it.

mod error;
mod index;
mod inputs;
mod rules;
mod working_copy;

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
};

use windlass_runner::archive::{self, Archive, Contents};

use self::{error::SourceError, index::Indexes, inputs::Inputs, working_copy::WorkingCopy};
use super::tasks::Task;
use crate::error::{Error, Result};

/// The canonical path of a source's folder.
pub fn locate(path: &Path) -> io::Result<PathBuf> {
    let root = path.canonicalize()?;
    if !root.is_dir() {
        return Err(io::Error::other("it is a file; name the folder that holds it"));
    }
    Ok(root)
}

/// Packs the sources of one apply.
pub struct Packer {
    /// The manifests, which stay out of every source.
    applied: BTreeSet<PathBuf>,
    indexes: Indexes,
}

impl Packer {
    pub fn new(applied: BTreeSet<PathBuf>) -> Self {
        Self { applied, indexes: Indexes::default() }
    }

    /// Packs the folder at the canonical path `root`, in which `tasks` will run. Blocks.
    pub fn pack(&self, root: &Path, tasks: &[Task]) -> Result<Archive> {
        let (top, contents) = self.select(root, tasks).map_err(|refusal| {
            Error::usage(format!("cannot use the source `{}`: {refusal}", root.display()))
        })?;
        archive::pack(&std::env::temp_dir(), &top, &contents)
            .map_err(|source| Error::Source { path: root.to_owned(), source: Box::new(source) })
    }

    /// What is packed, and the folder that its files' paths start from.
    fn select(&self, root: &Path, tasks: &[Task]) -> Result<(PathBuf, Contents), SourceError> {
        if rules::is_data_directory(root) {
            return Err(SourceError::DataDirectory);
        }
        let mut copy = WorkingCopy::new(root, &self.applied, &self.indexes);
        let (mut contents, inputs) = (copy.contents()?, Inputs::of(root, tasks));
        copy.check_inputs(&inputs)?;
        let folders: BTreeSet<_> = self.applied.iter().filter_map(|it| it.parent()).collect();
        archive::leave_out_secrets(copy.top(), &mut contents, |path, file| {
            let is_beside_one =
                copy.top().join(file).parent().is_some_and(|it| folders.contains(it));
            is_beside_one && !inputs.files.contains(path)
        });
        Ok((copy.top().to_owned(), contents))
    }
}

#[cfg(test)]
mod tests;
