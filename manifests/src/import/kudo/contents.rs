//! The files of a package, wherever they are.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
};

use flate2::read::GzDecoder;
use ignore::WalkBuilder;
use windlass_spec::limits::APPLY_BYTES;

use super::OPERATOR;

pub struct Contents {
    /// The folder, or the file that holds them.
    pub location: PathBuf,
    /// By their paths in the package, unless they lie in a folder.
    held: Option<BTreeMap<PathBuf, Vec<u8>>>,
}

pub fn is_archive(path: &Path) -> bool {
    let name = path.to_string_lossy().to_ascii_lowercase();
    (name.ends_with(".tgz") || name.ends_with(".tar.gz")) && !path.is_dir()
}

impl Contents {
    pub fn open(location: &Path) -> io::Result<Self> {
        let held = is_archive(location).then(|| unpack(location)).transpose()?;
        Ok(Self { location: location.into(), held })
    }

    pub fn folder_at(location: &Path) -> Self {
        Self { location: location.into(), held: None }
    }

    pub fn held(location: &Path, files: BTreeMap<PathBuf, Vec<u8>>) -> Self {
        Self { location: location.into(), held: Some(files) }
    }

    /// What the path of another package starts from.
    pub fn folder(&self) -> &Path {
        self.location.parent().filter(|_| self.held.is_some()).unwrap_or(&self.location)
    }

    /// What messages call a file.
    pub fn name(&self, path: impl AsRef<Path>) -> String {
        self.location.join(path).to_string_lossy().into_owned()
    }

    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        match &self.held {
            Some(files) => files.get(Path::new(path)).cloned().ok_or(ErrorKind::NotFound.into()),
            None => fs::read(self.location.join(path)),
        }
    }

    /// The paths of the files below one of its folders.
    pub fn list(&self, folder: &str) -> Vec<PathBuf> {
        if let Some(files) = &self.held {
            return files.keys().filter(|it| it.starts_with(folder)).cloned().collect();
        }
        let entries =
            WalkBuilder::new(self.location.join(folder)).standard_filters(false).build().flatten();
        entries
            .filter(|it| !it.path().is_dir())
            .filter_map(|it| Some(it.path().strip_prefix(&self.location).ok()?.into()))
            .collect()
    }
}

/// The package may be at the archive's top, or in a folder of it.
fn unpack(archive: &Path) -> io::Result<BTreeMap<PathBuf, Vec<u8>>> {
    let mut bytes = Vec::new();
    GzDecoder::new(File::open(archive)?).take(APPLY_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > APPLY_BYTES {
        return Err(io::Error::other(format!("it holds over {} MiB", APPLY_BYTES >> 20)));
    }
    let mut files = Vec::new();
    for entry in tar::Archive::new(&bytes[..]).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        if entry.header().entry_type().is_file() {
            entry.read_to_end(&mut content)?;
            files.push((entry.path()?.into_owned(), content));
        }
    }
    let tops = files
        .iter()
        .filter(|(path, _)| path.ends_with(OPERATOR))
        .filter_map(|(path, _)| path.parent());
    let top = tops.min_by_key(|it| it.components().count()).map(Path::to_owned);
    let top = top.ok_or_else(|| io::Error::other(format!("it has no {OPERATOR}")))?;
    Ok(files
        .into_iter()
        .filter_map(|(path, content)| Some((path.strip_prefix(&top).ok()?.into(), content)))
        .collect())
}
