//! The cached copy of one remote repository.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

use super::{SourceError, git::Git};
use crate::{
    archive::{self, Archive, ArchiveError},
    scratch::{Folder, blocking},
};

const REMEMBERED_TREES: usize = 1024;

/// What a `ref` turned out to be.
pub enum Wanted {
    /// A ref that the remote lists, and the object that it names there.
    Listed { name: String, object: String },
    /// The digits of a commit, or the first of them.
    Commit(String),
}

pub struct Repository {
    path: PathBuf,
    /// The digest of each tree that has been packed.
    digests: HashMap<String, String>,
    _folder: Folder,
}

impl Repository {
    pub async fn create(git: &Git<'_>, folder: Folder) -> Result<Self, SourceError> {
        let path = folder.path().to_owned();
        git.run(&path, &["init", "--quiet", "--bare", "--template="]).await?;
        // An export has to hold the files as they were committed.
        fs::create_dir_all(path.join("info"))?;
        fs::write(path.join("info/attributes"), "* -export-ignore -export-subst -filter\n")?;
        Ok(Self { path, digests: HashMap::new(), _folder: folder })
    }

    /// The commit that `wanted` names, fetched if it is not here yet.
    pub async fn commit(
        &self,
        git: &Git<'_>,
        url: &str,
        wanted: &Wanted,
    ) -> Result<Option<String>, SourceError> {
        let find = async |name: &str| git.object(&self.path, &format!("{name}^{{commit}}")).await;
        let fetch = async |refspecs: &[&str]| {
            let words =
                ["fetch", "--quiet", "--no-tags", "--prune", "--no-write-fetch-head", "--", url];
            git.run(&self.path, &[&words, refspecs].concat()).await
        };
        let (Wanted::Listed { object, .. } | Wanted::Commit(object)) = wanted;
        if let Some(commit) = find(object).await? {
            return Ok(Some(commit));
        }
        match wanted {
            Wanted::Listed { name, .. } => {
                // Named by its target, so that a branch `a` never stands in the way of `a/b`.
                let local = format!("refs/fetched/at-{object}");
                fetch(&[&format!("+{name}:{local}")]).await?;
                find(&local).await
            }
            Wanted::Commit(digits) => {
                // Only some servers hand out a commit by its number, and only by the whole of it.
                if fetch(&[&format!("+{digits}:refs/fetched/at-{digits}")]).await.is_err() {
                    fetch(&["+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"])
                        .await?;
                }
                find(digits).await
            }
        }
    }

    /// The tree of the folder `path` in `commit`.
    pub async fn tree(
        &self,
        git: &Git<'_>,
        commit: &str,
        path: &Path,
    ) -> Result<Option<String>, SourceError> {
        match git.object(&self.path, &format!("{commit}:{}", path.display())).await? {
            Some(object) => git.object(&self.path, &format!("{object}^{{tree}}")).await,
            None => Ok(None),
        }
    }

    /// The digest that `tree` had when it was last packed.
    pub fn digest(&self, tree: &str) -> Option<&String> {
        self.digests.get(tree)
    }

    /// Packs `tree`. Git's own archive has times in it, so the files are packed anew.
    pub async fn pack(&mut self, git: &Git<'_>, tree: &str) -> Result<Archive, SourceError> {
        let folder = git.folder.path().to_owned();
        let export = folder.join("export.tar");
        let output = format!("--output={}", export.display());
        git.run(&self.path, &["archive", "--format=tar", &output, tree]).await?;
        let packed = blocking(move || {
            let root = folder.join("files");
            fs::create_dir(&root).map_err(ArchiveError::Stream)?;
            archive::unpack(File::open(export).map_err(ArchiveError::Stream)?, &root)?;
            Archive::pack_in(&folder, &root, &archive::walk(&root, Path::new(""))?)
        });
        let packed = packed.await?;
        if self.digests.len() >= REMEMBERED_TREES {
            self.digests.clear();
        }
        self.digests.insert(tree.to_owned(), packed.digest.clone());
        Ok(packed)
    }
}
