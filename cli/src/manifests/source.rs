//! Which files of a `source.path` are uploaded.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use ignore::WalkBuilder;
use windlass_runner::archive::{self, Archive};

use crate::error::{Error, Result};

/// As `.gitignore`, for what git keeps and no task reads.
const IGNORE_FILE: &str = ".windlassignore";
const NEVER_PACKED: [&str; 4] = [".git", ".terraform", ".windlass", IGNORE_FILE];

/// The canonical path of a source's folder.
pub fn locate(path: &Path) -> io::Result<PathBuf> {
    let root = path.canonicalize()?;
    if !root.is_dir() {
        return Err(io::Error::other("it is a file; name the folder that holds it"));
    }
    Ok(root)
}

/// Packs the folder at the canonical path `root`, without the `applied` manifests. Blocks.
pub fn pack(root: &Path, applied: Arc<BTreeSet<PathBuf>>) -> Result<Archive> {
    if is_data_directory(root) {
        return Err(Error::usage(format!(
            "the source `{}` is a data directory, with tokens and keys: keep the two apart",
            root.display()
        )));
    }
    let paths = list(root, applied).map_err(Error::path("read the source", root))?;
    archive::pack(root, &paths)
        .map_err(|source| Error::Source { path: root.to_owned(), source: Box::new(source) })
}

/// Told by its content, since `apply` does not know what `--data-dir` a scheduler was given.
fn is_data_directory(path: &Path) -> bool {
    path.join("secrets.key").exists() && path.join("admin.token").exists()
}

/// The files and links, and the folders that lead to them. Git keeps no other folder, so with one
/// a working tree would differ from its own clone.
fn list(root: &Path, applied: Arc<BTreeSet<PathBuf>>) -> io::Result<Vec<PathBuf>> {
    // Outside a repository nothing says where the parents' rules should stop, so none count.
    let in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    if in_repository {
        root.ancestors().skip(1).try_for_each(check_ignore_file)?;
    }
    let walk = WalkBuilder::new(root)
        .standard_filters(false)
        .git_ignore(true)
        .add_custom_ignore_filename(IGNORE_FILE)
        .parents(in_repository)
        .require_git(in_repository)
        .filter_entry(move |entry| {
            let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
            !(NEVER_PACKED.iter().any(|name| entry.file_name() == *name)
                || applied.contains(entry.path())
                || is_folder && is_data_directory(entry.path()))
        })
        .build();
    let mut paths = BTreeSet::new();
    for entry in walk {
        let entry = match entry {
            // A parent's rule that is no pattern matches nothing, as in git.
            Err(error) if !error.is_io() => continue,
            entry => entry.map_err(io::Error::other)?,
        };
        if entry.file_type().is_some_and(|kind| kind.is_dir()) {
            check_ignore_file(entry.path())?;
        } else {
            let relative = entry.path().strip_prefix(root).map_err(io::Error::other)?;
            paths.extend(relative.ancestors().map(Path::to_owned));
        }
    }
    Ok(paths.into_iter().collect())
}

/// The walk passes over rules that it cannot read, and so would upload what they name.
fn check_ignore_file(folder: &Path) -> io::Result<()> {
    let path = folder.join(IGNORE_FILE);
    let fault = match fs::read(&path) {
        Ok(bytes) if str::from_utf8(&bytes).is_ok_and(|text| !text.contains('\0')) => return Ok(()),
        Ok(_) => "this is not UTF-8 text: save it as UTF-8".to_owned(),
        Err(_) if !path.is_file() => return Ok(()),
        Err(error) => error.to_string(),
    };
    Err(io::Error::other(format!("{}: {fault}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is packed of `app`, in a tree that has `files` as well.
    fn packed(files: &[(&str, &str)]) -> Vec<String> {
        let temporary = tempfile::tempdir().unwrap();
        let top = temporary.path().canonicalize().unwrap();
        for (name, content) in files {
            fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
            fs::write(top.join(name), content).unwrap();
        }
        let root = top.join("app");
        let applied = Arc::new(BTreeSet::from([root.join("applied.yaml")]));
        let paths = list(&root, applied).unwrap();
        paths.iter().map(|path| path.display().to_string()).filter(|it| !it.is_empty()).collect()
    }

    #[test]
    fn state_keys_and_the_manifests_stay_out_but_hidden_files_go_in() {
        let names = [
            "app/.env",
            "app/applied.yaml",
            "app/other.yaml",
            "app/tf/.terraform/plugin",
            "app/sub/.windlass/db",
            "app/data/secrets.key",
            "app/data/admin.token",
        ];
        assert_eq!(packed(&names.map(|name| (name, ""))), [".env", "other.yaml"]);
    }

    #[test]
    fn a_parents_gitignore_counts_only_within_its_repository() {
        let mut files = vec![
            (".gitignore", "*.log"),
            ("app/.gitignore", "*.tmp\n.gitignore"),
            ("app/a.log", ""),
            ("app/a.tmp", ""),
            ("app/a.txt", ""),
        ];
        assert_eq!(packed(&files), ["a.log", "a.txt"]);
        files.push((".git/HEAD", ""));
        assert_eq!(packed(&files), ["a.txt"]);
        files.push(("app/.git/HEAD", ""));
        assert_eq!(packed(&files), ["a.log", "a.txt"]);
    }

    #[test]
    fn windlassignore_overrules_gitignore_and_a_folder_with_nothing_left_stays_out() {
        let files = [
            ("app/.gitignore", "*.tgz\n.gitignore"),
            ("app/.windlassignore", "*.md\n!built.tgz"),
            ("app/README.md", ""),
            ("app/chart/charts/fetched.tgz", ""),
            ("app/dist/built.tgz", ""),
        ];
        assert_eq!(packed(&files), ["dist", "dist/built.tgz"]);
    }
}
