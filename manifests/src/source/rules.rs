//! What `.windlassignore`, git's index and `.gitignore` say of a path, in that order.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    iter::successors,
    path::{Path, PathBuf},
    rc::Rc,
};

use ignore::{
    Match,
    gitignore::{Gitignore, GitignoreBuilder},
};

use super::{
    SourceError,
    index::{Indexes, repository_of},
};
use crate::Place;

/// As `.gitignore`, but it has the last word.
pub const IGNORE_FILE: &str = ".windlassignore";
const NEVER_PACKED: [&str; 3] = [".git", ".windlass", IGNORE_FILE];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    In,
    /// Left out, though nobody has said that tasks can do without it.
    Ignored,
    Out,
}

pub struct Rules<'a> {
    root: &'a Path,
    in_repository: bool,
    place: &'a Place,
    applied: &'a BTreeSet<PathBuf>,
    indexes: &'a Indexes,
    folders: HashMap<PathBuf, Rc<Folder>>,
}

/// A folder's own verdict, and the rules for what is in it.
struct Folder {
    verdict: Verdict,
    parent: Option<Rc<Folder>>,
    own_rules: Gitignore,
    /// The paths that the `!` lines of `own_rules` spell out.
    admitted: Vec<PathBuf>,
    git_rules: Gitignore,
    /// The `.gitignore` files above it do not count here.
    is_last_for_git: bool,
    repository: Option<Rc<Path>>,
}

impl<'a> Rules<'a> {
    pub fn new(
        root: &'a Path,
        applied: &'a BTreeSet<PathBuf>,
        indexes: &'a Indexes,
        place: &'a Place,
    ) -> Self {
        let in_repository = *place == Place::Machine && repository_of(root).is_some();
        Self { root, in_repository, place, applied, indexes, folders: HashMap::new() }
    }

    /// `path` is absolute, and only its last part may be a link.
    pub fn verdict(&mut self, path: &Path, is_folder: bool) -> Result<Verdict, SourceError> {
        // Whoever names a folder as the source means it, though it be an ignored `dist`.
        let Some(parent) = path.parent().filter(|_| !self.root.starts_with(path)) else {
            return Ok(Verdict::In);
        };
        let parent = self.folder(parent)?;
        let name = path.file_name().unwrap_or_default();
        let own = parent.chain().map(|it| it.own_rules.matched(path, is_folder));
        let own = own.fold(Match::None, Match::or);
        if parent.verdict == Verdict::Out
            || own.is_ignore()
            || NEVER_PACKED.iter().any(|never| name == *never)
            || self.applied.contains(path)
            || is_folder && is_data_directory(path)
        {
            return Ok(Verdict::Out);
        }
        if name == ".terraform" {
            return Ok(Verdict::Ignored);
        }
        let is_ignored = parent.verdict == Verdict::Ignored || parent.git_ignores(path, is_folder);
        if own.is_whitelist() || !is_ignored {
            return Ok(Verdict::In);
        }
        let index = parent.repository.as_ref().map(|it| self.indexes.of(it)).transpose()?;
        let is_tracked = index.is_some_and(|index| index.get(path).is_some());
        Ok(if is_tracked { Verdict::In } else { Verdict::Ignored })
    }

    /// Whether an ignored folder holds something that git tracks, or that a `!` line spells out.
    pub fn has_exceptions(&mut self, folder: &Path) -> Result<bool, SourceError> {
        let parent = self.folder(folder.parent().unwrap_or(folder))?;
        if parent.chain().flat_map(|it| &it.admitted).any(|path| path.starts_with(folder)) {
            return Ok(true);
        }
        let index = parent.repository.as_ref().map(|it| self.indexes.of(it)).transpose()?;
        Ok(index.is_some_and(|index| index.under(folder).next().is_some()))
    }

    fn folder(&mut self, path: &Path) -> Result<Rc<Folder>, SourceError> {
        if let Some(known) = self.folders.get(path) {
            return Ok(known.clone());
        }
        let has_rules_above = match self.place {
            // Outside a repository nothing says where the parents' rules should stop, so none count.
            Place::Machine => self.in_repository || path != self.root,
            Place::Workspace(top) => path != top,
        };
        let parent = path.parent().filter(|_| has_rules_above);
        let parent = parent.map(|parent| self.folder(parent)).transpose()?;
        // All that a workspace holds was tracked, or has been admitted.
        let follows_git = *self.place == Place::Machine;
        let is_repository = follows_git && path.join(".git").exists();
        let own = own_rules(&path.join(IGNORE_FILE))?;
        let admitted = own.lines().filter_map(|line| line.strip_prefix('!'));
        let git =
            fs::read(path.join(".gitignore")).ok().filter(|_| follows_git).unwrap_or_default();
        let folder = Rc::new(Folder {
            verdict: self.verdict(path, true)?,
            own_rules: patterns(path, own.lines()),
            admitted: admitted.map(|it| path.join(it.trim().trim_start_matches('/'))).collect(),
            git_rules: patterns(path, String::from_utf8_lossy(&git).lines()),
            is_last_for_git: is_repository && self.in_repository,
            repository: match is_repository {
                true => Some(path.into()),
                false => parent.as_ref().and_then(|parent| parent.repository.clone()),
            },
            parent,
        });
        self.folders.insert(path.to_owned(), folder.clone());
        Ok(folder)
    }
}

impl Folder {
    /// Itself, and then the folders above it.
    fn chain(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |folder| folder.parent.as_deref())
    }

    fn git_ignores(&self, path: &Path, is_folder: bool) -> bool {
        let folders =
            successors(Some(self), |it| it.parent.as_deref().filter(|_| !it.is_last_for_git));
        folders
            .map(|it| it.git_rules.matched(path, is_folder))
            .fold(Match::None, Match::or)
            .is_ignore()
    }
}

/// Told by its content, since `apply` does not know what `--data-dir` a scheduler was given.
pub fn is_data_directory(path: &Path) -> bool {
    path.join("secrets.key").exists() && path.join("admin.token").exists()
}

/// Lines in the syntax of `.gitignore`. One that is no pattern matches nothing, as in git.
pub fn patterns(folder: &Path, lines: impl Iterator<Item = impl AsRef<str>>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for line in lines {
        let _ = builder.add_line(None, line.as_ref().trim_start_matches('\u{feff}'));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// To pass over rules that cannot be read would upload what they name.
fn own_rules(path: &Path) -> Result<String, SourceError> {
    match fs::read(path).map(String::from_utf8) {
        Ok(Ok(text)) if !text.contains('\0') => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Ok(_) => Err(SourceError::NotText(path.to_owned())),
        Err(_) if !path.is_file() => Ok(String::new()),
        Err(cause) => Err(SourceError::at(path)(cause)),
    }
}
