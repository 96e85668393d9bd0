//! The runner's data directory: its lock, its identity and its journal.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use nix::sys::statvfs::statvfs;
use serde::{Deserialize, Serialize};

use crate::{
    RunnerError,
    archive::hex,
    ids::RunnerId,
    journal::{self, Journal},
    process::as_runner,
};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Identity {
    version: u32,
    #[serde(default)]
    id: String,
}

/// A data directory, locked for as long as this lives.
pub struct DataDir {
    /// Absolute, since tasks are told paths under it.
    pub path: PathBuf,
    pub runner: RunnerId,
    _lock: File,
}

impl DataDir {
    /// Locks `path`, sets it up if it is new, and reads its journal. Blocks.
    pub fn open(path: &Path) -> Result<(Self, Journal), RunnerError> {
        as_runner(|| Self::open_as_runner(path))
    }

    fn open_as_runner(path: &Path) -> Result<(Self, Journal), RunnerError> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
        let path = made.and_then(|()| path.canonicalize()).map_err(RunnerError::at(path))?;
        let lock = lock(&path)?;

        let identity = path.join("identity");
        if !identity.try_exists().map_err(RunnerError::at(&identity))? {
            // The identity comes last, so that its presence vouches for the journal's.
            Journal::create(&path)?;
            write_identity(&identity).map_err(RunnerError::at(&identity))?;
        }
        let runner = read_identity(&identity)?;
        let journal = Journal::open(&path)?;
        Ok((Self { path, runner, _lock: lock }, journal))
    }
}

fn lock(dir: &Path) -> Result<File, RunnerError> {
    let path = dir.join("lock");
    let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
    let file = file.map_err(RunnerError::at(&path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(RunnerError::Locked(dir.to_owned())),
        Err(TryLockError::Error(cause)) => Err(RunnerError::File { path, cause }),
    }
}

fn write_identity(path: &Path) -> io::Result<()> {
    let identity = Identity { version: VERSION, id: hex(&journal::random::<16>()?) };
    replace(path, |mut file| file.write_all(&serde_json::to_vec(&identity)?))
}

fn read_identity(path: &Path) -> Result<RunnerId, RunnerError> {
    let bytes = fs::read(path).map_err(RunnerError::at(path))?;
    match serde_json::from_slice(&bytes) {
        Ok(Identity { version, .. }) if version > VERSION => {
            Err(RunnerError::Newer { path: path.to_owned(), version })
        }
        Ok(Identity { id, .. }) if !id.is_empty() => Ok(id.as_str().into()),
        _ => Err(RunnerError::damaged(path, "it holds no runner's identity")),
    }
}

/// Puts a new private file at `path`, durably, and either whole or not at all.
pub fn replace<T>(path: &Path, fill: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
    let draft = path.with_added_extension("new");
    let mut options = OpenOptions::new();
    let file =
        options.read(true).write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    let filled = fill(&file).and_then(|value| {
        file.sync_data()?;
        fs::rename(&draft, path)?;
        sync_parent(path)?;
        Ok(value)
    });
    if filled.is_err() {
        // On a full disk the draft holds the last free space.
        let _ = fs::remove_file(&draft);
    }
    filled
}

/// Makes the name `path` durable.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

/// The bytes that can still be written to the file system of `path`.
#[allow(clippy::useless_conversion, reason = "the types differ between systems")]
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let stats = statvfs(path)?;
    Ok(u64::from(stats.blocks_available()).saturating_mul(u64::from(stats.fragment_size())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_keeps_its_identity_and_serves_one_runner() {
        let dir = tempfile::tempdir().unwrap();
        let (first, _journal) = DataDir::open(dir.path()).unwrap();
        assert!(matches!(DataDir::open(dir.path()), Err(RunnerError::Locked(_))));
        assert_eq!(read_identity(&dir.path().join("identity")).unwrap(), first.runner);
    }

    #[test]
    fn an_identity_of_version_1_is_read_and_a_newer_one_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("identity");
        fs::write(&path, r#"{"version":1,"id":"0a1b"}"#).unwrap();
        assert_eq!(read_identity(&path).unwrap().as_str(), "0a1b");
        fs::write(&path, r#"{"version":2}"#).unwrap();
        assert!(matches!(read_identity(&path), Err(RunnerError::Newer { version: 2, .. })));
    }

    #[test]
    fn an_identity_without_its_journal_or_key_is_refused() {
        for name in ["journal", "journal.key"] {
            let dir = tempfile::tempdir().unwrap();
            Journal::create(dir.path()).unwrap();
            write_identity(&dir.path().join("identity")).unwrap();
            fs::remove_file(dir.path().join(name)).unwrap();
            assert!(matches!(DataDir::open(dir.path()), Err(RunnerError::Missing(_))), "{name}");
        }
    }
}
