//! Folders in memory, for work with values that must reach no disk.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use nix::sys::{
    statfs::{TMPFS_MAGIC, statfs},
    statvfs::FsFlags,
};

use crate::{
    ids::RunnerId,
    process,
    scratch::{Folder, Scratch},
};

/// In the data directory, for a tmpfs to be mounted at.
pub const MOUNT_POINT: &str = "memory";

static SHARED: LazyLock<PathBuf> =
    LazyLock::new(|| fs::canonicalize("/dev/shm").unwrap_or_else(|_| "/dev/shm".into()));

#[derive(Debug, thiserror::Error)]
#[error(
    "this runner has no folder in memory, which keeps secret values off its disk; mount a tmpfs that allows programs at `{MOUNT_POINT}` in its data directory"
)]
pub struct NoMemory;

pub struct Memory {
    scratch: Scratch,
    /// Set if it lies in the [`shared_folder`].
    shared: Option<PathBuf>,
}

impl Memory {
    pub fn new(data_dir: &Path, runner: &RunnerId) -> Self {
        let own = data_dir.join(MOUNT_POINT);
        // The paths of sockets in it have to be short.
        let shared = (!is_memory(&own) && !is_memory(data_dir))
            .then(|| shared_path().join(format!("{:.12}", runner.as_str())));
        Self { scratch: Scratch::new(shared.clone().unwrap_or(own)), shared }
    }

    pub fn scratch(&self) -> Result<&Scratch, NoMemory> {
        let is_usable =
            self.shared.is_none() || shared_folder().is_some_and(|it| process::is_private(&it));
        is_usable.then_some(&self.scratch).ok_or(NoMemory)
    }

    /// Blocks.
    pub fn pinned(&self) -> impl Iterator<Item = Folder> {
        self.scratch().into_iter().flat_map(Scratch::pinned)
    }

    pub async fn clear(&self) {
        if let Ok(scratch) = self.scratch() {
            scratch.clear().await;
            // It stays while it holds a pinned folder.
            let _ = self.shared.as_ref().map(fs::remove_dir);
        }
    }
}

/// The folder in the machine's shared memory of all runners whose tasks have this user, if there can be one.
pub fn shared_folder() -> Option<PathBuf> {
    let path = shared_path();
    let found = path.symlink_metadata().or_else(|_| {
        // A logout may have removed it. Another runner may be first to make it.
        let _ = DirBuilder::new().mode(0o700).create(&path);
        path.symlink_metadata()
    });
    let is_own = |it: fs::Metadata| it.is_dir() && it.uid() == process::task_uid().as_raw();
    (found.is_ok_and(is_own) && is_memory(&path)).then_some(path)
}

fn shared_path() -> PathBuf {
    SHARED.join(format!("windlass-{}", process::task_uid()))
}

fn is_memory(path: &Path) -> bool {
    statfs(path).is_ok_and(|it| {
        it.filesystem_type() == TMPFS_MAGIC && !it.flags().contains(FsFlags::ST_NOEXEC)
    })
}
