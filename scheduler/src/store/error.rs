//! How a store fails.

use std::{error::Error, io, path::PathBuf};

/// Why the store could not be opened, read or written.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// There was no room for a write.
    #[error("the disk is full or cannot be written ({0})")]
    Full(String),
    /// What is stored is not what was written.
    #[error("the database is damaged: {0}; restore a backup into a new data directory or database")]
    Damaged(String),
    /// The directory had a database, and has none now.
    #[error(
        "the database {} is missing from a data directory that had one; put it back, restore a \
         backup, or give a new --data-dir to start empty",
        .0.display()
    )]
    Missing(PathBuf),
    /// The database is older than what was acknowledged.
    #[error(
        "the database is damaged: it lacks its last {lost} commits, as when its -wal file was \
         removed or cut short; put that back or restore a backup, or remove {} to go on without \
         them",
        .commit_counter.display()
    )]
    Behind {
        /// How many commits are gone.
        lost: i64,
        /// The file that knows of them.
        commit_counter: PathBuf,
    },
    /// The format is from a later release.
    #[error(
        "the database has format version {found}, which is newer than the {supported} that this \
         build reads; use a newer Windlass"
    )]
    Newer {
        /// The database's version.
        found: i64,
        /// The highest that this build reads.
        supported: i64,
    },
    /// The key is not the database's.
    #[error(
        "secrets.key is not the key that the database was written with; put the right one back"
    )]
    WrongKey,
    /// The database uses several keys, and one of them is missing.
    #[error(
        "the database is being moved from one key to another, and secrets.key lacks one of the \
         two; give it both, one a line, the new one first"
    )]
    LackingKey,
    /// Another scheduler leads.
    #[error("this scheduler is a standby; give clients and runners the address of every scheduler")]
    Standby,
    /// Another scheduler may have taken over.
    #[error("it could not renew its term as the leader")]
    Deposed,
    /// A restore would replace something.
    #[error(
        "the database already holds Windlass's tables; restore into an empty one, before any \
         scheduler starts on it"
    )]
    Occupied,
    /// A file beside the database could not be used.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Any other failure of the database.
    #[error(transparent)]
    Database(Box<dyn Error + Send + Sync>),
}

impl StoreError {
    /// Whether only a person can mend it.
    pub(crate) fn is_lasting(&self) -> bool {
        matches!(self, Self::Damaged(_) | Self::Newer { .. } | Self::WrongKey | Self::LackingKey)
    }
}
