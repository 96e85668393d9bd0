//! Where a folder lies, and so where its pin does.

use std::path::{Path, PathBuf};

const PIN: &str = "pin";

pub(super) enum Place {
    /// Its pin lies beside it, where no task can reach.
    InBatch(PathBuf),
    /// Directly in the root, as 0.1.0 left it. It holds its pin itself.
    Loose(PathBuf),
}

impl Place {
    /// `None` for a pin.
    pub fn in_batch(entry: PathBuf) -> Option<Self> {
        entry.extension().is_none_or(|it| it != PIN).then_some(Self::InBatch(entry))
    }

    pub fn path(&self) -> &Path {
        let (Self::InBatch(path) | Self::Loose(path)) = self;
        path
    }

    pub fn pin(&self) -> PathBuf {
        match self {
            Self::InBatch(path) => path.with_extension(PIN),
            Self::Loose(path) => path.join("state-ticket"),
        }
    }

    pub fn is_pinned(&self) -> bool {
        !self.path().is_symlink() && self.pin().exists()
    }
}
