//! Private folders that last no longer than their use, and never beyond one life of the runner,
//! unless they are pinned.

mod batch;
mod place;
mod removal;

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use self::{
    batch::{Batch, Batches},
    place::Place,
    removal::{Removal, Removals},
};

/// The folder that holds workspaces and caches.
#[derive(Clone)]
pub struct Scratch {
    batches: Arc<Batches>,
    removals: Arc<Removals>,
}

/// A folder that is removed, in the background, when this is dropped.
pub struct Folder {
    place: Place,
    /// `None` for one of an earlier life.
    batch: Option<Arc<Batch>>,
    may_be_pinned: AtomicBool,
    removals: Arc<Removals>,
}

impl Scratch {
    pub fn new(root: PathBuf) -> Self {
        Self { batches: Arc::new(Batches::new(root)), removals: Arc::default() }
    }

    pub fn folder(&self) -> io::Result<Folder> {
        let (batch, path) = self.batches.next_path()?;
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        Ok(Folder {
            place: Place::InBatch(path),
            batch: Some(batch),
            may_be_pinned: false.into(),
            removals: self.removals.clone(),
        })
    }

    /// Does file work that nobody waits for, but [`Self::clear`].
    pub fn in_background(&self, work: impl FnOnce() + Send + 'static) {
        self.removals.in_background(work);
    }

    /// The folders that are pinned, which at a start are those of an earlier life. Blocks.
    pub fn pinned(&self) -> impl Iterator<Item = Folder> {
        self.batches.places().filter(Place::is_pinned).map(|place| Folder {
            place,
            batch: None,
            may_be_pinned: true.into(),
            removals: self.removals.clone(),
        })
    }

    /// Removes every folder that is not pinned. None may be in use.
    pub async fn clear(&self) {
        self.removals.finish().await;
        // The root stays: with a task user, it could not be made again.
        let batches = self.batches.clone();
        let remove_all = move || {
            batches.places().filter(|it| !it.is_pinned()).for_each(|it| removal::remove(it.path()));
            batches.remove_empty();
        };
        let _ = tokio::task::spawn_blocking(remove_all).await;
    }
}

impl Folder {
    pub fn path(&self) -> &Path {
        self.place.path()
    }

    /// Keeps the folder from removal, in later lives too. No task can read or write the `note`.
    pub fn pin(&self, note: &[u8]) -> io::Result<()> {
        self.may_be_pinned.store(true, Ordering::Relaxed);
        fs::write(self.place.pin(), note).inspect_err(|_| self.unpin())
    }

    pub fn note(&self) -> io::Result<Vec<u8>> {
        fs::read(self.place.pin())
    }

    pub fn unpin(&self) {
        // A folder that stays pinned is looked at again at the next start.
        let _ = fs::remove_file(self.place.pin());
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !(*self.may_be_pinned.get_mut() && self.place.is_pinned()) {
            self.removals.add(Removal { path: self.path().to_owned(), batch: self.batch.take() });
        }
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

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

        let next_life = Scratch::new(root.path().into());
        next_life.clear().await;
        let mut notes: Vec<_> = next_life.pinned().map(|it| it.note().unwrap()).collect();
        notes.sort();
        assert_eq!(notes, [b"new", b"old"]);
        next_life.pinned().for_each(|it| it.unpin());
        next_life.clear().await;
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
    }

    #[tokio::test]
    async fn no_path_is_given_twice_and_only_what_is_in_use_stays() {
        let root = tempfile::tempdir().unwrap();
        let scratch = Scratch::new(root.path().into());
        let kept = scratch.folder().unwrap();
        let count = 3 * batch::FOLDERS;
        let paths: BTreeSet<_> =
            (0..count).map(|_| scratch.folder().unwrap().path().to_owned()).collect();
        assert_eq!(paths.len(), count);
        scratch.removals.finish().await;

        let left: Vec<_> = scratch.batches.places().map(|it| it.path().to_owned()).collect();
        assert_eq!(left, [kept.path()]);
        // Its batch, and the one that takes new folders.
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 2);
    }

    #[tokio::test]
    async fn what_a_crash_has_left_goes_at_the_next_start_and_no_link_is_followed() {
        let [root, outside] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let left = Scratch::new(root.path().into()).folder().unwrap();
        fs::write(left.path().join("file"), "").unwrap();
        std::mem::forget(left);
        fs::create_dir(outside.path().join("precious")).unwrap();
        std::os::unix::fs::symlink(outside.path(), root.path().join("w0")).unwrap();

        Scratch::new(root.path().into()).clear().await;
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
        assert!(outside.path().join("precious").exists());
    }
}
