//! Who may talk to a git host now. Each host and each repository has its own limit, so one that
//! is silent holds up no other.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::remote::Host;

/// OpenSSH's server starts to drop connections when ten are signing in.
const PER_HOST: usize = 8;
const PER_REPOSITORY: usize = 4;

#[derive(Default)]
pub struct Hosts {
    hosts: Mutex<HashMap<Option<Host>, Weak<Semaphore>>>,
    repositories: Mutex<HashMap<String, Weak<RepositoryLimit>>>,
}

struct RepositoryLimit {
    permits: Semaphore,
    /// How many calls have ended in silence.
    silences: AtomicU64,
}

/// One request's access to a repository.
pub struct Queue {
    host: Arc<Semaphore>,
    repository: Arc<RepositoryLimit>,
    earlier_silences: u64,
}

/// The right to one call.
pub struct Permit<'a> {
    repository: &'a RepositoryLimit,
    _permits: [SemaphorePermit<'a>; 2],
}

impl Hosts {
    pub fn queue(&self, url: &str) -> Queue {
        let host = shared(&self.hosts, Host::of(url), || Semaphore::new(PER_HOST));
        let repository = shared(&self.repositories, url.to_owned(), || RepositoryLimit {
            permits: Semaphore::new(PER_REPOSITORY),
            silences: AtomicU64::new(0),
        });
        Queue { host, earlier_silences: repository.silences.load(Ordering::Relaxed), repository }
    }
}

impl Queue {
    /// Gives none if the repository has meanwhile been found silent: otherwise a hundred requests
    /// would each wait for it in turn.
    pub async fn turn(&self) -> Option<Permit<'_>> {
        let repository = &*self.repository;
        let own = repository.permits.acquire().await.ok()?;
        if repository.silences.load(Ordering::Relaxed) != self.earlier_silences {
            return None;
        }
        Some(Permit { repository, _permits: [own, self.host.acquire().await.ok()?] })
    }
}

impl Permit<'_> {
    pub fn report_silence(self) {
        self.repository.silences.fetch_add(1, Ordering::Relaxed);
    }
}

/// The value for `key`, which lasts as long as anyone holds it.
pub fn shared<K: Eq + Hash, V>(
    values: &Mutex<HashMap<K, Weak<V>>>,
    key: K,
    new: impl FnOnce() -> V,
) -> Arc<V> {
    let mut values = values.lock();
    values.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
        let value = Arc::new(new());
        values.retain(|_, value| value.strong_count() > 0);
        values.insert(key, Arc::downgrade(&value));
        value
    })
}
