//! The runner's cache of providers.
//!
//! Terraform's own cache is safe neither for two `init`s at once, nor when `init` unpacks a provider
//! over one that is running, which it does whenever a lock file lacks this platform's checksum. So
//! each lock file has a cache of its own, one `init` uses it at a time, and the lock file as the
//! first `init` completed it stands in for it afterwards. Tasks write to a cache and run what it
//! holds, so no two namespaces share one.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs::{self, DirEntry},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::sync::{Mutex, OwnedMutexGuard};

use super::fingerprint;
use crate::{
    data_dir,
    process::{Reach, Variables},
};

pub const LOCK_FILE: &str = ".terraform.lock.hcl";
const CACHE_DIR: &str = "TF_PLUGIN_CACHE_DIR";
const MAY_BREAK: &str = "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE";
/// HOST/NAMESPACE/TYPE/VERSION/PLATFORM.
const PACKAGE_DEPTH: usize = 5;

pub struct ProviderCache {
    root: PathBuf,
    turns: parking_lot::Mutex<HashMap<PathBuf, Arc<Mutex<()>>>>,
}

/// The right to run `init` with one cache.
pub struct CacheLock {
    dir: PathBuf,
    /// The folder of the task's workspace.
    folder: PathBuf,
    /// The module's lock file, if it came with one, and what that said.
    lock_file: Option<(PathBuf, Vec<u8>)>,
    _turn: OwnedMutexGuard<()>,
}

impl ProviderCache {
    pub fn new(data_dir: &Path) -> Self {
        Self { root: data_dir.join("providers"), turns: parking_lot::Mutex::default() }
    }

    /// Waits for the cache of the module in `module`, and clears it of unfinished downloads.
    /// Calls `waiting` if another task has it.
    pub(super) async fn turn(
        &self,
        namespace: &str,
        (folder, module): (&Path, &Path),
        waiting: impl FnOnce(),
    ) -> io::Result<CacheLock> {
        let lock_file = module.join(LOCK_FILE);
        let locked = Reach::of(folder).read_if_there(&lock_file)?;
        let name = locked.as_deref().map_or("unlocked".into(), fingerprint);
        let dir = self.root.join(format!("{namespace}.{name}"));
        let mutex = self.turns.lock().entry(dir.clone()).or_default().clone();
        let guard = match mutex.clone().try_lock_owned() {
            Ok(guard) => guard,
            Err(_) => {
                waiting();
                mutex.lock_owned().await
            }
        };
        let turn = CacheLock {
            _turn: guard,
            dir,
            folder: folder.to_owned(),
            lock_file: locked.map(|text| (lock_file, text)),
        };
        fs::create_dir_all(turn.plugins())?;
        let whole = turn.kept("whole")?.unwrap_or_default();
        let whole: BTreeSet<PathBuf> = serde_json::from_slice(&whole).unwrap_or_default();
        for package in turn.packages().difference(&whole) {
            fs::remove_dir_all(turn.plugins().join(package))?;
        }
        if let Some((path, _)) = &turn.lock_file
            && let Some(completed) = turn.kept(LOCK_FILE)?
        {
            Reach::of(folder).write(path, completed)?;
        }
        Ok(turn)
    }
}

impl CacheLock {
    fn kept(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        Reach::of(&self.dir).read_if_there(&self.dir.join(name))
    }

    /// All of the cache that the task needs to see.
    pub(super) fn plugins(&self) -> PathBuf {
        self.dir.join("plugins")
    }

    pub(super) fn announce(&self, variables: &mut Variables) {
        variables.insert(CACHE_DIR.into(), self.plugins().into());
        if self.lock_file.is_none() {
            variables.insert(MAY_BREAK.into(), "true".into());
        }
    }

    /// Notes that `init` has succeeded, so that all in the cache is whole. Later commands do
    /// without the cache: a provider that only the state needs goes into the workspace.
    pub(super) fn finish(self, variables: &mut Variables) -> io::Result<()> {
        variables.retain(|name, _| name != CACHE_DIR && name != MAY_BREAK);
        let keep = |name: &str, content: Vec<u8>| {
            let path = self.dir.join(name);
            match self.kept(name)? {
                Some(kept) if kept == content => Ok(()),
                _ => data_dir::replace(&path, |mut file| file.write_all(&content)),
            }
        };
        keep("whole", serde_json::to_vec(&self.packages())?)?;
        let Some((path, given)) = &self.lock_file else {
            return Ok(());
        };
        let reach = Reach::of(&self.folder);
        let Some(completed) = reach.read_if_there(path)? else {
            return Ok(());
        };
        let (given, mut pins) = (pinned(given), pinned(&completed));
        if given.keys().eq(pins.keys()) {
            return keep(LOCK_FILE, completed);
        }
        // `init` drops the providers that its module does not use, which the state, or another
        // module, may need.
        for (provider, block) in given {
            pins.entry(provider).or_insert(block);
        }
        reach.write(path, String::from_iter(pins.into_values()))
    }

    fn packages(&self) -> BTreeSet<PathBuf> {
        let root = self.plugins();
        let mut level = BTreeSet::from([PathBuf::new()]);
        for depth in 1..=PACKAGE_DEPTH {
            let below = level.iter().flat_map(|path| {
                let entries = fs::read_dir(root.join(path)).into_iter().flatten();
                // A package that `init` took from a mirror on the machine is a link.
                let is_kept = move |it: &DirEntry| {
                    it.file_type()
                        .is_ok_and(|it| it.is_dir() || it.is_symlink() && depth == PACKAGE_DEPTH)
                };
                entries.flatten().filter(is_kept).map(|entry| path.join(entry.file_name()))
            });
            level = below.collect();
        }
        level
    }
}

/// The blocks of a lock file, by the lines that open them.
fn pinned(lock_file: &[u8]) -> BTreeMap<String, String> {
    let text = format!("\n{}", String::from_utf8_lossy(lock_file));
    let blocks = text.split("\nprovider ").skip(1);
    let opening = |block: &str| block.lines().next().unwrap_or_default().to_owned();
    blocks.map(|block| (opening(block), format!("provider {block}\n"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_provider_that_only_the_state_needs_stays_pinned() {
        let dir = tempfile::tempdir().unwrap();
        let block = |name| format!("provider \"{name}\" {{\n  version = \"1\"\n}}\n");
        let path = dir.path().join(LOCK_FILE);
        fs::write(&path, block("a") + &block("b")).unwrap();
        let cache = ProviderCache::new(dir.path());
        let turn = cache.turn("a", (dir.path(), dir.path()), || panic!("free")).await.unwrap();
        fs::write(&path, block("a")).unwrap();
        turn.finish(&mut Variables::default()).unwrap();
        assert!(fs::read_to_string(path).unwrap().contains(&block("b")));
    }

    #[tokio::test]
    async fn namespaces_share_no_cache() {
        let dir = tempfile::tempdir().unwrap();
        let cache = ProviderCache::new(dir.path());
        let turn = |namespace| cache.turn(namespace, (dir.path(), dir.path()), || panic!("free"));
        let (a, b) = (turn("a").await.unwrap(), turn("b").await.unwrap());
        assert_ne!(a.plugins(), b.plugins());
    }

    #[tokio::test]
    async fn a_task_is_told_that_it_waits() {
        let dir = tempfile::tempdir().unwrap();
        let cache = ProviderCache::new(dir.path());
        let mut first =
            Some(cache.turn("a", (dir.path(), dir.path()), || panic!("free")).await.unwrap());
        let second = cache.turn("a", (dir.path(), dir.path()), || drop(first.take()));
        let time_limit = std::time::Duration::from_secs(30);
        tokio::time::timeout(time_limit, second).await.unwrap().unwrap();
        assert!(first.is_none());
    }
}
