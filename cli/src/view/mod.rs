//! All that is printed. Text from elsewhere reaches a terminal only inside a [`Line`].

pub mod access;
pub mod applied;
pub mod failure;
pub mod format;
pub mod inventory;
pub mod json;
mod line;
pub mod out;
pub mod preview;
pub mod resources;
pub mod state;
pub mod table;
pub mod time;
pub mod tree;

pub use line::{Line, Tone, is_unsafe, uncoloured};
