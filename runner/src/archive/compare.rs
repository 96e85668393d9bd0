//! Which files differ between two archives.

use std::{
    collections::BTreeMap,
    io::{self, BufReader, Read, Seek},
    path::PathBuf,
};

use super::{Archive, ArchiveError, Digesting};

/// What has become of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Only the new archive has it.
    Added,
    /// Its content, its link target or its executable bit differs.
    Modified,
    /// Only the old archive has it.
    Removed,
}

/// The files and links that differ from `old` in `new`. Blocks.
pub fn compare(old: impl Read, new: &Archive) -> Result<BTreeMap<PathBuf, Change>, ArchiveError> {
    let mut old = fingerprints(old).map_err(ArchiveError::Stream)?;
    let new = (&new.file).rewind().and_then(|()| fingerprints(&new.file));
    let mut changes = BTreeMap::new();
    for (path, fingerprint) in new.map_err(ArchiveError::Stream)? {
        match old.remove(&path) {
            None => changes.insert(path, Change::Added),
            Some(before) if before != fingerprint => changes.insert(path, Change::Modified),
            Some(_) => None,
        };
    }
    changes.extend(old.into_keys().map(|path| (path, Change::Removed)));
    Ok(changes)
}

#[derive(PartialEq)]
struct Fingerprint {
    content: String,
    target: Option<PathBuf>,
    mode: u32,
}

fn fingerprints(archive: impl Read) -> io::Result<BTreeMap<PathBuf, Fingerprint>> {
    let mut found = BTreeMap::new();
    for entry in tar::Archive::new(BufReader::with_capacity(1 << 16, archive)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_dir() {
            continue;
        }
        let mut content = Digesting::new(io::sink());
        io::copy(&mut entry, &mut content)?;
        let fingerprint = Fingerprint {
            content: content.finish(),
            target: entry.link_name()?.map(PathBuf::from),
            mode: entry.header().mode()?,
        };
        found.insert(entry.path()?.into_owned(), fingerprint);
    }
    Ok(found)
}
