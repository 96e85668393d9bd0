//! Which files an entry of `resources` stands for. Everything here blocks.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use windlass_spec::tree::decode_text;

use crate::{archive, attempt::DriverError, process::Reach};

/// The file at `path`, or the manifests in the folder there.
pub fn files(root: &Path, path: &str, recursive: bool) -> Result<Vec<PathBuf>, DriverError> {
    let relative = archive::inside(Path::new(path)).map_err(DriverError::fatal)?;
    if !root.join(&relative).is_dir() {
        return Ok(vec![relative]);
    }
    let mut files = Vec::new();
    collect(root, &relative, recursive, &mut files).map_err(|error| unreadable(path, &error))?;
    // Taking this for "no objects" would prune them all.
    if files.is_empty() {
        return Err(DriverError::fatal(format!(
            "the folder `{path}` holds no .yaml, .yml or .json file"
        )));
    }
    Ok(files)
}

/// In the order of kubectl, which follows no link to a folder either.
fn collect(
    root: &Path,
    folder: &Path,
    recursive: bool,
    files: &mut Vec<PathBuf>,
) -> io::Result<()> {
    let mut entries = fs::read_dir(root.join(folder))?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = folder.join(entry.file_name());
        let ending = path.extension().unwrap_or_default();
        if recursive && entry.file_type()?.is_dir() {
            collect(root, &path, recursive, files)?;
        } else if ["yaml", "yml", "json"].iter().any(|it| ending.eq_ignore_ascii_case(it))
            && !entry.path().is_dir()
        {
            files.push(path);
        }
    }
    Ok(())
}

/// A file of objects below the folder `path` that is not among those `read`.
pub fn unread_below(root: &Path, path: &str, read: &BTreeSet<PathBuf>) -> Option<PathBuf> {
    let has_objects = |file: &PathBuf| {
        let text = text(root, file).unwrap_or_default();
        text.contains("apiVersion") && text.contains("kind")
    };
    files(root, path, true).ok()?.into_iter().filter(|it| !read.contains(it)).find(has_objects)
}

pub fn text(root: &Path, file: &Path) -> Result<String, DriverError> {
    let text = Reach::of(root).read(&root.join(file)).and_then(decode_text);
    text.map_err(|error| unreadable(&file.display().to_string(), &error))
}

fn unreadable(name: &str, error: &io::Error) -> DriverError {
    match error.kind() {
        io::ErrorKind::NotFound => {
            DriverError::fatal(format!("the source has no file or folder `{name}`"))
        }
        _ => DriverError::fatal(format!("cannot read `{name}`: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_gives_its_manifests_whatever_the_case_of_their_endings() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["A.YAML", "b.yml", "notes.txt", "yaml"] {
            fs::write(dir.path().join(name), "").unwrap();
        }
        assert_eq!(files(dir.path(), ".", false).unwrap(), ["A.YAML", "b.yml"].map(PathBuf::from));
    }

    #[test]
    fn subfolders_count_only_if_they_are_asked_for() {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("b")).unwrap();
        for (name, text) in [
            ("a.yaml", ""),
            ("b/data.yaml", "a: b"),
            ("b/x.yaml", "{apiVersion, kind}"),
            ("c.yaml", ""),
        ] {
            fs::write(dir.path().join(name), text).unwrap();
        }
        let all = ["a.yaml", "b/data.yaml", "b/x.yaml", "c.yaml"].map(PathBuf::from);
        assert_eq!(files(dir.path(), ".", true).unwrap(), all);
        let read = files(dir.path(), ".", false).unwrap().into_iter().collect();
        assert_eq!(unread_below(dir.path(), ".", &read), Some("b/x.yaml".into()));
        assert_eq!(unread_below(dir.path(), ".", &all.into()), None);
    }
}
