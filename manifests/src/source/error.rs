//! Why a folder cannot be a source.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::workspace::links::LinkError;

const MOST_NAMES: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("it is a data directory, with tokens and keys: keep the two apart")]
    DataDirectory,
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("{}: this is not UTF-8 text: save it as UTF-8", .0.display())]
    NotText(PathBuf),
    #[error("cannot ask git which files it tracks in `{}`: {cause}", repository.display())]
    Git { repository: PathBuf, cause: String },
    #[error("{0}: change the link, or name it in `.windlassignore`")]
    Link(#[from] LinkError),
    #[error(
        "the submodule `{}` is not checked out: run `git submodule update --init --recursive`, or \
         name it in `.windlassignore`", .0.display()
    )]
    Submodule(PathBuf),
    #[error(
        "a sparse checkout leaves out `{}`: run `git sparse-checkout add` for its folder, or name \
         it in `.windlassignore`", .0.display()
    )]
    Sparse(PathBuf),
    #[error(
        "`{}` is a Git LFS pointer: run `git lfs pull`, or name it in `.windlassignore`", .0.display()
    )]
    Pointer(PathBuf),
    /// The `paths` are relative to `folder`.
    #[error("{}", undecided(folder, paths))]
    Undecided { folder: PathBuf, paths: Vec<PathBuf> },
    #[error(
        "`{}` selects a Terraform workspace, which a task would not use: give the task a \
         `workspace`, or name `.terraform` in `.windlassignore`", .0.display()
    )]
    Workspace(PathBuf),
}

impl SourceError {
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}

fn undecided(folder: &Path, paths: &[PathBuf]) -> String {
    let mut text = String::from("a task would read these, but git ignores them:\n");
    for path in paths.iter().take(MOST_NAMES) {
        text += &format!("  {}\n", path.display());
    }
    if paths.len() > MOST_NAMES {
        text += &format!("  and {} more\n", paths.len() - MOST_NAMES);
    }
    let example = paths.first().map(|path| path.display().to_string()).unwrap_or_default();
    text += &format!(
        "Decide on each in `{}`: the line `!/{example}` uploads it, and `/{example}` leaves it out.",
        folder.join(super::rules::IGNORE_FILE).display()
    );
    if paths.iter().any(|path| path.extension().is_some_and(|it| it == "tfstate")) {
        text += "\nBefore you leave a state file out, bring it in with `windlass state push`, or \
                 Terraform creates everything again.";
    }
    text
}
