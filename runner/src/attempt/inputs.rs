//! The digest of the files that a task names as its `inputs`.

use std::{
    fs, io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use ignore::WalkBuilder;
use ring::digest::{Context, SHA256};

use super::{DriverError, Workspace};

/// Of their names, contents and modes. A path that is not there is refused: its task would never run
/// again.
pub fn digest(workspace: &Workspace, paths: &[String]) -> Result<String, DriverError> {
    let (root, mut hash) = (workspace.root(), Context::new(&SHA256));
    for path in paths {
        add(&mut hash, &root, &root.join(path)).map_err(|error| {
            DriverError::fatal(format!("cannot read `{path}` of `inputs`: {error}"))
        })?;
    }
    Ok(BASE64_STANDARD_NO_PAD.encode(hash.finish()))
}

/// A link counts by what it leads to, which has to lie in the workspace.
fn add(hash: &mut Context, root: &Path, path: &Path) -> io::Result<()> {
    let bounds = root.canonicalize()?;
    path.symlink_metadata()?;
    let mut walk = WalkBuilder::new(path);
    for entry in walk.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp).build()
    {
        let entry = entry.map_err(io::Error::other)?;
        if !entry.path().canonicalize()?.starts_with(&bounds) {
            return Err(io::Error::other("a link leads out of the source"));
        }
        let metadata = fs::metadata(entry.path())?;
        if metadata.is_file() {
            hash.update(entry.path().strip_prefix(root).unwrap_or(path).as_os_str().as_bytes());
            hash.update(&[0, u8::from(metadata.permissions().mode() & 0o100 != 0)]);
            hash.update(&metadata.len().to_le_bytes());
            io::copy(&mut fs::File::open(entry.path())?, &mut Hashing(hash))?;
        }
    }
    Ok(())
}

struct Hashing<'a>(&'a mut Context);

impl io::Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
