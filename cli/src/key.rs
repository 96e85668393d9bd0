//! What names a resource.

pub use windlass_client::{ALL_NAMESPACES, Key};

/// The first few names, and how many more there are.
pub fn some_of<'a>(keys: impl IntoIterator<Item = &'a Key>) -> String {
    let mut keys = keys.into_iter();
    let named: Vec<_> = keys.by_ref().take(5).map(Key::to_string).collect();
    match keys.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
