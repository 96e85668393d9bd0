//! Git sources: from a URL, a ref and a path to a commit and a stored archive.

mod git;
mod repository;

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    path::Path,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use reqwest::Url;
use tokio::{sync::Semaphore, time::Instant};
use tokio_util::sync::CancellationToken;
use windlass_proto::v1::{ResolveSource, SourceReport};

use self::{
    git::Git,
    repository::{Repository, Wanted},
};
use crate::{
    archive::{self, Archive, ArchiveError},
    attempt::Masks,
    process::{SpawnError, find_program},
    services::Services,
};

const TIMEOUT: Duration = Duration::from_secs(600);
const AT_ONCE: usize = 8;
const CACHED_REPOSITORIES: usize = 64;

#[derive(Debug, thiserror::Error)]
enum SourceError {
    #[error("`{0}` is not the URL of a git repository")]
    Url(String),
    #[error("`{0}` is not the name of a branch, a tag or a commit")]
    Ref(String),
    #[error("the repository has no branch, tag or commit `{0}`")]
    NoSuchRef(String),
    #[error("commit {commit} has no folder `{path}`")]
    NoSuchFolder { commit: String, path: String },
    #[error("the Secret's username, password or token holds a line break")]
    Credentials,
    #[error("git failed: {0}")]
    Git(String),
    #[error("git did not finish within 10 minutes")]
    TimedOut,
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error("cannot use the runner's disk: {0}")]
    Disk(io::Error),
}

impl From<io::Error> for SourceError {
    fn from(cause: io::Error) -> Self {
        Self::Disk(cause)
    }
}

/// Where archives are kept.
trait Store: Sync {
    fn has(&self, digest: &str) -> impl Future<Output = Result<bool, ArchiveError>> + Send;
    fn put(&self, archive: &Archive) -> impl Future<Output = Result<(), ArchiveError>> + Send;
}

impl Store for crate::link::Link {
    async fn has(&self, digest: &str) -> Result<bool, ArchiveError> {
        self.transfer(|blobs| archive::is_stored(blobs, digest)).await
    }

    async fn put(&self, packed: &Archive) -> Result<(), ArchiveError> {
        self.transfer(|blobs| archive::upload(blobs, packed)).await
    }
}

/// A cache is shared only by requests with the same URL and the same credentials.
type CacheKey = (String, BTreeMap<String, String>);
type Slot = Arc<tokio::sync::Mutex<Option<Repository>>>;

/// Resolves git sources.
pub struct Sources {
    services: Arc<Services>,
    permits: Semaphore,
    /// The most recently used first.
    repositories: Mutex<VecDeque<(CacheKey, Slot)>>,
}

impl Sources {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, permits: Semaphore::new(AT_ONCE), repositories: Mutex::default() }
    }

    /// Whether `git` is installed.
    pub fn is_available(&self) -> bool {
        find_program("git", &self.services.variables, Path::new("")).is_some()
    }

    pub async fn resolve(&self, request: ResolveSource, stop: &CancellationToken) -> SourceReport {
        self.resolve_into(&self.services.link, request, stop).await
    }

    async fn resolve_into(
        &self,
        store: &impl Store,
        request: ResolveSource,
        stop: &CancellationToken,
    ) -> SourceReport {
        let mut report =
            SourceReport { resolution_id: request.resolution_id.clone(), ..Default::default() };
        match self.try_resolve(store, &request, stop).await {
            Ok(resolved) => (report.commit, report.digest) = resolved,
            Err(error) => report.error = masks(&request).message(&error.to_string()),
        }
        report
    }

    async fn try_resolve(
        &self,
        store: &impl Store,
        request: &ResolveSource,
        stop: &CancellationToken,
    ) -> Result<(String, String), SourceError> {
        let ResolveSource { url, r#ref: name, .. } = request;
        if url.is_empty() || url.starts_with('-') || url.contains(char::is_control) {
            return Err(SourceError::Url(url.clone()));
        }
        if name.starts_with(['-', '+'])
            || name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        {
            return Err(SourceError::Ref(name.clone()));
        }
        let name = if name.is_empty() { "HEAD" } else { name };
        let path = archive::inside(Path::new(&request.path))?;
        let git =
            || Git::new(&self.services, url, &request.credentials, stop, Instant::now() + TIMEOUT);

        // The remote is asked every time, so that revoked credentials get nothing from the cache.
        let wanted = {
            let _permit = until(stop, self.permits.acquire()).await?;
            look_up(&git()?, url, name).await?
        };
        // No permit is held while waiting here, so one slow repository cannot take them all.
        let slot = self.slot(request);
        let mut cached = until(stop, slot.lock()).await?;
        let _permit = until(stop, self.permits.acquire()).await?;
        let git = git()?;
        let repository = match cached.take() {
            Some(repository) => repository,
            None => Repository::create(&git, self.services.scratch.folder()?).await?,
        };
        // A fetch that fails may leave lock files behind, so then the copy is dropped.
        let commit = repository.commit(&git, url, &wanted).await?;
        let repository = cached.insert(repository);

        let commit = commit.ok_or_else(|| SourceError::NoSuchRef(name.to_owned()))?;
        let Some(tree) = repository.tree(&git, &commit, &path).await? else {
            return Err(SourceError::NoSuchFolder { commit, path: request.path.clone() });
        };
        if let Some(digest) = repository.digest(&tree)
            && until(stop, store.has(digest)).await??
        {
            return Ok((commit, digest.clone()));
        }
        let packed = repository.pack(&git, &tree).await?;
        until(stop, store.put(&packed)).await??;
        Ok((commit, packed.digest))
    }

    fn slot(&self, request: &ResolveSource) -> Slot {
        let key = (request.url.clone(), request.credentials.clone());
        let mut slots = self.repositories.lock();
        let known =
            slots.iter().position(|(other, _)| *other == key).and_then(|at| slots.remove(at));
        let slot = known.map(|(_, slot)| slot).unwrap_or_default();
        slots.push_front((key, slot.clone()));
        slots.truncate(CACHED_REPOSITORIES);
        slot
    }
}

/// A stop comes when the stream has ended, so nobody reads the error that it gives.
async fn until<T>(
    stop: &CancellationToken,
    work: impl Future<Output = T>,
) -> Result<T, SourceError> {
    stop.run_until_cancelled(work).await.ok_or(SourceError::TimedOut)
}

/// Asks the remote what `name` is. As in git itself, a tag comes before a branch.
async fn look_up(git: &Git<'_>, url: &str, name: &str) -> Result<Wanted, SourceError> {
    let candidates = ["", "refs/tags/", "refs/heads/"].map(|prefix| format!("{prefix}{name}"));
    let listing = git.run(&git.folder.path().join("none"), &["ls-remote", "--", url, name]).await?;
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    // A pinned commit must not be shadowed by a branch that is named like it.
    if name.len() == 40 && is_hex(name) {
        return Ok(Wanted::Commit(name.to_owned()));
    }
    for candidate in candidates {
        let mut refs = listing.lines().filter_map(|line| line.split_once('\t'));
        if let Some((object, _)) = refs.find(|&(object, name)| name == candidate && is_hex(object))
        {
            return Ok(Wanted::Listed { name: candidate, object: object.to_owned() });
        }
    }
    if (7..40).contains(&name.len()) && is_hex(name) {
        return Ok(Wanted::Commit(name.to_owned()));
    }
    Err(SourceError::NoSuchRef(name.to_owned()))
}

fn masks(request: &ResolveSource) -> Masks {
    let mut masks = Masks::new(request.credentials.values());
    if let Ok(url) = Url::parse(&request.url) {
        masks.add(url.password().unwrap_or_default());
    }
    masks
}

#[cfg(test)]
mod tests;
