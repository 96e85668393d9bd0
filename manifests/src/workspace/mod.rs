//! What a workspace is made of, whether it comes from a user's folder or from a commit.

pub mod lfs;
pub mod links;
mod secrets;

use std::{collections::BTreeMap, path::PathBuf};

pub use secrets::{is_beside_a_manifest, leave_out_secrets, mark_if_secret};

/// What an archive holds under one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A folder, which stands for itself alone.
    Folder,
    /// The content of this file, which is relative to the root that is packed.
    File(PathBuf),
    /// A symbolic link with this target.
    Link(PathBuf),
    /// Under the empty path, marks an archive that may hold secrets. It is no file.
    PrivateMark,
}

/// The entries of an archive, by their paths in it.
pub type Contents = BTreeMap<PathBuf, Entry>;
