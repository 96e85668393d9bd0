//! Shares one copy between equal values.

use std::{
    hash::{DefaultHasher, Hasher},
    sync::{Arc, Mutex, PoisonError, Weak},
};

const SLOTS: usize = 4096;

/// Remembers the latest values, by their hash, for as long as anyone holds them. The resources of a
/// fleet mostly differ in their parameters alone, and would each have a copy of all the rest.
pub struct Interner<T>(Mutex<Vec<Weak<T>>>);

impl<T: PartialEq> Interner<T> {
    /// One that remembers nothing yet.
    #[allow(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// `value`, or an equal one that is in use. `hash` may leave parts of it out.
    pub fn share(&self, value: T, hash: impl FnOnce(&T, &mut DefaultHasher)) -> Arc<T> {
        let mut hasher = DefaultHasher::new();
        hash(&value, &mut hasher);
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        slots.resize_with(SLOTS, Weak::new);
        let slot = &mut slots[hasher.finish() as usize % SLOTS];
        slot.upgrade().filter(|twin| **twin == value).unwrap_or_else(|| {
            let first = Arc::new(value);
            *slot = Arc::downgrade(&first);
            first
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equal_values_are_shared_whatever_their_hash() {
        let interner = Interner::new();
        let [a, b, c] = ["same", "same", "other"].map(|text| interner.share(text, |_, _| ()));
        assert!(Arc::ptr_eq(&a, &b));
        assert_eq!((*a, *c), ("same", "other"));
    }
}
