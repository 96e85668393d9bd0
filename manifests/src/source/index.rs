//! What git tracks in a working copy.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsStr,
    ops::Bound,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use parking_lot::Mutex;

use super::SourceError;

#[derive(Clone, Copy, PartialEq)]
pub enum Tracked {
    File,
    /// A file that a sparse checkout may have left out.
    Skipped,
    /// A submodule that `git clone --recurse-submodules` fills.
    Submodule,
}

/// The tracked paths of one repository, each of them absolute.
#[derive(Default)]
pub struct Index(BTreeMap<PathBuf, Tracked>);

/// Reads each repository's index once.
#[derive(Default)]
pub struct Indexes(Mutex<HashMap<PathBuf, Result<Arc<Index>, String>>>);

impl Indexes {
    pub fn of(&self, repository: &Path) -> Result<Arc<Index>, SourceError> {
        let mut known = self.0.lock();
        let index =
            known.entry(repository.to_owned()).or_insert_with(|| read(repository).map(Arc::new));
        index.clone().map_err(|cause| SourceError::Git { repository: repository.to_owned(), cause })
    }
}

impl Index {
    pub fn get(&self, path: &Path) -> Option<Tracked> {
        self.0.get(path).copied()
    }

    /// What is tracked at or under `path`.
    pub fn under(&self, path: &Path) -> impl Iterator<Item = (&PathBuf, &Tracked)> {
        let from = self.0.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        from.take_while(move |(it, _)| it.starts_with(path))
    }
}

/// The nearest folder at or above `path` that is a repository's working copy.
pub fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

fn read(repository: &Path) -> Result<Index, String> {
    let git_dir = repository.join(".git");
    if git_dir.is_dir() && !git_dir.join("index").exists() {
        return Ok(Index::default());
    }
    let submodules = submodules(repository)?;
    let listing = git(repository, &["ls-files", "-t", "--stage", "-z"])?;
    let entry = |line: &[u8]| {
        let (fields, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')? + 1);
        let path = repository.join(OsStr::from_bytes(path));
        let kind = match fields.split_at_checked(2)? {
            (_, mode) if mode.starts_with(b"160000") && submodules.contains(&path) => {
                Tracked::Submodule
            }
            (b"S ", _) => Tracked::Skipped,
            _ => Tracked::File,
        };
        Some((path, kind))
    };
    Ok(Index(listing.split(|byte| *byte == 0).filter_map(entry).collect()))
}

/// The paths in `.gitmodules`, but for those with `update = none`.
fn submodules(repository: &Path) -> Result<Vec<PathBuf>, String> {
    if !repository.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    let settings = git(repository, &["config", "--file=.gitmodules", "-z", "--list"])?;
    let settings = String::from_utf8_lossy(&settings);
    let settings: BTreeMap<_, _> =
        settings.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
    let paths = settings.iter().filter_map(|(key, path)| {
        let update = format!("{}.update", key.strip_suffix(".path")?);
        (settings.get(update.as_str()) != Some(&"none")).then(|| repository.join(path))
    });
    Ok(paths.collect())
}

fn git(repository: &Path, words: &[&str]) -> Result<Vec<u8>, String> {
    let mut git = Command::new("git");
    // A git hook that runs `windlass` has these set, for its own repository.
    for name in ["GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
        git.env_remove(name);
    }
    // A monitor is the one program that reading an index could start.
    git.args(["--git-dir=.git", "--work-tree=.", "-c", "core.fsmonitor="]).args(words);
    match git.current_dir(repository).output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        Err(error) => Err(format!("cannot run `git`: {error}")),
    }
}
