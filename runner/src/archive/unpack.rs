//! An archive to files, none of which can land outside the folder that was named.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, BufReader, ErrorKind, Read, Write},
    os::unix::fs::{OpenOptionsExt, symlink},
    path::{Component, Path, PathBuf},
};

use tar::EntryType;

use super::ArchiveError;

const BUFFER_BYTES: usize = 1 << 16;

/// Unpacks `archive` over what `root` holds. An entry replaces what has its name, and folders
/// merge. Nothing is written through a symbolic link. Blocks.
pub fn unpack(archive: impl Read, root: &Path) -> Result<(), ArchiveError> {
    let mut archive = tar::Archive::new(BufReader::with_capacity(BUFFER_BYTES, archive));
    // `io::copy` would zero a new one for each file.
    let mut buffer = vec![0; BUFFER_BYTES];
    // The folder of the last entry, if that was a file. Nothing has been able to replace it since.
    let mut real_folder = None;
    for entry in archive.entries().map_err(ArchiveError::Stream)? {
        let mut entry = entry.map_err(ArchiveError::Stream)?;
        let path = inside(&entry.path().map_err(ArchiveError::Stream)?)?;
        let known = real_folder.take().filter(|folder: &PathBuf| Some(&**folder) == path.parent());
        match entry.header().entry_type() {
            EntryType::Directory => make_folders(root, &path).map_err(ArchiveError::at(&path))?,
            EntryType::Regular => {
                let mode = entry.header().mode().map_err(ArchiveError::Stream)?;
                let mode =
                    plain_mode(mode & 0o100 != 0) & if mode & 0o077 == 0 { 0o700 } else { 0o777 };
                known
                    .and_then(|_| create(&root.join(&path), mode).ok())
                    .map_or_else(|| replace(root, &path, mode), Ok)
                    .and_then(|file| fill(file, &mut entry, &mut buffer))
                    .map_err(ArchiveError::at(&path))?;
                real_folder = path.parent().map(Path::to_owned);
            }
            EntryType::Symlink => {
                let target = entry.link_name().map_err(ArchiveError::Stream)?.unwrap_or_default();
                make_room(root, &path)
                    .and_then(|full| symlink(target, full))
                    .map_err(ArchiveError::at(&path))?;
            }
            EntryType::XGlobalHeader => {}
            _ => return Err(ArchiveError::Unsupported(path)),
        }
    }
    Ok(())
}

/// `path` without its `.` parts, if it is relative and has no `..`.
pub(crate) fn inside(path: &Path) -> Result<PathBuf, ArchiveError> {
    path.components()
        .filter(|part| *part != Component::CurDir)
        .map(|part| match part {
            Component::Normal(name) => Ok(name),
            _ => Err(ArchiveError::Outside(path.to_owned())),
        })
        .collect()
}

/// Writes one file under `root`, by the same rules as [`unpack`].
pub(crate) fn write_file(
    root: &Path,
    path: &Path,
    executable: bool,
    content: &[u8],
) -> Result<(), ArchiveError> {
    let path = inside(path)?;
    let file = replace(root, &path, plain_mode(executable));
    file.and_then(|mut file| file.write_all(content)).map_err(ArchiveError::at(&path))
}

fn plain_mode(executable: bool) -> u32 {
    if executable { 0o755 } else { 0o644 }
}

/// An empty file in place of whatever has that name.
fn replace(root: &Path, path: &Path, mode: u32) -> io::Result<File> {
    create(&make_room(root, path)?, mode)
}

/// Fails if anything has that name, a symbolic link too.
fn create(path: &Path, mode: u32) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)
}

/// Writes a whole `buffer` at a time.
fn fill(mut file: File, mut content: impl Read, buffer: &mut [u8]) -> io::Result<()> {
    let mut held = 0;
    loop {
        match content.read(&mut buffer[held..]) {
            Ok(0) => return file.write_all(&buffer[..held]),
            Ok(read) => held += read,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        if held == buffer.len() {
            file.write_all(buffer)?;
            held = 0;
        }
    }
}

/// Makes every part of `path` a real folder.
fn make_folders(root: &Path, path: &Path) -> io::Result<()> {
    let mut full = root.to_owned();
    for part in path {
        full.push(part);
        if !fs::symlink_metadata(&full).is_ok_and(|found| found.is_dir()) {
            remove(&full)?;
            fs::create_dir(&full)?;
        }
    }
    Ok(())
}

/// Leaves nothing at `path`, and real folders above it.
fn make_room(root: &Path, path: &Path) -> io::Result<PathBuf> {
    make_folders(root, path.parent().ok_or_else(|| io::Error::other("a file needs a name"))?)?;
    let full = root.join(path);
    remove(&full)?;
    Ok(full)
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}
