//! Folders that are made at about the same time share a parent, their batch.
//!
//! ext4 puts a folder near its parent. Without a journal it also passes over each inode there that
//! was freed in the last minutes, so under one parent every workspace would slow down the next.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use rustix::fs::{IFlags, ioctl_getflags, ioctl_setflags};

use super::place::Place;

/// How many a batch takes.
pub(super) const FOLDERS: usize = 256;
/// Begins a batch's name, and that of no loose folder.
const PREFIX: &str = "w";

pub(super) struct Batches {
    root: PathBuf,
    /// The one that takes new folders, and how many it has had.
    latest: Mutex<Option<(Arc<Batch>, usize)>>,
}

/// Removed when this is dropped, unless it holds a pinned folder.
pub(super) struct Batch(PathBuf);

impl Batches {
    pub fn new(root: PathBuf) -> Self {
        Self { root, latest: Mutex::default() }
    }

    /// A path that no task can guess. It is short, as those of sockets below it have to be.
    pub fn next_path(&self) -> io::Result<(Arc<Batch>, PathBuf)> {
        let mut latest = self.latest.lock();
        let (batch, count) = match latest.take() {
            Some((batch, count)) if count < FOLDERS => (batch, count),
            _ => (Arc::new(self.begin()?), 0),
        };
        *latest = Some((batch.clone(), count + 1));
        let path = batch.0.join(random_name(11));
        Ok((batch, path))
    }

    fn begin(&self) -> io::Result<Batch> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.root)?;
        let root = File::open(&self.root)?;
        // As `chattr +T`, which has ext4 spread the batches. Other file systems refuse the hint.
        let _ = ioctl_getflags(&root).and_then(|it| ioctl_setflags(&root, it | IFlags::TOPDIR));
        // It is made with its first folder. If two should have one name, they share it.
        Ok(Batch(self.root.join(format!("{PREFIX}{}", random_name(4)))))
    }

    /// All the folders on disk, of earlier lives too.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        entries(&self.root).flat_map(|path| match is_batch(&path) {
            true => entries(&path).filter_map(Place::in_batch).collect(),
            false => vec![Place::Loose(path)],
        })
    }

    pub fn remove_empty(&self) {
        self.latest.lock().take();
        entries(&self.root).filter(|path| is_batch(path)).for_each(|path| drop(Batch(path)));
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

fn random_name(length: usize) -> String {
    (0..length).map(|_| fastrand::alphanumeric()).collect()
}

fn is_batch(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(PREFIX.as_bytes()) && !path.is_symlink()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
