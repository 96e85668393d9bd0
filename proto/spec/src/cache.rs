//! Shares what is compiled from equal text.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const TEXT_BYTES: usize = 4 << 20;

/// Forgets everything when it is full. That is harmless: entries in use live on in their holders.
pub(crate) struct Cache<T> {
    capacity: usize,
    entries: Mutex<Entries<T>>,
}

struct Entries<T> {
    by_text: BTreeMap<Box<str>, Arc<T>>,
    bytes: usize,
}

impl<T> Cache<T> {
    pub(crate) const fn new(capacity: usize) -> Self {
        Self { capacity, entries: Mutex::new(Entries { by_text: BTreeMap::new(), bytes: 0 }) }
    }

    /// `compile` must depend on nothing but `text`.
    pub(crate) fn get<E>(
        &self,
        text: &str,
        compile: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        if let Some(found) = self.entries().by_text.get(text) {
            return Ok(found.clone());
        }
        let compiled = Arc::new(compile()?);
        let mut entries = self.entries();
        if entries.bytes > TEXT_BYTES || entries.by_text.len() >= self.capacity {
            entries.by_text.clear();
            entries.bytes = 0;
        }
        entries.bytes += text.len();
        entries.by_text.insert(text.into(), compiled.clone());
        Ok(compiled)
    }

    fn entries(&self) -> MutexGuard<'_, Entries<T>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
