//! The files that clients apply: what each declares, and its documents.

mod documents;
mod edits;
mod manifest;
mod plans;

pub use self::{
    documents::{File, secret},
    edits::{Editor, Features},
    manifest::{APPLIERS, MACHINES, Machine, Manifest, RELEASE, RESIZE, SIDE_APPLIER},
    plans::FILLERS,
};
