//! Private folders that last no longer than their use, and never beyond one life of the runner,
//! unless they are pinned.

use std::{
    fs::{self, DirBuilder, Permissions},
    io, mem,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tokio_util::task::TaskTracker;

/// Begins a folder's name. Those of 0.1.0 have none, and hold their pin themselves.
const PREFIX: &str = "w";

/// The folder that holds workspaces and caches.
#[derive(Clone)]
pub struct Scratch {
    root: PathBuf,
    removals: TaskTracker,
}

/// A folder that is removed, in the background, when this is dropped.
pub struct Folder {
    path: PathBuf,
    removals: TaskTracker,
}

impl Scratch {
    pub fn new(root: PathBuf) -> Self {
        Self { root, removals: TaskTracker::new() }
    }

    pub fn folder(&self) -> io::Result<Folder> {
        let path = self.root.join(format!("{PREFIX}{:016x}", fastrand::u64(..)));
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        Ok(Folder { path, removals: self.removals.clone() })
    }

    /// Does file work that nobody waits for, but [`Self::clear`].
    pub fn in_background(&self, work: impl FnOnce() + Send + 'static) {
        in_background(&self.removals, work);
    }

    /// The folders that are pinned, which at a start are those of an earlier life. Blocks.
    pub fn pinned(&self) -> impl Iterator<Item = Folder> {
        let pinned = self.entries().filter(|path| !path.is_symlink() && is_pinned(path));
        pinned.map(|path| Folder { path, removals: self.removals.clone() })
    }

    fn entries(&self) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        entries.map(|entry| entry.path())
    }

    /// Removes every folder that is not pinned. None may be in use.
    pub async fn clear(&self) {
        self.removals.close();
        self.removals.wait().await;
        // The root stays: with a task user, it could not be made again.
        let scratch = self.clone();
        let remove_all = move || {
            let is_pin =
                |path: &PathBuf| path.extension().is_some() && path.with_extension("").is_dir();
            scratch.entries().filter(|path| !is_pin(path)).for_each(|folder| remove(&folder));
        };
        let _ = tokio::task::spawn_blocking(remove_all).await;
    }
}

impl Folder {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Keeps the folder from removal, in later lives too. No task can read or write the `note`.
    pub fn pin(&self, note: &[u8]) -> io::Result<()> {
        fs::write(pin_of(&self.path), note).inspect_err(|_| self.unpin())
    }

    pub fn note(&self) -> io::Result<Vec<u8>> {
        fs::read(pin_of(&self.path))
    }

    pub fn unpin(&self) {
        // A folder that stays pinned is looked at again at the next start.
        let _ = fs::remove_file(pin_of(&self.path));
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let path = mem::take(&mut self.path);
        in_background(&self.removals, move || remove(&path));
    }
}

fn in_background(tracker: &TaskTracker, work: impl FnOnce() + Send + 'static) {
    match tokio::runtime::Handle::try_current() {
        Ok(runtime) => _ = tracker.spawn_blocking_on(work, &runtime),
        Err(_) => work(),
    }
}

/// Runs file work off the threads that serve the stream.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn pin_of(folder: &Path) -> PathBuf {
    match folder
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
    {
        true => folder.with_added_extension("pin"),
        false => folder.join("state-ticket"),
    }
}

fn is_pinned(folder: &Path) -> bool {
    pin_of(folder).exists()
}

fn remove(path: &Path) {
    if is_pinned(path) && !path.is_symlink() {
        return;
    }
    let removed = fs::remove_dir_all(path).or_else(|_| {
        make_writable(path);
        fs::remove_dir_all(path)
    });
    if let Err(error) = removed
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(path = %path.display(), %error, "cannot remove a scratch folder");
    }
}

/// Tools such as `go mod` leave read-only folders behind.
fn make_writable(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        if fs::symlink_metadata(&folder).is_ok_and(|found| found.is_dir()) {
            let _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
            pending.extend(
                fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_pinned_folder_outlasts_every_removal_until_it_is_unpinned() {
        let root = tempfile::tempdir().unwrap();
        let scratch = Scratch::new(root.path().into());
        scratch.folder().unwrap().pin(b"new").unwrap();
        // A task cannot pin its own folder.
        fs::write(scratch.folder().unwrap().path().join("state-ticket"), "forged").unwrap();
        let released = root.path().join("0123456789abcdef");
        fs::create_dir(&released).unwrap();
        fs::write(released.join("state-ticket"), "old").unwrap();
        scratch.clear().await;

        let mut notes: Vec<_> = scratch.pinned().map(|it| it.note().unwrap()).collect();
        notes.sort();
        assert_eq!(notes, [b"new", b"old"]);
        scratch.pinned().for_each(|it| it.unpin());
        scratch.clear().await;
        assert_eq!(scratch.entries().count(), 0);
    }
}
