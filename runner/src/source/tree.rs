//! A commit together with its submodules. Only those that the source reaches are fetched.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    path::{Path, PathBuf},
    sync::Arc,
};

use windlass_manifests::workspace::{
    Contents, Entry,
    links::{self, Checkout, LinkError, Node},
};

use super::{
    SourceError,
    commit::{Commit, Item},
    git::Git,
    repository::Wanted,
};
use crate::{archive::Archive, scratch::blocking};

pub struct Tree<'a> {
    top: Part<'a>,
    /// By their paths from the top.
    submodules: BTreeMap<PathBuf, Part<'a>>,
    /// The submodules that a clone leaves empty.
    empty: BTreeSet<PathBuf>,
    omits_submodules: bool,
}

/// One repository of the tree.
struct Part<'a> {
    git: Git<'a>,
    commit: Arc<Commit>,
}

/// Why the tree cannot answer.
pub enum Obstacle {
    /// These submodules have to be fetched first: each is a path and a commit.
    Unfetched(Vec<(PathBuf, String)>),
    Link(LinkError),
}

impl From<LinkError> for Obstacle {
    fn from(error: LinkError) -> Self {
        Self::Link(error)
    }
}

impl<'a> Tree<'a> {
    pub fn new(git: Git<'a>, commit: Arc<Commit>, omits_submodules: bool) -> Self {
        Self {
            top: Part { git, commit },
            submodules: BTreeMap::new(),
            empty: BTreeSet::new(),
            omits_submodules,
        }
    }

    /// Packs the workspace of the folder `path`, if there is such a folder.
    pub async fn pack(
        mut self,
        path: &Path,
        keeps_secrets: bool,
    ) -> Result<Option<Archive>, SourceError> {
        loop {
            let contents = links::find_folder(&mut self, path)
                .and_then(|found| found.map(|it| links::workspace(&mut self, &it)).transpose());
            match contents {
                Ok(None) => return Ok(None),
                Ok(Some(contents)) => return self.export(contents, keeps_secrets).await.map(Some),
                Err(Obstacle::Link(error)) => return Err(error.into()),
                Err(Obstacle::Unfetched(submodules)) => {
                    for (path, id) in submodules {
                        match self.fetch(&path, id).await {
                            Ok(Some(part)) => _ = self.submodules.insert(path, part),
                            Ok(None) => _ = self.empty.insert(path),
                            Err(cause) => {
                                return Err(SourceError::Submodule { path, cause: cause.into() });
                            }
                        }
                    }
                }
            }
        }
    }

    async fn fetch(&self, path: &Path, id: String) -> Result<Option<Part<'a>>, SourceError> {
        if self.omits_submodules {
            return Ok(None);
        }
        let (_, parent, within) = self.locate(path);
        let Some(url) = parent.commit.submodule_url(&parent.git, within).await? else {
            return Ok(None);
        };
        let request = self.top.git.request;
        let git =
            Git::new(request, self.top.git.remote.submodule(&parent.git.remote, &url)?).await?;
        let wanted = Wanted::look_up(&git, &id).await?;
        let commit = request.sources.cache.commit(&git, &wanted).await?;
        Ok(Some(Part { git, commit: commit.ok_or(SourceError::NoSuchRef(id))? }))
    }

    /// Each repository is checked out into a folder of its own, so none can write into another.
    async fn export(
        &self,
        mut contents: Contents,
        keeps_secrets: bool,
    ) -> Result<Archive, SourceError> {
        let request = self.top.git.request;
        let folder = request.sources.services.scratch.folder()?;
        let mut checkouts = BTreeMap::new();
        for entry in contents.values_mut() {
            if let Entry::File(file) = entry {
                let (prefix, part, within) = self.locate(file);
                let count = checkouts.len();
                let (_, into, paths) = (checkouts.entry(prefix)).or_insert_with(|| {
                    (part, folder.path().join(count.to_string()), BTreeSet::new())
                });
                paths.insert(within.to_owned());
                *file = into.join(within);
            }
        }
        for (Part { git, commit }, into, paths) in checkouts.into_values() {
            commit.check_out(git, paths.into_iter().collect(), &into).await?;
        }
        let _permit = request.until(request.sources.local_work.acquire()).await?;
        let pack = move || super::pack(folder.path(), contents, keeps_secrets);
        Ok(blocking(pack).await?)
    }

    /// The innermost repository that holds `path`: its own path, itself, and `path` within it.
    fn locate<'p>(&self, path: &'p Path) -> (&Path, &Part<'a>, &'p Path) {
        let submodule = path.ancestors().find_map(|above| {
            let (prefix, part) = self.submodules.get_key_value(above)?;
            Some((prefix.as_path(), part, path.strip_prefix(prefix).ok()?))
        });
        submodule.unwrap_or((Path::new(""), &self.top, path))
    }
}

/// The items at or under `path`.
fn under<'c>(commit: &'c Commit, path: &Path) -> impl Iterator<Item = (&'c PathBuf, &'c Item)> {
    let from = commit.items.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
    from.take_while(move |(it, _)| it.starts_with(path))
}

impl Checkout for Tree<'_> {
    type Error = Obstacle;

    fn node(&mut self, path: &Path) -> Result<Node, Obstacle> {
        let (_, part, within) = self.locate(path);
        Ok(match under(&part.commit, within).next() {
            None => Node::Missing,
            Some((first, _)) if first != within => Node::Folder,
            Some((_, Item::File)) => Node::File,
            Some((_, Item::Link(target))) => Node::Link(target.clone()),
            Some((_, Item::Submodule(_))) if self.empty.contains(path) => Node::Folder,
            Some((_, Item::Submodule(id))) => {
                return Err(Obstacle::Unfetched(vec![(path.to_owned(), id.clone())]));
            }
        })
    }

    fn files(&mut self, path: &Path) -> Result<Vec<PathBuf>, Obstacle> {
        let (mut files, mut unfetched) = (Vec::new(), Vec::new());
        let mut pending = vec![path.to_owned()];
        while let Some(path) = pending.pop() {
            let (prefix, part, within) = self.locate(&path);
            for (path, item) in under(&part.commit, within) {
                let path = prefix.join(path);
                match item {
                    Item::File | Item::Link(_) => files.push(path),
                    Item::Submodule(_) if self.submodules.contains_key(&path) => pending.push(path),
                    Item::Submodule(_) if self.empty.contains(&path) => {}
                    Item::Submodule(id) => unfetched.push((path, id.clone())),
                }
            }
        }
        // In the order of a walk of the disk, which decides which link to a folder gets the copy.
        files.sort();
        if unfetched.is_empty() { Ok(files) } else { Err(Obstacle::Unfetched(unfetched)) }
    }
}
