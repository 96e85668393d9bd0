//! How `dev` and `run` let the user's other terminals find them.
//!
//! Each writes a file to the user's state directory and keeps it locked. A file with no lock was
//! left by a process that was killed, and its port may be anyone's by now.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use windlass_proto::connect::endpoint;

use super::folders;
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
        self.announce_in(&folders::state().ok_or_else(missing)?)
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

/// The user's embedded schedulers that are alive.
pub fn running() -> Result<Vec<Local>> {
    folders::state().map_or(Ok(Vec::new()), |state| running_in(&state))
}

/// The one that all of `addresses` name, if there is one. Its token goes nowhere else.
pub fn at(running: Vec<Local>, addresses: &[String]) -> Result<Option<Local>> {
    let uri = |address: &String| Ok(endpoint(address)?.uri().clone());
    let named = addresses.iter().map(uri).collect::<Result<Vec<_>>>()?;
    let is_named =
        |local: &Local| uri(&local.address).is_ok_and(|own| named.iter().all(|it| *it == own));
    Ok(running.into_iter().find(is_named))
}

/// The one that a user who names none means. None is guessed.
pub fn nearest(mut running: Vec<Local>, here: &Path) -> Result<Local> {
    let rank = |local: &Local| (local.directory == here, local.stays_up);
    let best = running.iter().map(rank).max();
    running.retain(|local| Some(rank(local)) == best);
    if running.len() > 1 {
        let line = |it: &Local| format!("\n  {} (in {})", it.address, it.directory.display());
        let choices: String = running.iter().map(line).collect();
        return Err(Error::usage(format!(
            "several local schedulers are running; name one with --server:{choices}"
        )));
    }
    running.pop().ok_or(Error::NoScheduler)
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

    fn two() -> Vec<Local> {
        let dev = |port: u16, directory: &str| Local {
            address: format!("http://127.0.0.1:{port}"),
            token_file: PathBuf::new(),
            directory: directory.into(),
            stays_up: true,
        };
        vec![dev(1, "/a"), dev(2, "/b")]
    }

    #[test]
    fn a_local_token_goes_only_to_its_own_address() {
        let found = |named: &[&str]| {
            let named: Vec<String> = named.iter().map(|&address| address.into()).collect();
            at(two(), &named).unwrap().map(|local| local.address)
        };
        assert_eq!(found(&["127.0.0.1:2"]).unwrap(), "http://127.0.0.1:2");
        assert_eq!(found(&["127.0.0.1:3"]), None);
        assert_eq!(found(&["127.0.0.1:2", "127.0.0.1:3"]), None);
    }

    #[test]
    fn of_several_the_one_started_here_is_taken_and_none_is_guessed() {
        assert_eq!(nearest(two(), Path::new("/b")).unwrap().address, "http://127.0.0.1:2");
        assert!(matches!(nearest(two(), Path::new("/c")), Err(Error::Usage(_))));
    }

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
