//! The data directory and its lock, and the files of the tokens and the key, there or elsewhere.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use tempfile::NamedTempFile;
use windlass_spec::tree::decode_text;

use crate::{access::new_secret, random, store::Seal};

const LOCK: &str = "scheduler.lock";
pub(crate) const KEY: &str = "secrets.key";
const SCRATCH: &str = "scheduler.tmp";

/// What is wrong with a data directory, or with a file that is given in place of one of its own.
#[derive(Debug, thiserror::Error)]
pub enum DataDirError {
    /// Another process holds the lock.
    #[error(
        "the data directory {} is locked: it is in use by another scheduler. Use that one, as \
         `windlass apply` does, or stop it first: another --data-dir would know nothing of what \
         this one has done",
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
        "{} is missing; put the secrets.key that the database was written with there, or for a \
         new database write one with `openssl rand -base64 32`",
        .0.display()
    )]
    MissingKey(PathBuf),
    /// The key file holds something else.
    #[error(
        "{} does not hold keys (32 bytes in base64, one a line); put the original file back, or \
         for a new database write it with `openssl rand -base64 32`",
        .0.display()
    )]
    BadKey(PathBuf),
    /// A token file holds something else.
    #[error(
        "{} does not hold a token (one word of printable ASCII); write it with `openssl rand \
         -hex 32`, or remove one in the data directory to have a new token made",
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
    #[error("admin.token and runner.token are the same; give each a token of its own")]
    SameTokens,
    /// There is no data directory to stand in for a flag.
    #[error("without --data-dir, {0} must be given")]
    NotGiven(&'static str),
    /// An installation would seem to have lost everything.
    #[error(
        "{} holds a SQLite database, and PostgreSQL is empty; move the data with `windlass backup` \
         and `windlass restore --database-url`, or give another --data-dir to start empty",
        .0.display()
    )]
    NotMoved(PathBuf),
}

/// The bearer tokens that a scheduler accepts.
#[derive(Clone)]
pub(crate) struct Tokens {
    pub admin: String,
    pub runner: String,
}

impl Tokens {
    /// Each from the file that is given for it, or else from the directory, where it is made if it
    /// is missing.
    pub fn find(
        admin: Option<&Path>,
        runner: Option<&Path>,
        dir: Option<&DataDir>,
    ) -> Result<Self, DataDirError> {
        let token = |given: Option<&Path>, flag, name| {
            let path = match given {
                Some(path) => path.to_owned(),
                None => dir.ok_or(DataDirError::NotGiven(flag))?.provide(name, new_secret)?,
            };
            let token = read_given(&path)?.trim().to_owned();
            if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(DataDirError::BadToken(path));
            }
            Ok(token)
        };
        let admin = token(admin, "--admin-token-file", "admin.token")?;
        let runner = token(runner, "--runner-token-file", "runner.token")?;
        if admin == runner {
            return Err(DataDirError::SameTokens);
        }
        Ok(Self { admin, runner })
    }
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

    /// The key, made if it is missing. Only for a database with nothing encrypted in it.
    pub fn key_or_new(&self) -> Result<Seal, DataDirError> {
        key_at(&self.provide(KEY, || Ok(BASE64_STANDARD.encode(random::bytes::<32>()?)))?)
    }

    /// Gives a finished file its name, durably.
    pub fn install(&self, file: NamedTempFile, path: &Path) -> io::Result<()> {
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(&self.path)?.sync_all()
    }

    /// The path of a file, which gets the line that `make` gives if it is missing.
    fn provide(
        &self,
        name: &str,
        make: fn() -> io::Result<String>,
    ) -> Result<PathBuf, DataDirError> {
        let path = self.path.join(name);
        let generate = || {
            let mut file = NamedTempFile::new_in(self.scratch())?;
            writeln!(file, "{}", make()?)?;
            self.install(file, &path)
        };
        if !path.try_exists().map_err(at(&path))? {
            generate().map_err(at(&path))?;
        }
        Ok(path)
    }
}

/// The text of a file that must be there.
pub(crate) fn read_given(path: &Path) -> Result<String, DataDirError> {
    fs::read(path).and_then(decode_text).map_err(at(path))
}

/// The keys in a file that must be there.
pub(crate) fn key_at(path: &Path) -> Result<Seal, DataDirError> {
    if !path.try_exists().map_err(at(path))? {
        return Err(DataDirError::MissingKey(path.to_owned()));
    }
    let text = read_given(path)?;
    let keys = text.split_whitespace().map(|key| BASE64_STANDARD.decode(key).ok());
    let seal = keys.collect::<Option<Vec<_>>>().and_then(|keys| Seal::new(&keys));
    seal.ok_or_else(|| DataDirError::BadKey(path.to_owned()))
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
        assert!(matches!(key_at(&dir.path().join(KEY)), Err(DataDirError::MissingKey(_))));
        dir.key_or_new().unwrap();
        let admin = || Tokens::find(None, None, Some(&dir)).unwrap().admin;
        assert!(admin().starts_with("windlass_"));
        assert_eq!(admin(), admin());
        for name in ["admin.token", "runner.token", KEY] {
            let metadata = fs::metadata(root.path().join(name)).unwrap();
            assert_eq!(metadata.permissions().mode() & 0o777, 0o600, "{name}");
        }
    }

    #[test]
    fn a_token_is_the_same_however_an_editor_saved_it() {
        let root = tempfile::tempdir().unwrap();
        let dir = DataDir::lock(root.path()).unwrap();
        let text = "\u{feff}token\r\n";
        for bytes in [text.into(), Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))] {
            fs::write(root.path().join("admin.token"), bytes).unwrap();
            assert_eq!(Tokens::find(None, None, Some(&dir)).unwrap().admin, "token");
        }
    }

    #[test]
    fn an_empty_token_is_refused() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("admin.token"), "\n").unwrap();
        let tokens = Tokens::find(None, None, Some(&DataDir::lock(root.path()).unwrap()));
        assert!(matches!(tokens, Err(DataDirError::BadToken(_))));
    }
}
