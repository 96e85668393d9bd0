//! Why a runner cannot start or go on.

use std::{io, path::PathBuf};

use windlass_proto::connect::ConnectError;

const START_AFRESH: &str = "Without it a task could run twice. Restore it, or move the whole data \
    directory away to start as a new runner; this one's attempts then show as Lost";

/// Why a runner cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum RunnerError {
    /// The list of schedulers is empty.
    #[error("no scheduler's address was given")]
    NoScheduler,
    /// An address or the token cannot be used.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The scheduler does not accept the token.
    #[error("the scheduler at {address} refused the token: {reason}")]
    Refused {
        /// The scheduler.
        address: String,
        /// What it said.
        reason: String,
    },
    /// Another runner has a copy of the data directory, and the scheduler has admitted that one.
    #[error(
        "the scheduler at {address} refused this runner: {reason}. One data directory is a copy of \
         the other, as from a machine image. Stop the other runner, or start this one with an \
         empty --data-dir"
    )]
    Duplicate {
        /// The scheduler.
        address: String,
        /// What it said.
        reason: String,
    },
    /// Another runner has the data directory.
    #[error("another runner is using {}; give each its own data directory", .0.display())]
    Locked(PathBuf),
    /// A file of the data directory could not be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A file is gone from a data directory that has been used.
    #[error("{} is missing. {START_AFRESH}", .0.display())]
    Missing(PathBuf),
    /// A file does not hold what was written to it.
    #[error("{} is damaged: {detail}. {START_AFRESH}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        detail: String,
    },
    /// A file was written by a newer runner.
    #[error("{} has format version {version}, which is newer than this runner; upgrade it", path.display())]
    Newer {
        /// The file.
        path: PathBuf,
        /// Its version.
        version: u32,
    },
    /// A part of the runner ended unexpectedly.
    #[error("the runner stopped on an internal error: {0}")]
    Internal(tokio::task::JoinError),
}

impl RunnerError {
    pub(crate) fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }

    /// As `at`, for a file that has to exist.
    pub(crate) fn required(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| match cause.kind() {
            io::ErrorKind::NotFound => Self::Missing(path.into()),
            _ => Self::at(path)(cause),
        }
    }

    pub(crate) fn damaged(path: impl Into<PathBuf>, detail: impl Into<String>) -> Self {
        Self::Damaged { path: path.into(), detail: detail.into() }
    }
}
