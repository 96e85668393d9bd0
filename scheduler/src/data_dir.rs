//! The data directory: its lock, its tokens and its key.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use tempfile::NamedTempFile;

use crate::{random, store::Seal};

const LOCK: &str = "scheduler.lock";
const KEY: &str = "secrets.key";
const SCRATCH: &str = "scheduler.tmp";

/// Lets a leaked token be recognised, and keeps one from starting like a flag.
const TOKEN_PREFIX: &str = "windlass_";

/// What is wrong with a data directory.
#[derive(Debug, thiserror::Error)]
pub enum DataDirError {
    /// Another process holds the lock.
    #[error(
        "the data directory {} is locked: it is in use by another scheduler; stop that one, or \
         give another --data-dir",
        .0.display()
    )]
    Locked(PathBuf),
    /// A file could not be read or written.
    #[error("cannot use {}", .path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// There is encrypted data, and no key for it.
    #[error(
        "{} is missing, and the database cannot be read without it; put the key that the \
         database was written with there",
        .0.display()
    )]
    MissingKey(PathBuf),
    /// The key file holds something else.
    #[error("{} does not hold a key; put the original file back", .0.display())]
    BadKey(PathBuf),
    /// A token file holds something else.
    #[error(
        "{} does not hold a token (one word of printable ASCII); remove the file to have a new \
         token made",
        .0.display()
    )]
    BadToken(PathBuf),
    /// A restore would replace a database.
    #[error(
        "{} already holds a database; restore into a directory that holds only secrets.key",
        .0.display()
    )]
    Occupied(PathBuf),
    /// One token would open both sides of the API.
    #[error(
        "admin.token and runner.token in {} are the same; remove one to have a new token made",
        .0.display()
    )]
    SameTokens(PathBuf),
}

/// The bearer tokens that a scheduler accepts.
#[derive(Clone)]
pub(crate) struct Tokens {
    pub admin: String,
    pub runner: String,
}

/// A data directory that this process has to itself, until the value is dropped.
pub(crate) struct DataDir {
    path: PathBuf,
    _lock: File,
}

impl DataDir {
    /// Creates the directory if need be, locks it, and clears what a crash left half written.
    pub fn lock(path: &Path) -> Result<Self, DataDirError> {
        let mut private = DirBuilder::new();
        private.recursive(true).mode(0o700);
        private.create(path).map_err(at(path))?;
        // SQLite would read a relative path that starts with `file:` as a URI.
        let path = path.canonicalize().map_err(at(path))?;

        let lock_path = path.join(LOCK);
        let lock = OpenOptions::new()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&lock_path)
            .map_err(at(&lock_path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(DataDirError::Locked(path)),
            Err(TryLockError::Error(error)) => return Err(at(&lock_path)(error)),
        }

        let scratch = path.join(SCRATCH);
        private.create(&scratch).map_err(at(&scratch))?;
        for entry in fs::read_dir(&scratch).map_err(at(&scratch))? {
            let leftover = entry.map_err(at(&scratch))?.path();
            fs::remove_file(&leftover).map_err(at(&leftover))?;
        }
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A folder on the same file system, for files that are not yet whole.
    pub fn scratch(&self) -> PathBuf {
        self.path.join(SCRATCH)
    }

    /// The key, which must be there.
    pub fn key(&self) -> Result<Seal, DataDirError> {
        let path = self.path.join(KEY);
        match read(&path)? {
            Some(text) => decode_key(&text).ok_or(DataDirError::BadKey(path)),
            None => Err(DataDirError::MissingKey(path)),
        }
    }

    /// The key, made if it is missing. Only for a directory with nothing encrypted in it.
    pub fn key_or_new(&self) -> Result<Seal, DataDirError> {
        let text = self.read_or_generate(KEY, "")?;
        decode_key(&text).ok_or_else(|| DataDirError::BadKey(self.path.join(KEY)))
    }

    /// The tokens, each made if it is missing.
    pub fn tokens(&self) -> Result<Tokens, DataDirError> {
        let token = |name| {
            let token = self.read_or_generate(name, TOKEN_PREFIX)?;
            if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(DataDirError::BadToken(self.path.join(name)));
            }
            Ok(token)
        };
        let (admin, runner) = (token("admin.token")?, token("runner.token")?);
        if admin == runner {
            return Err(DataDirError::SameTokens(self.path.clone()));
        }
        Ok(Tokens { admin, runner })
    }

    /// Gives a finished file its name, durably.
    pub fn install(&self, file: NamedTempFile, path: &Path) -> io::Result<()> {
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(&self.path)?.sync_all()
    }

    fn read_or_generate(&self, name: &str, prefix: &str) -> Result<String, DataDirError> {
        let path = self.path.join(name);
        if let Some(text) = read(&path)? {
            return Ok(text);
        }
        let generate = || {
            let mut text = prefix.to_owned();
            BASE64_URL_SAFE_NO_PAD.encode_string(random::bytes::<32>()?, &mut text);
            let mut file = NamedTempFile::new_in(self.scratch())?;
            writeln!(file, "{text}")?;
            self.install(file, &path)?;
            Ok(text)
        };
        generate().map_err(at(&path))
    }
}

fn read(path: &Path) -> Result<Option<String>, DataDirError> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim().to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(at(path)(error)),
    }
}

fn decode_key(text: &str) -> Option<Seal> {
    Seal::new(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?)
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> DataDirError {
    move |source| DataDirError::Io { path: path.to_owned(), source }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_directory_serves_one_scheduler_at_a_time() {
        let root = tempfile::tempdir().unwrap();
        let first = DataDir::lock(root.path()).unwrap();
        let second = DataDir::lock(root.path());
        assert!(matches!(second, Err(DataDirError::Locked(_))));
        drop(first);
        DataDir::lock(root.path()).unwrap();
    }

    #[test]
    fn tokens_and_key_are_private_and_made_once() {
        let root = tempfile::tempdir().unwrap();
        let dir = DataDir::lock(root.path()).unwrap();
        assert!(matches!(dir.key(), Err(DataDirError::MissingKey(_))));
        dir.key_or_new().unwrap();
        assert!(dir.tokens().unwrap().admin.starts_with("windlass_"));
        assert_eq!(dir.tokens().unwrap().admin, dir.tokens().unwrap().admin);
        for name in ["admin.token", "runner.token", KEY] {
            let metadata = fs::metadata(root.path().join(name)).unwrap();
            assert_eq!(metadata.permissions().mode() & 0o777, 0o600, "{name}");
        }
    }

    #[test]
    fn an_empty_token_is_refused() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("admin.token"), "\n").unwrap();
        let tokens = DataDir::lock(root.path()).unwrap().tokens();
        assert!(matches!(tokens, Err(DataDirError::BadToken(_))));
    }
}
