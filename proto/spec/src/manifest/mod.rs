//! What documents mean: their types, and the rules that tie their parts together.

mod definitions;
mod documents;
mod resolve;
mod resolved;
mod spec;
mod task;

pub use definitions::*;
pub use documents::*;
pub use resolve::resolve;
pub use resolved::*;
pub use spec::*;
pub use task::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
