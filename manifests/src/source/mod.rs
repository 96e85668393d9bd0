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

use windlass_spec::Kind;

use self::{error::SourceError, index::Indexes, inputs::Inputs, working_copy::WorkingCopy};
use crate::{
    LocalSource, Place,
    error::{Error, Result},
    tasks::Task,
    workspace::{self, Contents},
};

/// The canonical path of a source's folder.
pub fn locate(path: &Path, place: &Place) -> io::Result<PathBuf> {
    if !place.reaches(path) {
        return Err(io::Error::other("it is outside the source that holds the document"));
    }
    let root = path.canonicalize()?;
    if !root.is_dir() {
        return Err(io::Error::other("it is a file; name the folder that holds it"));
    }
    Ok(root)
}

/// Selects the files of one apply's sources.
pub struct Selector {
    /// The manifests, which stay out of every source.
    applied: BTreeSet<PathBuf>,
    /// The folders that hold them.
    folders: BTreeSet<PathBuf>,
    place: Place,
    indexes: Indexes,
}

/// What is packed of one source.
pub struct Selection {
    /// The folder that the files' paths start from.
    pub top: PathBuf,
    /// The entries of the archive.
    pub contents: Contents,
}

impl Selector {
    pub(crate) fn new(applied: BTreeSet<PathBuf>, place: Place) -> Self {
        let folders = applied.iter().filter_map(|it| it.parent()).map(Path::to_owned).collect();
        Self { applied, folders, place, indexes: Indexes::default() }
    }

    /// Refuses a source whose tasks would not see what a tool sees that is run in its folder.
    pub fn select(&self, source: &LocalSource) -> Result<Selection> {
        self.select_for(&source.root, &source.tasks).map_err(|refusal| {
            Error::input(format!("cannot use the source `{}`: {refusal}", source.root.display()))
        })
    }

    fn select_for(&self, root: &Path, tasks: &[Task]) -> Result<Selection, SourceError> {
        if rules::is_data_directory(root) {
            return Err(SourceError::DataDirectory);
        }
        let mut copy = WorkingCopy::new(root, &self.applied, &self.indexes, &self.place);
        let mut contents = copy.contents()?;
        // In a workspace nothing is ignored, and a task's files may name any path of the machine.
        let inputs = (self.place == Place::Machine).then(|| Inputs::of(root, tasks));
        inputs.iter().try_for_each(|inputs| copy.check_inputs(inputs))?;
        let top = copy.top();
        if tasks.iter().any(|task| task.kind == Kind::Manifests) {
            workspace::mark_if_secret(top, &mut contents);
        } else {
            workspace::leave_out_secrets(top, &mut contents, |path, file| match &inputs {
                Some(inputs) => {
                    top.join(file).parent().is_some_and(|it| self.folders.contains(it))
                        && !inputs.files.contains(path)
                }
                None => workspace::is_beside_a_manifest(top, file),
            });
        }
        Ok(Selection { top: top.to_owned(), contents })
    }
}

#[cfg(test)]
mod tests;
