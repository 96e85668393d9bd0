//! The files of one commit, and checking them out as `git clone` would.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use windlass_manifests::workspace::lfs;

use super::{
    SourceError,
    git::{Command, Git},
    log::Log,
    repository::Repository,
};
use crate::{
    archive::{self, ArchiveError},
    process::find_program,
    scratch::{Folder, blocking},
};

const INDEX: &str = "index";

pub enum Item {
    File,
    Link(PathBuf),
    /// With the commit that it is pinned to.
    Submodule(String),
}

pub struct Commit {
    /// For a merge that is only previewed, that of its tree.
    pub id: String,
    pub log: Arc<Log>,
    pub items: BTreeMap<PathBuf, Item>,
    repository: Arc<Repository>,
    /// Holds an index of the commit, through which a checkout sees every `.gitattributes`.
    folder: Folder,
    /// The commit that it was last merged into, and what that gave.
    merged: tokio::sync::Mutex<Option<(String, Arc<Self>)>>,
}

impl Commit {
    pub async fn read(
        git: &Git<'_>,
        repository: Arc<Repository>,
        id: String,
    ) -> Result<Self, SourceError> {
        let log = Log::read(git, &repository, &id).await?;
        Self::list(git, repository, id, log.into()).await
    }

    /// The files that merging `branch`, which is called `name`, would give.
    pub async fn merge(
        &self,
        git: &Git<'_>,
        branch: &Self,
        name: &str,
    ) -> Result<Arc<Self>, SourceError> {
        let mut known = git.request.until(branch.merged.lock()).await?;
        if let Some((_, merged)) = known.as_ref().filter(|(base, _)| *base == self.id) {
            return Ok(merged.clone());
        }
        let words = ["merge-tree", "--write-tree", "--no-messages", &self.id, &branch.id];
        let tree = git.run(self.repository.command(&words)).await.map_err(|error| match error {
            SourceError::Git(why) if why.is_empty() => {
                SourceError::Merge(name.into(), "they conflict".into())
            }
            SourceError::Git(why) => SourceError::Merge(name.into(), why),
            other => other,
        })?;
        let tree = String::from_utf8_lossy(&tree).trim().to_owned();
        let merged =
            Arc::new(Self::list(git, self.repository.clone(), tree, branch.log.clone()).await?);
        *known = Some((self.id.clone(), merged.clone()));
        Ok(merged)
    }

    async fn list(
        git: &Git<'_>,
        repository: Arc<Repository>,
        id: String,
        log: Arc<Log>,
    ) -> Result<Self, SourceError> {
        let folder = git.request.sources.services.scratch.folder()?;
        let (index, links) = (folder.path().join(INDEX), folder.path().join("links"));
        fs::create_dir(&links)?;
        git.run(repository.command_in(&links, &index, &["read-tree", &id])).await?;
        let words = &["ls-files", "--stage", "-z"];
        let listing = git.run(repository.command_in(&links, &index, words)).await?;
        let (mut items, paths) = blocking(move || parse_index(&listing)).await;
        if !paths.is_empty() {
            let words = &["checkout-index", "-z", "--stdin"];
            git.run(Command { paths: &paths, ..repository.command_in(&links, &index, words) })
                .await?;
            let read =
                move |path| fs::read_link(links.join(&path)).map(|it| (path, Item::Link(it)));
            let targets = blocking(|| paths.into_iter().map(read).collect::<Result<Vec<_>, _>>());
            items.extend(targets.await?);
        }
        Ok(Self { id, log, items, repository, folder, merged: Default::default() })
    }

    /// The URL of the submodule at `path`, unless `git clone --recurse-submodules` leaves it empty.
    pub async fn submodule_url(
        &self,
        git: &Git<'_>,
        path: &Path,
    ) -> Result<Option<String>, SourceError> {
        if !self.items.contains_key(Path::new(".gitmodules")) {
            return Ok(None);
        }
        let blob = format!("--blob={}:.gitmodules", self.id);
        let words = ["config", "--no-includes", "-z", "--list", &blob];
        let settings = git.run(self.repository.command(&words)).await?;
        let settings = String::from_utf8_lossy(&settings);
        let settings: BTreeMap<_, _> =
            settings.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
        let section = (settings.iter().filter(|(_, value)| Path::new(value) == path))
            .find_map(|(key, _)| key.strip_suffix(".path"))
            .ok_or(SourceError::NoSubmoduleUrl)?;
        let get = |key| settings.get(format!("{section}.{key}").as_str()).copied();
        if get("update") == Some("none") {
            return Ok(None);
        }
        Ok(Some(get("url").ok_or(SourceError::NoSubmoduleUrl)?.to_owned()))
    }

    /// Writes the files at `paths` into the new folder `into`.
    pub async fn check_out(
        &self,
        git: &Git<'_>,
        paths: Vec<PathBuf>,
        into: &Path,
    ) -> Result<(), SourceError> {
        fs::create_dir(into)?;
        let index = self.folder.path().join(INDEX);
        let command = |words| self.repository.command_in(into, &index, words);
        git.run(Command { paths: &paths, ..command(&["checkout-index", "-z", "--stdin"]) }).await?;

        let root = into.to_owned();
        let pointers = blocking(move || {
            let pointer = |path: PathBuf| Some((lfs::content_size(&root.join(&path))?, path));
            paths.into_iter().filter_map(pointer).collect::<Vec<_>>()
        });
        let mut pointers = pointers.await;
        if pointers.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = pointers.iter().map(|(_, path)| path.clone()).collect();
        let words = &["check-attr", "--cached", "-z", "--stdin", "filter"];
        let attributes = git.run(Command { paths: &paths, ..command(words) }).await?;
        let filtered = lfs::filtered(&attributes);
        pointers.retain(|(_, path)| filtered.contains(path));
        self.download(git, pointers, into).await
    }

    /// Puts the content in place of LFS pointers, each of which comes with the content's size.
    async fn download(
        &self,
        git: &Git<'_>,
        pointers: Vec<(u64, PathBuf)>,
        into: &Path,
    ) -> Result<(), SourceError> {
        let Some((largest_bytes, largest)) = pointers.iter().max().cloned() else {
            return Ok(());
        };
        let (sizes, paths): (Vec<_>, Vec<_>) = pointers.into_iter().unzip();
        if sizes.into_iter().fold(0, u64::saturating_add) > archive::MAX_BYTES {
            return Err(ArchiveError::TooLarge { largest, largest_bytes }.into());
        }
        if find_program("git-lfs", &git.request.sources.services.variables, into).is_none() {
            return Err(SourceError::NoLfs(largest));
        }
        // Git would take a pointer for a file that is up to date.
        for path in &paths {
            tokio::fs::remove_file(into.join(path)).await?;
        }
        // Unlike `checkout-index`, `checkout` downloads in batches. It writes the index.
        let index = into.with_extension(INDEX);
        tokio::fs::copy(self.folder.path().join(INDEX), &index).await?;
        let words = [
            "-c",
            "filter.lfs.process=git-lfs filter-process",
            "-c",
            "filter.lfs.required=true",
            "--literal-pathspecs",
            "checkout",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        let command = self.repository.command_in(into, &index, &words);
        git.call(Command { paths: &paths, ..command }).await.map(drop)
    }
}

/// The files and submodules in the output of `git ls-files --stage -z`, and the paths of its links.
fn parse_index(listing: &[u8]) -> (BTreeMap<PathBuf, Item>, Vec<PathBuf>) {
    let (mut items, mut links) = (BTreeMap::new(), Vec::new());
    for line in listing.split(|byte| *byte == 0) {
        let Some(tab) = memchr::memchr(b'\t', line) else { continue };
        let path = PathBuf::from(OsStr::from_bytes(&line[tab + 1..]));
        let fields = String::from_utf8_lossy(&line[..tab]);
        let mut fields = fields.split(' ');
        match (fields.next(), fields.next()) {
            (Some("120000"), _) => links.push(path),
            (Some("160000"), Some(id)) => _ = items.insert(path, Item::Submodule(id.to_owned())),
            _ => _ = items.insert(path, Item::File),
        }
    }
    (items, links)
}
