//! What runners say.

use std::{collections::BTreeSet, num::NonZeroU64, sync::Arc, time::Duration};

use windlass_spec::{JsonMap, Labels};

use super::{
    ObjectIdentity,
    access::Namespaces,
    digest::Digest,
    ids::{AttemptId, JobId},
    object::Observation,
    outcome::Failure,
    preview::Prediction,
};

/// One event of a runner's stream. A stale or repeated one changes no result.
#[derive(Clone, Debug)]
pub enum Report {
    /// A stream was opened, which ends any older one.
    Hello {
        /// Who it is.
        profile: Profile,
        /// Why it takes no work, if it takes none.
        paused: Option<String>,
        /// The attempts that it holds.
        attempts: BTreeSet<AttemptId>,
    },
    /// Its newest stream ended.
    Disconnected,
    /// It is alive. Every other report says so too.
    Heartbeat,
    /// It takes more or less work.
    Capacity {
        /// Attempts at once.
        slots: u32,
        /// Why it takes none, if it takes none.
        paused: Option<String>,
    },
    /// It has learned the versions of its programs.
    Tools(Labels),
    /// An attempt ended.
    Result {
        /// The attempt.
        attempt: AttemptId,
        /// How many lines it wrote.
        log_lines: u64,
        /// How it ended.
        ending: Ending,
    },
    /// An attempt saves its progress.
    Checkpoint {
        /// The attempt.
        attempt: AttemptId,
        /// Rises within the attempt.
        sequence: u64,
        /// Opaque.
        data: Vec<u8>,
        /// The outputs of its object so far, and those of them that hold a masked value.
        outputs: Option<(JsonMap, Vec<String>)>,
        /// Which object its task has, if that has told.
        identity: Option<Box<ObjectIdentity>>,
    },
    /// A health check finds something new.
    Check {
        /// The check.
        job: JobId,
        /// Whether it passes, if a threshold has been reached.
        passing: Option<bool>,
        /// What its last try found.
        message: String,
    },
    /// A git ref was resolved, or could not be.
    Source {
        /// The request.
        job: JobId,
        /// What was stored, or why nothing was.
        result: Result<Snapshot, String>,
    },
}

/// What a runner announces of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// Its name for people.
    pub name: String,
    /// What selectors match.
    pub labels: Labels,
    /// Whose work it may be given. This is its token's word, and not its own.
    pub namespaces: Namespaces,
    /// The kinds that it can execute. Text, as a newer runner may know more of them.
    pub kinds: BTreeSet<String>,
    /// The revisions, fields and words of those kinds that it knows.
    pub capabilities: BTreeSet<String>,
    /// The versions of its programs, by name.
    pub tools: Labels,
    /// Attempts at once.
    pub slots: u32,
    /// It can resolve git sources.
    pub git: bool,
    /// Its version.
    pub version: String,
    /// Tells one copy of its data directory from another. An older runner announces none.
    pub instance: Option<NonZeroU64>,
}

/// How an attempt ended.
#[derive(Clone, Debug)]
pub enum Ending {
    /// It succeeded.
    Done {
        /// Its outputs.
        outputs: JsonMap,
        /// Those that hold a masked value.
        tainted: Vec<String>,
        /// Its archive of artifacts.
        artifacts: Option<Digest>,
        /// What it found of its object.
        observation: Option<Observation>,
        /// Of the files under its `inputs`, if that was asked for.
        inputs_digest: Option<String>,
    },
    /// Its inputs are as at its last success, so it did nothing.
    Unchanged,
    /// It failed.
    Failed {
        /// Why.
        failure: Failure,
        /// The least pause before the next attempt.
        retry_after: Duration,
    },
    /// It goes on later.
    Yielded {
        /// When.
        after: Duration,
        /// What it waits for.
        message: String,
    },
    /// It goes on once a person has approved what it would do.
    Proposed {
        /// One line.
        message: String,
        /// What it would do.
        text: String,
        /// Its saved plan.
        plan: Digest,
    },
    /// It was a preview.
    Previewed(Box<Prediction>),
    /// It was stopped on request.
    Cancelled,
    /// It was cut short, with an unknown outcome.
    Interrupted(String),
    /// Its outcome is unknown, and it must not be repeated unasked, whatever its `onLost`.
    Unknown(String),
    /// It was never started.
    Declined,
}

/// A stored source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// Its archive.
    pub digest: Digest,
    /// The commit that it came from.
    pub commit: Option<String>,
    /// More about that commit. A run's inputs leave it out.
    pub log: Option<Arc<CommitLog>>,
}

/// What git says of a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommitLog {
    /// Its author's name.
    pub author: String,
    /// The first line of its message.
    pub subject: String,
    /// The first digits of the latest commits that it contains.
    pub ancestors: Vec<String>,
}
