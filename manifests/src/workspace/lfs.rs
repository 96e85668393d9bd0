//! Git LFS pointers, which must not be packed in place of the content that they stand for.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// No pointer is as long as this.
const POINTER_BYTES: u64 = 1024;

/// The size of the content, if the file is a pointer. Blocks.
pub fn content_size(file: &Path) -> Option<u64> {
    fs::metadata(file).ok().filter(|it| it.is_file() && it.len() < POINTER_BYTES)?;
    let text = fs::read_to_string(file).ok()?;
    let fields = text.strip_prefix("version https://git-lfs.github.com/spec/")?;
    fields.lines().find_map(|line| line.strip_prefix("size ")?.parse().ok())
}

/// The paths that LFS handles, from the output of `git check-attr -z filter`.
pub fn filtered(attributes: &[u8]) -> BTreeSet<PathBuf> {
    let fields: Vec<_> = attributes.split(|byte| *byte == 0).collect();
    let (rows, _) = fields.as_chunks();
    (rows.iter().filter(|[_, _, value]| *value == b"lfs"))
        .map(|[path, ..]| OsStr::from_bytes(path).into())
        .collect()
}
