//! Values that most of their holders never need.

use std::ops::{Deref, DerefMut};

/// A type with one shared copy of its default value.
pub(crate) trait Blank: Default + 'static {
    fn blank() -> &'static Self;
}

/// A large value that takes only a pointer's room until it is first changed.
#[derive(Default)]
pub(crate) struct Sparse<T>(Option<Box<T>>);

impl<T: Blank> Deref for Sparse<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::blank())
    }
}

impl<T: Blank> DerefMut for Sparse<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}
