//! Archives that have been downloaded, so that each is fetched once however many attempts use it.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::{
    archive::{self, ArchiveError},
    link::Link,
    scratch::{Folder, Scratch},
};

const MAX_ARCHIVES: usize = 256;
const MAX_BYTES: u64 = 1 << 30;

/// A verified archive on disk. It stays there while anyone holds it, evicted or not.
pub struct Cached {
    pub size: u64,
    /// It may hold secrets in clear, and so lasts only as long as its use.
    pub is_private: bool,
    folder: Folder,
}

impl Cached {
    /// Where in its folder an archive lies.
    pub(super) fn path_in(folder: &Folder) -> PathBuf {
        folder.path().join("archive.tar")
    }

    pub(super) fn new(folder: Folder) -> io::Result<Self> {
        let file = File::open(Self::path_in(&folder))?;
        let mut start = [0; archive::PRIVATE_MARK.len()];
        let is_private =
            file.read_exact_at(&mut start, 0).is_ok() && start == archive::PRIVATE_MARK.as_bytes();
        Ok(Self { size: file.metadata()?.len(), is_private, folder })
    }

    fn is_whole(&self) -> bool {
        fs::metadata(Self::path_in(&self.folder)).is_ok_and(|file| file.len() == self.size)
    }

    /// Unpacks it over what `root` holds. Blocks.
    pub fn unpack(&self, root: &Path) -> Result<(), ArchiveError> {
        let file = File::open(Self::path_in(&self.folder)).map_err(ArchiveError::Stream)?;
        archive::unpack(file, root)
    }
}

type Slot = Arc<OnceCell<Arc<Cached>>>;

/// By digest, the most recently used first.
#[derive(Default)]
pub struct ArchiveCache(Mutex<VecDeque<(String, Slot)>>);

impl ArchiveCache {
    pub async fn get(
        &self,
        digest: &str,
        link: &Link,
        scratch: &Scratch,
    ) -> Result<Arc<Cached>, ArchiveError> {
        let download = || async {
            let folder = scratch.folder().map_err(ArchiveError::Stream)?;
            let path = Cached::path_in(&folder);
            link.transfer(|blobs| archive::download(blobs, digest, &path)).await?;
            Ok(Arc::new(Cached::new(folder).map_err(ArchiveError::Stream)?))
        };
        let cached = self.slot(digest).get_or_try_init(download).await.cloned()?;
        if cached.is_private {
            self.0.lock().retain(|(name, _)| name != digest);
        }
        Ok(cached)
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }

    fn slot(&self, digest: &str) -> Slot {
        let mut slots = self.0.lock();
        let known =
            slots.iter().position(|(name, _)| name == digest).and_then(|at| slots.remove(at));
        // A cleaner of old files may have been there.
        let known = known.filter(|(_, slot)| slot.get().is_none_or(|cached| cached.is_whole()));
        let (name, slot) = known.unwrap_or_else(|| (digest.to_owned(), Slot::default()));
        slots.push_front((name, slot.clone()));
        slots.truncate(MAX_ARCHIVES);
        let mut total = 0;
        slots.retain(|(_, slot)| {
            total += slot.get().map_or(0, |cached| cached.size);
            total <= MAX_BYTES
        });
        slot
    }
}
