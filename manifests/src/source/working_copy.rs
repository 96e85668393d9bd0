//! A source's folder on the disk, within its repository.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use super::{
    SourceError,
    index::{Indexes, Tracked, repository_of},
    inputs::Inputs,
    rules::{Rules, Verdict, patterns},
};
use crate::{
    Place,
    workspace::{
        Contents, Entry, lfs,
        links::{self, Checkout, Node},
    },
};

pub struct WorkingCopy<'a> {
    root: &'a Path,
    /// How far a link is followed: the repository, or else the source itself.
    top: &'a Path,
    rules: Rules<'a>,
    indexes: &'a Indexes,
    place: &'a Place,
    /// The absolute paths of the files and links that are packed.
    packed: HashSet<PathBuf>,
}

/// The repository that holds `root`, or that has that one as a submodule; or else `root`.
fn outermost_repository<'a>(root: &'a Path, indexes: &Indexes) -> &'a Path {
    let mut top = repository_of(root).unwrap_or(root);
    while let Some(outer) = top.parent().and_then(repository_of)
        && indexes.of(outer).is_ok_and(|index| index.get(top) == Some(Tracked::Submodule))
    {
        top = outer;
    }
    top
}

impl<'a> WorkingCopy<'a> {
    pub fn new(
        root: &'a Path,
        applied: &'a BTreeSet<PathBuf>,
        indexes: &'a Indexes,
        place: &'a Place,
    ) -> Self {
        let top = match place {
            Place::Machine => outermost_repository(root, indexes),
            Place::Workspace(top) => top,
        };
        let rules = Rules::new(root, applied, indexes, place);
        Self { root, top, rules, indexes, place, packed: HashSet::new() }
    }

    pub fn top(&self) -> &Path {
        self.top
    }

    /// What the workspace holds, with its files named from [`Self::top`].
    pub fn contents(&mut self) -> Result<Contents, SourceError> {
        let folder = self.relative(self.root);
        let contents = links::workspace(self, &folder)?;
        for entry in contents.values() {
            if let Entry::File(file) = entry
                && self.is_pointer(&self.top.join(file))
            {
                return Err(SourceError::Pointer(file.clone()));
            }
        }
        Ok(contents)
    }

    /// Refuses the `inputs` that are neither in the [contents](Self::contents) nor left out on purpose.
    pub fn check_inputs(&mut self, inputs: &Inputs) -> Result<(), SourceError> {
        let mut undecided = BTreeSet::new();
        for path in &inputs.files {
            undecided.extend(self.undecided(path)?);
        }
        if !undecided.is_empty() {
            return Err(self.refusal(undecided));
        }
        for path in &inputs.selected_workspaces {
            if self.undecided(path)?.is_some() {
                return Err(SourceError::Workspace(path.clone()));
            }
        }
        Ok(())
    }

    /// The file or link that keeps a task from reading `path` of its workspace, unless it is meant to.
    fn undecided(&mut self, path: &Path) -> Result<Option<PathBuf>, SourceError> {
        let mut real = self.root.to_owned();
        for part in path {
            real.push(part);
            let is_link = real.is_symlink();
            if is_link && !self.packed.contains(&real) {
                break;
            }
            if is_link {
                real = real.canonicalize().map_err(SourceError::at(&real))?;
            }
        }
        let is_decided = self.packed.contains(&real)
            || !real.starts_with(self.top)
            || self.rules.verdict(&real, false)? == Verdict::Out;
        Ok((!is_decided).then_some(real))
    }

    fn refusal(&self, paths: BTreeSet<PathBuf>) -> SourceError {
        let folder =
            if paths.iter().all(|it| it.starts_with(self.root)) { self.root } else { self.top };
        let paths = paths.iter().filter_map(|path| path.strip_prefix(folder).ok());
        SourceError::Undecided { folder: folder.into(), paths: paths.map(Into::into).collect() }
    }

    fn relative(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.top).unwrap_or(path).to_owned()
    }

    fn walk(&mut self, folder: &Path, found: &mut Vec<PathBuf>) -> Result<(), SourceError> {
        for entry in fs::read_dir(folder).map_err(SourceError::at(folder))? {
            let entry = entry.map_err(SourceError::at(folder))?;
            let path = entry.path();
            if entry.file_name() == ".git" {
                self.check_complete(folder)?;
            }
            let is_folder = entry.file_type().map_err(SourceError::at(&path))?.is_dir();
            match self.rules.verdict(&path, is_folder)? {
                Verdict::In if is_folder => self.walk(&path, found)?,
                Verdict::In => found.push(path),
                Verdict::Ignored if is_folder && self.rules.has_exceptions(&path)? => {
                    self.walk(&path, found)?;
                }
                Verdict::Ignored | Verdict::Out => {}
            }
        }
        Ok(())
    }

    /// Refuses a folder that lacks what a full clone has there.
    fn check_complete(&mut self, folder: &Path) -> Result<(), SourceError> {
        let repository = repository_of(folder).filter(|_| *self.place == Place::Machine);
        let Some(repository) = repository else { return Ok(()) };
        let index = match self.indexes.of(repository) {
            // A plain copy of the files can be used on a machine with no git.
            Err(_) if !repository.join(".gitmodules").exists() => return Ok(()),
            index => index?,
        };
        for (path, tracked) in index.under(folder) {
            let is_empty = || fs::read_dir(path).into_iter().flatten().next().is_none();
            let refusal = match tracked {
                Tracked::Submodule if is_empty() => SourceError::Submodule,
                Tracked::Skipped if path.symlink_metadata().is_err() => SourceError::Sparse,
                _ => continue,
            };
            if self.rules.verdict(path, *tracked == Tracked::Submodule)? != Verdict::Out {
                return Err(refusal(self.relative(path)));
            }
        }
        Ok(())
    }

    /// Whether `file` stands for content that Git LFS has not downloaded.
    fn is_pointer(&self, file: &Path) -> bool {
        let has_lfs_filter = |folder: &Path| {
            let text = fs::read_to_string(folder.join(".gitattributes")).ok()?;
            let lines = text.lines().filter_map(|line| {
                let mut words = line.split_whitespace();
                let (pattern, filter) = (words.next()?, words.find(|it| it.contains("filter"))?);
                let pattern = pattern.replace("[[:space:]]", " ");
                Some(if filter == "filter=lfs" { pattern } else { format!("!{pattern}") })
            });
            let rules = patterns(folder, lines);
            let found = rules.matched(file, false);
            (!found.is_none()).then_some(found.is_ignore())
        };
        let mut folders = file.ancestors().skip(1).take_while(|it| it.starts_with(self.top));
        lfs::content_size(file).is_some() && folders.find_map(has_lfs_filter) == Some(true)
    }
}

impl Checkout for WorkingCopy<'_> {
    type Error = SourceError;

    fn node(&mut self, path: &Path) -> Result<Node, SourceError> {
        let full = self.top.join(path);
        match full.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Node::Missing),
            Err(error) => Err(SourceError::at(&full)(error)),
            Ok(found) if found.is_dir() => Ok(Node::Folder),
            Ok(found) if !found.is_symlink() => Ok(Node::File),
            Ok(_) => {
                let target = full.read_link().map_err(SourceError::at(&full))?;
                let real = target.is_absolute().then(|| target.canonicalize().ok()).flatten();
                let real = real.filter(|real| real.starts_with(self.top));
                Ok(Node::Link(real.map_or(target, |real| links::relative_link(&full, &real))))
            }
        }
    }

    fn files(&mut self, path: &Path) -> Result<Vec<PathBuf>, SourceError> {
        let full: PathBuf = self.top.iter().chain(path).collect();
        let is_folder = full.is_dir();
        let mut found = Vec::new();
        match self.rules.verdict(&full, is_folder)? {
            Verdict::Out => {}
            Verdict::Ignored if !is_folder || !self.rules.has_exceptions(&full)? => {
                return Err(self.refusal([full].into()));
            }
            _ if is_folder => {
                self.check_complete(&full)?;
                self.walk(&full, &mut found)?;
            }
            _ => found.push(full),
        }
        found.sort();
        let files = found.iter().map(|path| self.relative(path)).collect();
        self.packed.extend(found);
        Ok(files)
    }
}
