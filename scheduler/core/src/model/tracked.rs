//! Values that know when they must be stored again.

use std::{mem, ops::Deref};

/// A value that can be changed only in ways that are noticed.
#[derive(Clone, Default)]
pub(crate) struct Tracked<T> {
    value: T,
    changed: bool,
}

impl<T> Tracked<T> {
    /// A value that is as the store has it.
    pub fn new(value: T) -> Self {
        Self { value, changed: false }
    }

    /// Counts as a change, whatever is done with it.
    pub fn edit(&mut self) -> &mut T {
        self.changed = true;
        &mut self.value
    }

    /// Counts as a change only if the value differs.
    pub fn set(&mut self, value: T)
    where
        T: PartialEq,
    {
        if self.value != value {
            *self.edit() = value;
        }
    }

    pub fn into_inner(self) -> T {
        self.value
    }

    /// Whether it has changed since the last call.
    pub fn take_changed(&mut self) -> bool {
        mem::take(&mut self.changed)
    }
}

impl<T> Deref for Tracked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
