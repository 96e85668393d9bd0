//! Resources that a task of another resource has applied, and owns.

use super::{
    command::{Applied, Submitted},
    digest::Digest,
    ids::{Name, Uid},
};

/// What ties a child to its parent.
#[derive(Clone, PartialEq)]
pub(crate) struct ParentLink {
    pub parent: Uid,
    /// The key of the parent's inventory item, which outlasts a renaming of the task.
    pub item: String,
    /// Of the document that the parent last applied, with its source.
    pub document: Digest,
    /// Of that document's `operation`, which has fired.
    pub operation: Option<Digest>,
    /// The fleet's revision when the parent first applied it.
    pub adopted: u64,
    /// The fleet's revision when the parent last changed it.
    pub changed: u64,
    /// The fleet's revision when it left the parent's files.
    pub dropped: Option<u64>,
    /// Someone else has changed it since.
    pub edited: bool,
}

/// What an attempt asks about its task's children.
#[derive(Debug)]
pub enum ChildrenCall {
    /// Makes these documents all that the task declares.
    Apply {
        /// The documents.
        documents: Vec<Submitted>,
        /// Why they may be incomplete. Then none is taken if a child would be dropped.
        doubt: Option<String>,
    },
    /// Changes nothing.
    Inspect,
    /// Deletes the children that are dropped, or in an attempt that destroys, all.
    Remove,
}

/// How a task's children stand after a [`ChildrenCall`].
#[derive(Debug, Default)]
pub struct ChildrenReport {
    /// The documents that the call has changed.
    pub changed: Vec<Applied>,
    /// Why one that it declares is left for a later call.
    pub awaited: Option<String>,
    /// What a person must approve before the dropped ones go.
    pub question: Option<String>,
    /// How many children there are, the dropped ones included.
    pub count: usize,
    /// Those that have left the files, and are still there.
    pub dropped: Vec<Name>,
    /// What has been done to the others by hand.
    pub differences: Vec<String>,
    /// Why some that are to be removed will not go by themselves.
    pub failures: Vec<String>,
}
