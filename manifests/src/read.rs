//! From the paths of files and folders to bytes.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use windlass_proto::v1::ManifestFile;
use windlass_spec::{
    Input,
    limits::APPLY_BYTES,
    tree::{decode_text, is_blank},
};

use crate::{
    Files,
    error::{Error, Result},
    import, subfolders,
};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(Clone, Default)]
pub struct ManifestText {
    pub name: String,
    pub bytes: Vec<u8>,
    /// What its `source.path` is relative to.
    pub folder: PathBuf,
    /// Where a walk of a source could meet it: itself, and its target if it is a link.
    pub locations: Vec<PathBuf>,
    /// It is `folder` as a whole, whose files the importer reads itself.
    pub is_package: bool,
    /// Whether the file has nothing in it. A template that renders to nothing has.
    pub is_blank: bool,
    /// If a template gave `bytes`: for each of their lines, where its document starts in the template.
    pub template_lines: Vec<u32>,
}

impl ManifestText {
    fn new(name: String, bytes: Vec<u8>) -> Self {
        let is_blank = decode_text(bytes.clone()).is_ok_and(|text| is_blank(&text));
        Self { name, bytes, is_blank, ..Default::default() }
    }

    pub(crate) fn into_message(self) -> ManifestFile {
        ManifestFile { name: self.name, content: self.bytes.into() }
    }

    pub fn as_input(&self) -> Input<'_> {
        Input { name: &self.name, bytes: &self.bytes }
    }
}

pub fn read_all(arguments: &[PathBuf]) -> Result<Vec<ManifestText>> {
    let mut files = Vec::new();
    let mut room = APPLY_BYTES;
    for argument in arguments {
        if let Some(folder) = import::package_at(argument) {
            let name = folder.display().to_string();
            files.push(ManifestText { name, folder, is_package: true, ..Default::default() });
            continue;
        }
        for path in expand(argument)? {
            let file = read(&path, room).map_err(Error::read(&path))?;
            room = room.checked_sub(file.bytes.len()).ok_or_else(|| {
                Error::input(format!(
                    "`{}` takes the input over the limit of {} MiB for one apply: split it",
                    file.name,
                    APPLY_BYTES >> 20
                ))
            })?;
            files.push(file);
        }
    }
    Ok(files)
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Editors' lock files (`.#a.yaml`), macOS's `._a.yaml` and SOPS's settings only share a manifest's extension.
pub fn is_manifest(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        && name != b".sops.yaml"
        && !(name.starts_with(b".#") || name.starts_with(b"._") || path.is_dir())
}

/// The paths with the folders of manifests below them, and without those that have only such.
pub fn with_subfolders(files: &Files) -> Result<Vec<PathBuf>> {
    let (arguments, below) = (&files.paths, subfolders::manifests_below(files)?);
    let is_needed =
        |it: &&PathBuf| expand(it).is_ok() || !below.iter().any(|file| file.starts_with(it));
    let folders = below.iter().filter_map(|file| file.parent().map(Path::to_owned));
    Ok(arguments.iter().filter(is_needed).cloned().chain(folders).collect())
}

pub fn expand(argument: &Path) -> Result<Vec<PathBuf>> {
    if is_stdin(argument) || !argument.is_dir() {
        return Ok(vec![argument.to_owned()]);
    }
    let mut paths: Vec<PathBuf> = fs::read_dir(argument)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(Error::read(argument))?;
    paths.retain(|path| is_manifest(path));
    if paths.is_empty() {
        return Err(Error::NoFiles(argument.to_owned()));
    }
    paths.sort();
    Ok(paths)
}

/// Reads one byte more than `room` at most, so that an endless input ends.
pub fn read(path: &Path, room: usize) -> io::Result<ManifestText> {
    let mut bytes = Vec::new();
    let most = room as u64 + 1;
    if is_stdin(path) {
        io::stdin().lock().take(most).read_to_end(&mut bytes)?;
        return Ok(ManifestText::new("<stdin>".into(), bytes));
    }
    File::open(path)?.take(most).read_to_end(&mut bytes)?;
    let folder = path.parent().unwrap_or(path).to_owned();
    let itself = Path::new(".").join(&folder).canonicalize();
    let itself = itself.map(|folder| folder.join(path.file_name().unwrap_or_default()));
    Ok(ManifestText {
        folder,
        locations: itself.into_iter().chain(path.canonicalize()).collect(),
        ..ManifestText::new(path.display().to_string(), bytes)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_means_its_own_manifests_in_order_of_name() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("sub.yaml")).unwrap();
        for name in
            ["c.json", "a.yml", "b.YAML", "._a.yml", ".#a.yml", "notes.txt", "sub.yaml/d.yaml"]
        {
            fs::write(root.path().join(name), name).unwrap();
        }
        let files = read_all(&[root.path().to_owned()]).unwrap();
        let contents: Vec<&[u8]> = files.iter().map(|file| file.bytes.as_slice()).collect();
        assert_eq!(contents, [&b"a.yml"[..], b"b.YAML", b"c.json"]);
    }
}
