//! What clients ask for, and what they are answered.

use windlass_spec::{Document, FieldChange, Labels, Operation, Origin, Problem};

use super::{
    access::{Requester, Token},
    digest::Digest,
    ids::{Generation, Name, RunNumber, Time},
    release::{Freeze, Promote, RevisionRef},
};

/// One call that may change something.
#[derive(Clone, Debug)]
pub struct Command {
    /// Makes the call safe to repeat.
    pub request: Option<RequestId>,
    /// Who asks.
    pub requester: Requester,
    /// What for.
    pub action: Action,
}

/// A client's name for one request.
#[derive(Clone, Debug)]
pub struct RequestId {
    /// The `request_id`.
    pub id: String,
    /// A hash of the call and its content, to tell a repeat from a reuse of the id.
    pub fingerprint: String,
}

/// What a command asks for. Each variant says which [`Reply`] it gets.
#[derive(Clone, Debug)]
pub enum Action {
    /// Stores documents, all or none. [`Reply::Applied`].
    Apply {
        /// The documents.
        documents: Vec<Submitted>,
        /// The resources that the client will prune afterwards.
        pruned: Vec<Name>,
        /// Store nothing, and list the fields that differ.
        dry_run: bool,
    },
    /// Changes metadata or requests an operation. [`Reply::Done`].
    Patch(Name, Patch),
    /// Deletes a resource, or resumes a deletion that has failed. [`Reply::Deleted`].
    Delete {
        /// The resource.
        name: Name,
        /// The etag that it must have.
        etag: Option<String>,
        /// Leave all that it owns standing, and run nothing.
        orphan: bool,
    },
    /// Looks at what a resource owns. [`Reply::Done`].
    Observe(Name),
    /// Looks at what a resource owns, and corrects what differs. [`Reply::Done`].
    Sync(Name),
    /// Deletes a Secret. [`Reply::Deleted`].
    DeleteSecret(Name),
    /// Deletes a version of a Blueprint: the namespace's own, or else the shared one. [`Reply::Deleted`].
    DeleteBlueprint(Name, String),
    /// Holds a resource. [`Reply::Done`].
    Suspend(Name),
    /// Lifts a resource's hold. [`Reply::Done`].
    Resume(Name),
    /// Forgives a concurrency group's failures. [`Reply::Done`].
    ResumeGroup(String),
    /// Lifts the hold that follows a restore. [`Reply::Done`].
    ResumeAll,
    /// Runs a plan by hand. [`Reply::Done`].
    Trigger {
        /// The resource.
        name: Name,
        /// The plan.
        plan: String,
        /// Why; may be empty.
        reason: String,
    },
    /// Retries the latest run. [`Reply::Done`].
    Retry(Name, Retry),
    /// Cancels the active run. [`Reply::Done`].
    Cancel {
        /// The resource.
        name: Name,
        /// The run that the client means.
        run: Option<RunNumber>,
        /// Why; may be empty.
        reason: String,
        /// Give up on Lost attempts.
        abandon: bool,
        /// Let `finally` go on, even if it is what is running.
        keep_finally: bool,
    },
    /// Grants or refuses an approval. [`Reply::Done`].
    Answer(Name, Answer),
    /// Runs an earlier revision. [`Reply::Done`].
    Rollback {
        /// The resource.
        name: Name,
        /// The revision.
        to: RevisionRef,
        /// The generation and the latest run that the client has seen, as far as it says.
        seen: RevisionRef,
        /// Why; may be empty.
        reason: String,
    },
    /// Answers a promotion. [`Reply::Done`].
    Promote(Name, Promote),
    /// Lets one run pass windows and freezes, for this reason. [`Reply::Done`].
    Override(Name, String),
    /// Begins a freeze. [`Reply::Frozen`].
    Freeze(Freeze),
    /// Ends a freeze. [`Reply::Done`].
    Unfreeze {
        /// Its id.
        id: u64,
        /// It may be one that another has begun.
        of_anyone: bool,
    },
    /// Stores a token. [`Reply::Tokens`].
    CreateToken(Token),
    /// Revokes the tokens of a name. [`Reply::Tokens`].
    RevokeTokens {
        /// The name.
        name: String,
        /// Only the one with this id.
        id: Option<String>,
        /// The token of that name that the scheduler has from a file, if there is one.
        from_file: Option<Token>,
    },
}

/// One document of an apply.
#[derive(Clone, Debug)]
pub struct Submitted {
    /// The document.
    pub document: Document,
    /// Where its fields are in the client's text.
    pub origin: Origin,
    /// The uploaded content of its `source.path`.
    pub upload: Option<Digest>,
    /// The etag that the stored resource must have.
    pub etag: Option<String>,
}

/// Changes to a resource that leave its spec alone.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    /// Labels to set.
    pub labels: Labels,
    /// Annotations to set.
    pub annotations: Labels,
    /// Labels to remove.
    pub remove_labels: Vec<String>,
    /// Annotations to remove.
    pub remove_annotations: Vec<String>,
    /// An operation to request.
    pub operation: Option<Operation>,
    /// The etag that the resource must have.
    pub etag: Option<String>,
}

/// A new value under one of these keys, as a label or an annotation, asks for a retry.
pub const MARKS: [&str; 3] =
    ["windlass/retry", "kubernetes.io/change-cause", "tf.galleybyte.com/retry"];

impl Patch {
    /// A key that it sets or removes, and that is no mark. Templates and selectors may read it.
    pub fn key_beyond_marks(&self) -> Option<&str> {
        let set = self.labels.keys().chain(self.annotations.keys());
        let keys = set.chain(&self.remove_labels).chain(&self.remove_annotations);
        keys.map(String::as_str).find(|key| !MARKS.contains(key))
    }
}

/// A retry that a person asks for.
#[derive(Clone, Debug, Default)]
pub struct Retry {
    /// The run that the client means.
    pub run: Option<RunNumber>,
    /// The task or section to start at.
    pub from: Option<String>,
    /// Tasks to leave out.
    pub skip: Vec<String>,
    /// Why; may be empty.
    pub reason: String,
    /// Makes it fire once ever.
    pub id: Option<String>,
    /// Give up on Lost attempts.
    pub abandon: bool,
}

/// A person's answer to an approval.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// Whether it is granted.
    pub granted: bool,
    /// The task's name.
    pub task: Option<String>,
    /// The digest of what the person was shown.
    pub digest: Option<String>,
    /// Why; may be empty.
    pub reason: String,
}

/// The answer to a command that was carried out.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    /// What happened to each document.
    Applied(Vec<Applied>),
    /// A deletion was accepted.
    Deleted {
        /// It is over already.
        gone: bool,
    },
    /// The digests of the tokens that were made or revoked.
    Tokens(Vec<Digest>),
    /// The id of the freeze that was begun.
    Frozen(u64),
    /// Any other request was accepted.
    Done {
        /// The run that it started or concerns; `None` while it waits for its turn.
        run: Option<RunNumber>,
        /// A sentence for people.
        message: String,
    },
}

/// What an apply does to one document.
#[derive(Clone, Debug, PartialEq)]
pub struct Applied {
    /// Resource, Blueprint or Secret.
    pub kind: String,
    /// A shared Blueprint's namespace is empty.
    pub name: Name,
    /// What happens to the stored document.
    pub edit: Edit,
    /// A Resource's generation afterwards.
    pub generation: Option<Generation>,
    /// The plans that will run.
    pub plans: Vec<String>,
    /// Why they will, or why none will.
    pub reason: String,
    /// The fields that differ, in a dry run.
    pub changes: Vec<FieldChange>,
}

/// What happens to a stored document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// There was none.
    Created,
    /// It differs.
    Updated,
    /// It is the same.
    Unchanged,
}

/// Why a command changed nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// Documents are wrong: INVALID_ARGUMENT, with every problem.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Documents(Vec<Problem>),
    /// An argument is wrong: INVALID_ARGUMENT.
    #[error("{0}")]
    Invalid(String),
    /// There is no such thing: NOT_FOUND.
    #[error("{0}")]
    NotFound(String),
    /// It cannot be done as things stand: FAILED_PRECONDITION.
    #[error("{0}")]
    Precondition(String),
    /// It is beyond the requester's namespaces: PERMISSION_DENIED.
    #[error("{0}")]
    Denied(String),
    /// The etag is not the current one: ABORTED.
    #[error("{0}")]
    Conflict(String),
}

/// The answer that a request has had, kept so that a repeat of it takes no effect.
pub(crate) struct Receipt {
    pub time: Time,
    pub fingerprint: String,
    pub reply: Reply,
}
