//! From files and folders to one apply, for `windlass apply` and for the task kind `Manifests`.
//!
//! [`Files::read`] and [`Unparsed::parse`] give [`Texts`], with other tools' files converted.
//! [`Manifests::check`] makes documents of them, and a [`Selector`] says which files go into each
//! [`LocalSource`]. All of it blocks, and none of it calls a scheduler.

mod documents;
mod error;
mod files;
mod import;
mod read;
mod source;
mod subfolders;
mod tasks;
mod template;
mod texts;
mod unparsed;
pub mod workspace;

pub use documents::{LocalSource, Manifests, Stray};
pub use error::Error;
pub use files::{Files, Place};
pub use source::{Selection, Selector};
pub use tasks::StoredBlueprints;
pub use texts::Texts;
pub use unparsed::Unparsed;
