//! How `dev` and `run` let the user's other terminals find them.
//!
//! Each writes a file to the user's state directory and keeps it locked. A file with no lock was
//! left by a process that was killed, and its port may be anyone's by now.

use std::{
    env,
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::error::{Error, Result};

const VERSION: u64 = 1;

/// An embedded scheduler.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Local {
    pub address: String,
    pub token_file: PathBuf,
    /// Where it was started.
    pub directory: PathBuf,
    /// `dev` does, and `run` does not.
    pub stays_up: bool,
}

impl Local {
    /// Makes it findable until the returned file is dropped.
    pub fn announce(&self) -> io::Result<NamedTempFile> {
        let missing = || io::Error::other("neither XDG_STATE_HOME nor HOME is set");
        self.announce_in(&state_directory().ok_or_else(missing)?)
    }

    fn announce_in(&self, state: &Path) -> io::Result<NamedTempFile> {
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(0o700).create(state)?;
        let content = json!({"version": VERSION, "scheduler": serde_json::to_value(self)?});
        let mut file =
            tempfile::Builder::new().prefix("local-").suffix(".json").tempfile_in(state)?;
        file.as_file().lock()?;
        file.write_all(content.to_string().as_bytes())?;
        Ok(file)
    }
}

fn state_directory() -> Option<PathBuf> {
    let absolute = |name| {
        let path = env::var_os(name).map(PathBuf::from);
        path.filter(|path| path.is_absolute())
    };
    let state = absolute("XDG_STATE_HOME").or_else(|| Some(absolute("HOME")?.join(".local/state")));
    Some(state?.join("windlass"))
}

/// The user's embedded schedulers that are alive.
pub fn running() -> Result<Vec<Local>> {
    state_directory().map_or(Ok(Vec::new()), |state| running_in(&state))
}

fn running_in(state: &Path) -> Result<Vec<Local>> {
    let entries = match fs::read_dir(state) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.map_err(Error::path("read", state))?,
    };
    let mut found = Vec::new();
    for entry in entries.flatten() {
        let path = entry.path();
        if !entry.file_name().as_encoded_bytes().starts_with(b"local-") {
            continue;
        }
        // One that is gone or incomplete belongs to a process that is just ending or starting.
        let Ok(file) = File::open(&path) else {
            continue;
        };
        let Ok(content) = serde_json::from_reader::<_, Value>(io::BufReader::new(&file)) else {
            continue;
        };
        match file.try_lock_shared() {
            Ok(()) => drop(fs::remove_file(&path)),
            Err(TryLockError::Error(error)) => return Err(Error::path("lock", path)(error)),
            Err(TryLockError::WouldBlock) if content["version"] != VERSION => {
                return Err(Error::usage(format!(
                    "`{}` was written by a newer windlass: use that one, or give a token",
                    path.display()
                )));
            }
            Err(TryLockError::WouldBlock) => {
                let local = Local::deserialize(&content["scheduler"]).map_err(io::Error::from);
                found.push(local.map_err(Error::path("read", path))?);
            }
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_scheduler_is_found_only_while_it_holds_its_private_file() {
        let state = tempfile::tempdir().unwrap();
        let local = Local {
            address: "http://127.0.0.1:1".into(),
            token_file: "/data/admin.token".into(),
            directory: "/".into(),
            stays_up: true,
        };
        let (file, path) = local.announce_in(state.path()).unwrap().keep().unwrap();
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(running_in(state.path()).unwrap(), [local]);

        drop(file);
        assert_eq!(running_in(state.path()).unwrap(), []);
        assert!(!path.exists());
    }
}
