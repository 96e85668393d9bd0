//! The runner's cache of providers.
//!
//! Terraform's own cache is safe neither for two `init`s at once, nor when `init` unpacks a provider
//! over one that is running, which it does whenever a lock file lacks this platform's checksum. So
//! each lock file has a cache of its own, one `init` uses it at a time, and the lock file as the
//! first `init` completed it stands in for it afterwards.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::sync::{Mutex, OwnedMutexGuard};

use super::fingerprint;
use crate::{data_dir, process::Variables};

pub const LOCK_FILE: &str = ".terraform.lock.hcl";
/// HOST/NAMESPACE/TYPE/VERSION/PLATFORM.
const PACKAGE_DEPTH: usize = 5;

pub struct ProviderCache {
    root: PathBuf,
    turns: parking_lot::Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

/// The right to run `init` with one cache.
pub struct Turn {
    dir: PathBuf,
    /// The module's lock file, if it came with one, and the providers that it names.
    lock_file: Option<(PathBuf, Vec<String>)>,
    _turn: OwnedMutexGuard<()>,
}

impl ProviderCache {
    pub fn new(data_dir: &Path) -> Self {
        Self {
            root: data_dir.join("providers"),
            turns: parking_lot::Mutex::default(),
        }
    }

    /// Waits for the cache of the module in `module`, and clears it of unfinished downloads.
    pub(super) async fn turn(&self, module: &Path) -> io::Result<Turn> {
        let lock_file = module.join(LOCK_FILE);
        let locked = read_if_there(&lock_file)?;
        let name = locked.as_deref().map_or("unlocked".into(), fingerprint);
        let mutex = self.turns.lock().entry(name.clone()).or_default().clone();
        let turn = Turn {
            _turn: mutex.lock_owned().await,
            dir: self.root.join(name),
            lock_file: locked.map(|text| (lock_file, pinned(&text))),
        };
        fs::create_dir_all(turn.plugins())?;
        let whole = read_if_there(&turn.dir.join("whole"))?.unwrap_or_default();
        let whole: BTreeSet<PathBuf> = serde_json::from_slice(&whole).unwrap_or_default();
        for package in turn.packages().difference(&whole) {
            fs::remove_dir_all(turn.plugins().join(package))?;
        }
        if let Some((path, _)) = &turn.lock_file
            && let Some(completed) = read_if_there(&turn.dir.join(LOCK_FILE))?
        {
            fs::remove_file(path)?;
            fs::write(path, completed)?;
        }
        Ok(turn)
    }
}

impl Turn {
    fn plugins(&self) -> PathBuf {
        self.dir.join("plugins")
    }

    pub(super) fn announce(&self, variables: &mut Variables) {
        variables.insert("TF_PLUGIN_CACHE_DIR".into(), self.plugins().into());
        if self.lock_file.is_none() {
            let name = "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE";
            variables.insert(name.into(), "true".into());
        }
    }

    /// Notes that `init` has succeeded, so that all in the cache is whole.
    pub(super) fn finish(self) -> io::Result<()> {
        let keep = |name: &str, content: Vec<u8>| {
            let path = self.dir.join(name);
            match read_if_there(&path)? {
                Some(kept) if kept == content => Ok(()),
                _ => data_dir::replace(&path, |mut file| file.write_all(&content)),
            }
        };
        keep("whole", serde_json::to_vec(&self.packages())?)?;
        // `init` drops the providers that its module does not use, which another module may need.
        if let Some((path, providers)) = &self.lock_file
            && let Some(completed) = read_if_there(path)?
            && pinned(&completed) == *providers
        {
            keep(LOCK_FILE, completed)?;
        }
        Ok(())
    }

    fn packages(&self) -> BTreeSet<PathBuf> {
        let root = self.plugins();
        let mut level = BTreeSet::from([PathBuf::new()]);
        for _ in 0..PACKAGE_DEPTH {
            let below = level.iter().flat_map(|path| {
                let entries = fs::read_dir(root.join(path)).into_iter().flatten();
                entries.flatten().map(|entry| path.join(entry.file_name()))
            });
            level = below.filter(|path| root.join(path).is_dir()).collect();
        }
        level
    }
}

/// The lines of a lock file that open a provider's block.
fn pinned(lock_file: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(lock_file);
    let openings = text.lines().filter(|line| line.starts_with("provider "));
    openings.map(String::from).collect()
}

pub(super) fn read_if_there(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}
