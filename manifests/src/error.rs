//! Why files give no apply.

use std::{io, path::PathBuf};

use windlass_spec::Problem;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why files give no apply.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input as a whole cannot be used.
    #[error("{0}")]
    Input(String),
    /// A folder has no file that could be a manifest.
    #[error("`{}` holds no *.yaml, *.yml or *.json file", .0.display())]
    NoFiles(PathBuf),
    /// What is wrong in documents, each at its place.
    #[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
    Problems(Vec<Problem>),
    /// In a preview, a template reads this, which only the apply will tell.
    #[error("{0} is not known yet")]
    Unknown(String),
    /// A file or a folder cannot be read.
    #[error("cannot read `{}`: {cause}", path.display())]
    Read {
        /// Which.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::Input(message.into())
    }

    pub(crate) fn read(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Read { path: path.into(), cause }
    }
}
