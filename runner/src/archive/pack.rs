//! Files to an archive.

use std::{
    fs,
    io::{self, BufWriter, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tar::{EntryType, Header};
use windlass_manifests::workspace::{Contents, Entry};

use super::{Archive, ArchiveError, Digesting, MAX_BYTES, inside};
use crate::process::Reach;

const BLOCK: u64 = 512;
/// The name of an empty pax header, and so the first bytes of a private archive.
pub(crate) const PRIVATE_MARK: &str = "windlass-private";

/// `path`, relative to `root`, and all that is under it. Symbolic links are not followed.
pub fn walk(root: &Path, path: &Path) -> Result<Vec<PathBuf>, ArchiveError> {
    let mut found = Vec::new();
    let mut pending = vec![inside(path)?];
    while let Some(path) = pending.pop() {
        let full = root.join(&path);
        if fs::symlink_metadata(&full).map_err(ArchiveError::at(&path))?.is_dir() {
            for entry in fs::read_dir(&full).map_err(ArchiveError::at(&path))? {
                pending.push(path.join(entry.map_err(ArchiveError::at(&path))?.file_name()));
            }
        }
        found.push(path);
    }
    Ok(found)
}

/// Packs `contents` into a temporary file in the folder `spool`. Blocks.
pub fn pack(spool: &Path, root: &Path, contents: &Contents) -> Result<Archive, ArchiveError> {
    let file = tempfile::tempfile_in(spool).map_err(ArchiveError::Stream)?;
    let digest = pack_into(root, contents, &file)?;
    let size = file.metadata().map_err(ArchiveError::Stream)?.len();
    Ok(Archive { digest, size, file })
}

/// The digest that [`pack`] would give. Blocks.
pub(crate) fn digest_of(root: &Path, contents: &Contents) -> Result<String, ArchiveError> {
    pack_into(root, contents, io::sink())
}

impl Archive {
    /// Packs exactly `paths`, which are relative to `root`, as they are on the disk. List a
    /// folder's content too, or use [`walk`].
    pub(crate) fn pack_in(
        spool: &Path,
        root: &Path,
        paths: &[PathBuf],
    ) -> Result<Self, ArchiveError> {
        pack(spool, root, &contents_of(root, paths)?)
    }
}

pub(crate) fn contents_of(root: &Path, paths: &[PathBuf]) -> Result<Contents, ArchiveError> {
    let mut contents = Contents::new();
    for path in paths {
        let path = inside(path)?;
        if path.as_os_str().is_empty() {
            continue;
        }
        let full = root.join(&path);
        let entry = match fs::symlink_metadata(&full).map_err(ArchiveError::at(&path))? {
            found if found.is_dir() => Entry::Folder,
            found if found.is_symlink() => {
                Entry::Link(fs::read_link(full).map_err(ArchiveError::at(&path))?)
            }
            _ => Entry::File(path.clone()),
        };
        contents.insert(path, entry);
    }
    Ok(contents)
}

/// As [`pack`], into any writer. Returns the digest.
pub(super) fn pack_into(
    root: &Path,
    contents: &Contents,
    out: impl Write,
) -> Result<String, ArchiveError> {
    let sizes = measure(root, contents)?;
    let mut digesting = Digesting::new(out);
    let mut builder = tar::Builder::new(BufWriter::with_capacity(1 << 16, &mut digesting));
    for ((path, entry), size) in contents.iter().zip(sizes) {
        append(&mut builder, root, path, entry, size).map_err(ArchiveError::at(path))?;
    }
    builder.into_inner().and_then(|mut out| out.flush()).map_err(ArchiveError::Stream)?;
    Ok(digesting.finish())
}

/// The size of each entry's content. Refuses what cannot be packed before any of it is read.
fn measure(root: &Path, contents: &Contents) -> Result<Vec<u64>, ArchiveError> {
    // A long name takes an extra entry.
    let name = |name: &Path| match name.as_os_str().len() as u64 {
        ..100 => 0,
        length => BLOCK + (length + 1).next_multiple_of(BLOCK),
    };
    let mut sizes = Vec::with_capacity(contents.len());
    let mut total = 2 * BLOCK;
    for (path, entry) in contents {
        let (size, extra) = match entry {
            Entry::Folder | Entry::PrivateMark => (0, 0),
            Entry::Link(target) => (0, name(target)),
            Entry::File(file) => match fs::symlink_metadata(root.join(file)) {
                Ok(found) if found.is_file() => (found.len(), 0),
                Ok(_) => return Err(ArchiveError::Unsupported(path.clone())),
                Err(cause) => return Err(ArchiveError::at(path)(cause)),
            },
        };
        total += BLOCK + name(path) + extra + size.next_multiple_of(BLOCK);
        sizes.push(size);
    }
    match contents.keys().zip(&sizes).max_by_key(|(_, size)| **size) {
        Some((path, size)) if total > MAX_BYTES => {
            Err(ArchiveError::TooLarge { largest: path.clone(), largest_bytes: *size })
        }
        _ => Ok(sizes),
    }
}

fn append(
    builder: &mut tar::Builder<impl Write>,
    root: &Path,
    path: &Path,
    entry: &Entry,
    size: u64,
) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header.set_size(size);
    header.set_mode(0o755);
    let (file, full) = match entry {
        Entry::Folder => {
            header.set_entry_type(EntryType::Directory);
            return builder.append_data(&mut header, path, io::empty());
        }
        Entry::PrivateMark => {
            header.set_entry_type(EntryType::XGlobalHeader);
            return builder.append_data(&mut header, PRIVATE_MARK, io::empty());
        }
        Entry::Link(target) => {
            header.set_entry_type(EntryType::Symlink);
            return builder.append_link(&mut header, path, target);
        }
        Entry::File(file) => (Reach::of(root).open(&root.join(file))?, root.join(file)),
    };
    header.set_mode(mode(&file, &full)?);
    header.set_entry_type(EntryType::Regular);
    let mut content = file.take(size);
    builder.append_data(&mut header, path, &mut content)?;
    if content.limit() > 0 {
        return Err(io::Error::other("it changed while it was being read"));
    }
    Ok(())
}

/// A private file stays so. In a private folder that says nothing: a `umask` makes both.
fn mode(file: &fs::File, path: &Path) -> io::Result<u32> {
    let is_private = |mode: u32| mode & 0o077 == 0;
    let own = file.metadata()?.permissions().mode();
    let kept = if own & 0o100 == 0 { 0o644 } else { 0o755 };
    let folder = || fs::metadata(path.parent().unwrap_or(path)).map(|it| it.permissions().mode());
    Ok(if is_private(own) && !is_private(folder()?) { kept & 0o700 } else { kept })
}
