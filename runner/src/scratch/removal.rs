//! Removing folders in the background.

use std::{
    collections::VecDeque,
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    thread,
};

use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use super::batch::Batch;

/// More would only wait for each other's locks in the kernel.
static MAX_THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).max(2));

#[derive(Default)]
pub(super) struct Removals {
    tracker: TaskTracker,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Removal>,
    /// How many take from it. It is not zero while any removal waits.
    threads: usize,
}

pub(super) struct Removal {
    pub path: PathBuf,
    /// It is let go of once the folder has gone.
    pub batch: Option<Arc<Batch>>,
}

impl Removals {
    pub fn add(self: &Arc<Self>, removal: Removal) {
        let mut queue = self.queue.lock();
        queue.waiting.push_back(removal);
        if queue.threads < *MAX_THREADS {
            queue.threads += 1;
            drop(queue);
            let removals = self.clone();
            self.in_background(move || {
                while let Some(Removal { path, batch }) = removals.take() {
                    remove(&path);
                    drop(batch);
                }
            });
        }
    }

    /// A thread that gets `None` has to end.
    fn take(&self) -> Option<Removal> {
        let mut queue = self.queue.lock();
        let next = queue.waiting.pop_front();
        queue.threads -= usize::from(next.is_none());
        next
    }

    pub fn in_background(&self, work: impl FnOnce() + Send + 'static) {
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => _ = self.tracker.spawn_blocking_on(work, &runtime),
            Err(_) => work(),
        }
    }

    /// Waits for all that is in the background.
    pub async fn finish(&self) {
        self.tracker.close();
        self.tracker.wait().await;
    }
}

pub(super) fn remove(path: &Path) {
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
