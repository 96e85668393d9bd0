//! Files to an archive.

use std::{
    collections::BTreeMap,
    fs::{self, File, Metadata},
    io::{self, BufWriter, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tar::{EntryType, Header};

use super::{Archive, ArchiveError, Digesting, MAX_BYTES, inside};

const BLOCK: u64 = 512;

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

/// Packs exactly `paths`, which are relative to `root`, into a temporary file. A folder stands
/// for itself alone: list its content too, or use [`walk`]. Blocks.
pub fn pack(root: &Path, paths: &[PathBuf]) -> Result<Archive, ArchiveError> {
    Archive::pack_in(&std::env::temp_dir(), root, paths)
}

impl Archive {
    /// As [`pack`], with the temporary file in the folder `spool`.
    pub(crate) fn pack_in(
        spool: &Path,
        root: &Path,
        paths: &[PathBuf],
    ) -> Result<Self, ArchiveError> {
        let file = tempfile::tempfile_in(spool).map_err(ArchiveError::Stream)?;
        let digest = pack_into(root, paths, &file)?;
        let size = file.metadata().map_err(ArchiveError::Stream)?.len();
        Ok(Self { digest, size, file })
    }
}

/// As [`pack`], into any writer. Returns the digest.
pub(super) fn pack_into(
    root: &Path,
    paths: &[PathBuf],
    out: impl Write,
) -> Result<String, ArchiveError> {
    let entries = survey(root, paths)?;
    let mut digesting = Digesting::new(out);
    let mut builder = tar::Builder::new(BufWriter::with_capacity(1 << 16, &mut digesting));
    for (path, metadata) in &entries {
        append(&mut builder, root, path, metadata).map_err(ArchiveError::at(path))?;
    }
    builder.into_inner().and_then(|mut out| out.flush()).map_err(ArchiveError::Stream)?;
    Ok(digesting.finish())
}

/// Sorts the entries, and refuses what cannot be packed before any of it is read.
fn survey(root: &Path, paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, Metadata>, ArchiveError> {
    let mut entries = BTreeMap::new();
    for path in paths {
        let path = inside(path)?;
        if path.as_os_str().is_empty() {
            continue;
        }
        let metadata = fs::symlink_metadata(root.join(&path)).map_err(ArchiveError::at(&path))?;
        if !(metadata.is_file() || metadata.is_dir() || metadata.is_symlink()) {
            return Err(ArchiveError::Unsupported(path));
        }
        entries.insert(path, metadata);
    }
    let size: u64 = entries.iter().map(|(path, metadata)| packed_size(path, metadata)).sum();
    match entries.iter().max_by_key(|(_, metadata)| metadata.len()) {
        Some((path, metadata)) if size + 2 * BLOCK > MAX_BYTES => {
            Err(ArchiveError::TooLarge { largest: path.clone(), largest_bytes: metadata.len() })
        }
        _ => Ok(entries),
    }
}

/// The most that an entry takes: its header, its content, and an extra entry for each long name.
fn packed_size(path: &Path, metadata: &Metadata) -> u64 {
    let name = |length: u64| {
        if length < 100 { 0 } else { BLOCK + (length + 1).next_multiple_of(BLOCK) }
    };
    let content = match metadata.file_type() {
        kind if kind.is_file() => metadata.len().next_multiple_of(BLOCK),
        kind if kind.is_symlink() => name(metadata.len()),
        _ => 0,
    };
    BLOCK + name(path.as_os_str().len() as u64) + content
}

fn append(
    builder: &mut tar::Builder<impl Write>,
    root: &Path,
    path: &Path,
    metadata: &Metadata,
) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header.set_size(0);
    header.set_mode(0o755);
    if metadata.is_dir() {
        header.set_entry_type(EntryType::Directory);
        return builder.append_data(&mut header, path, io::empty());
    }
    if metadata.is_symlink() {
        header.set_entry_type(EntryType::Symlink);
        return builder.append_link(&mut header, path, fs::read_link(root.join(path))?);
    }
    if metadata.permissions().mode() & 0o100 == 0 {
        header.set_mode(0o644);
    }
    header.set_entry_type(EntryType::Regular);
    header.set_size(metadata.len());
    let mut content = File::open(root.join(path))?.take(metadata.len());
    builder.append_data(&mut header, path, &mut content)?;
    if content.limit() > 0 {
        return Err(io::Error::other("it changed while it was being read"));
    }
    Ok(())
}
