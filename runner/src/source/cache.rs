//! What earlier requests fetched and packed. Only requests with the same URL and the same
//! credentials share any of it.

use std::{
    collections::{HashMap, VecDeque},
    path::PathBuf,
    sync::Arc,
};

use parking_lot::Mutex;
use windlass_proto::v1::ResolveSource;

use super::{
    Remote, Resolved, SourceError,
    commit::Commit,
    git::Git,
    repository::{Repository, Wanted},
};

const REPOSITORIES: usize = 64;
/// A followed ref, and the branches that are being previewed.
const COMMITS: usize = 4;
const RESULTS: usize = 16_384;

/// All that an archive follows from.
#[derive(PartialEq, Eq, Hash)]
pub struct ResultKey {
    remote: Remote,
    /// That of the ref, and that of any which is merged into it; or of a manifest and its layer.
    objects: Vec<String>,
    path: PathBuf,
    keeps_secrets: bool,
    omit_submodules: bool,
}

impl ResultKey {
    pub fn new(
        remote: Remote,
        objects: Vec<String>,
        path: PathBuf,
        source: &ResolveSource,
    ) -> Self {
        let ResolveSource { keeps_secrets, omit_submodules, .. } = *source;
        Self { remote, objects, path, keeps_secrets, omit_submodules }
    }
}

type Slot = Arc<tokio::sync::Mutex<Option<Cached>>>;

#[derive(Default)]
pub struct Cache {
    /// The most recently used first.
    repositories: Mutex<VecDeque<(Remote, Slot)>>,
    results: Mutex<HashMap<ResultKey, Resolved>>,
}

struct Cached {
    repository: Arc<Repository>,
    /// Many resources follow the folders of one branch, and list it once.
    latest: VecDeque<Arc<Commit>>,
}

impl Cache {
    pub fn result(&self, key: &ResultKey) -> Option<Resolved> {
        self.results.lock().get(key).cloned()
    }

    pub fn remember(&self, key: ResultKey, result: Resolved) {
        let mut results = self.results.lock();
        if results.len() >= RESULTS {
            results.clear();
        }
        results.insert(key, result);
    }

    /// The commit that `wanted` names, if the remote has it.
    pub async fn commit(
        &self,
        git: &Git<'_>,
        wanted: &Wanted,
    ) -> Result<Option<Arc<Commit>>, SourceError> {
        let slot = self.slot(&git.remote);
        let mut slot = git.request.until(slot.lock()).await?;
        let cached = match slot.take() {
            Some(cached) => cached,
            None => Cached {
                repository: Repository::create(git, wanted).await?.into(),
                latest: VecDeque::new(),
            },
        };
        // A fetch that fails may leave lock files behind, so then the copy is dropped.
        let id = cached.repository.commit(git, wanted).await?;
        let cached = slot.insert(cached);
        let Some(id) = id else { return Ok(None) };
        let known = cached.latest.iter().position(|it| it.id == id);
        let commit = match known.and_then(|at| cached.latest.remove(at)) {
            Some(commit) => commit,
            None => Commit::read(git, cached.repository.clone(), id).await?.into(),
        };
        cached.latest.push_front(commit.clone());
        cached.latest.truncate(COMMITS);
        Ok(Some(commit))
    }

    fn slot(&self, remote: &Remote) -> Slot {
        let mut slots = self.repositories.lock();
        let known = slots.iter().position(|(it, _)| it == remote).and_then(|at| slots.remove(at));
        let slot = known.map(|(_, slot)| slot).unwrap_or_default();
        slots.push_front((remote.clone(), slot.clone()));
        slots.truncate(REPOSITORIES);
        slot
    }
}
