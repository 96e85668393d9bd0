//! Collecting files of a source by patterns. Links are followed, as a tool follows them.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

use super::text;

/// The endings of what editors, systems and interpreters leave beside a project's files.
const LITTER: [&str; 8] =
    [".DS_Store", "Thumbs.db", ".swp", ".swo", "~", ".pyc", ".retry", ".gitignore"];
/// A larger file is data, and is not searched for paths.
const MOST_BYTES: u64 = 4 << 20;

/// Every path here is relative to the source.
pub struct Search<'a> {
    root: &'a Path,
    files: BTreeSet<PathBuf>,
    visited: HashSet<(&'static str, PathBuf)>,
}

impl<'a> Search<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, files: BTreeSet::new(), visited: HashSet::new() }
    }

    pub fn into_files(self) -> BTreeSet<PathBuf> {
        self.files
    }

    /// Whether `path` is met for the first time as a `role`, such as a chart. Files may name each
    /// other in a circle.
    pub fn is_new(&mut self, role: &'static str, path: &Path) -> bool {
        self.root.join(path).canonicalize().is_ok_and(|real| self.visited.insert((role, real)))
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        self.root.join(path).is_dir()
    }

    pub fn is_empty(&self, file: &Path) -> bool {
        self.root.join(file).metadata().is_ok_and(|found| found.len() == 0)
    }

    /// Empty if it is no file of text.
    pub fn read(&self, path: &Path) -> String {
        let path = self.root.join(path);
        let is_small = path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MOST_BYTES);
        is_small.then(|| fs::read_to_string(path).ok()).flatten().unwrap_or_default()
    }

    /// What exists in the source of `pattern`, which starts at `folder`. `*` and a template stand
    /// for any part of a name, and `**` for any folders.
    pub fn find(&self, folder: &Path, pattern: &str) -> Vec<PathBuf> {
        if pattern.starts_with('/') {
            return Vec::new();
        }
        let mut paths = vec![folder.to_owned()];
        for part in text::with_wildcards(pattern).split('/') {
            match part {
                "" | "." => {}
                ".." => paths.retain_mut(PathBuf::pop),
                "**" => paths = paths.iter().flat_map(|path| self.below(path)).collect(),
                _ if part.contains('*') => {
                    let children = paths.iter().flat_map(|path| self.children(path));
                    paths = children.filter(|path| text::fits(&name(path), part)).collect();
                }
                _ => paths.iter_mut().for_each(|path| path.push(part)),
            }
        }
        paths.retain(|path| self.root.join(path).exists());
        paths
    }

    /// Adds `path`, if it is a file.
    pub fn add(&mut self, path: PathBuf) {
        if self.root.join(&path).is_file() {
            self.files.insert(path);
        }
    }

    /// Adds the files that `pattern` finds.
    pub fn add_files(&mut self, folder: &Path, pattern: &str) {
        self.find(folder, pattern).into_iter().for_each(|path| self.add(path));
    }

    /// Adds the files that `pattern` finds, and all that is in the folders that it finds.
    pub fn add_trees(&mut self, folder: &Path, pattern: &str) {
        for path in self.find(folder, pattern) {
            if self.is_new("tree", &path) {
                self.below(&path).into_iter().for_each(|path| self.add(path));
            }
        }
    }

    /// `path` and all that is under it, but for hidden folders, which hold other tools' caches.
    fn below(&self, path: &Path) -> Vec<PathBuf> {
        let (mut found, mut pending) = (Vec::new(), vec![path.to_owned()]);
        let mut entered = HashSet::new();
        while let Some(path) = pending.pop() {
            if self.is_folder(&path) && entered.insert(self.root.join(&path).canonicalize().ok()) {
                let is_cache = |it: &PathBuf| name(it).starts_with('.') && self.is_folder(it);
                pending.extend(self.children(&path).into_iter().filter(|it| !is_cache(it)));
            }
            found.push(path);
        }
        found
    }

    fn children(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
        (entries.map(|entry| folder.join(entry.file_name())))
            .filter(|path| !LITTER.iter().any(|ending| name(path).ends_with(ending)))
            .collect()
    }
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
