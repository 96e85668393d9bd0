//! One task's state and attempts.

use std::{num::NonZeroU64, sync::Arc};

use crate::{
    model::{AttemptOutcome, Digest, Failure, Outputs, RunNumber, RunnerId, TaskIndex, Time, Vote},
    render::Fingerprint,
};

/// Why a task is skipped that `retry --skip` names. It is stored, and so never changes.
const ON_REQUEST: &str = "skipped on request";
/// Why a task is skipped whose `when` is false.
pub(in crate::run) const DISABLED: &str = "`when` is false";

/// One task's result so far.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskRow {
    /// Where it stands.
    pub state: TaskState,
    /// Its attempts, oldest first. Of a long series, the first and the latest are kept.
    pub attempts: Vec<Attempt>,
    /// Why it, or its last attempt, failed.
    pub failure: Option<Box<Failure>>,
    /// Its outputs, once it has succeeded.
    pub outputs: Option<Arc<Outputs>>,
    /// What it would do, from when it asks for approval until an attempt has used that.
    pub proposal: Option<Box<Proposal>>,
    /// What it did, once it has succeeded, if its kind says.
    pub(crate) summary: Box<str>,
    /// The run that made this result, and the task's place there, if it is not this one.
    pub kept_from: Option<(RunNumber, TaskIndex)>,
    /// When its turn came.
    pub entered: Time,
    /// When it ended.
    pub ended: Option<Time>,
    pub(crate) artifacts: Option<Digest>,
    /// Base64.
    pub(crate) checkpoint: Option<String>,
    /// The secrets that its artifacts may hold, as they were when it ran.
    pub(crate) secrets: Vec<String>,
    /// The idempotency key of an abandoned attempt, which the task's retry goes on with.
    pub(crate) inherited_key: Option<Box<str>>,
    /// What its last attempt was given, if it has `rerun: onChange`.
    pub(crate) fingerprint: Option<Box<Fingerprint>>,
    /// It has not run, since its last success stands. Its state is Succeeded.
    pub unchanged: bool,
    /// The attempts that failed. No other end costs a retry.
    pub(crate) spent: u32,
    /// How many of those came before the task last got as far as waiting. Only the later ones,
    /// which failed in a row, count against `retry.attempts`.
    pub(crate) outlasted: u32,
    /// It failed, and `continueOnError` let the run go on.
    pub(crate) tolerated: bool,
    /// Its current attempt was under way in a restored backup. A runner that does not have it may
    /// have finished and forgotten it, so it is never sent again.
    pub(crate) in_doubt: bool,
    /// Its current attempt has been told to stop.
    pub(crate) cancelling: bool,
}

impl TaskRow {
    /// What the task is doing or waiting for, or why it ended as it did.
    pub fn message(&self) -> String {
        let failure = || self.failure.as_ref().map_or("", |failure| &failure.message);
        match &self.state {
            TaskState::Running if self.cancelling => "being cancelled".into(),
            TaskState::Ahead | TaskState::Running | TaskState::Cancelled => String::new(),
            TaskState::Succeeded => self.summary.to_string(),
            TaskState::Queued { unmatched: None, .. } => "waiting for a free slot".into(),
            TaskState::Queued { unmatched: Some(need), .. } => format!("no runner matches: {need}"),
            TaskState::Moving(_) => "its runner went silent; it will move to another".into(),
            TaskState::Retrying(_) => format!("will be tried again after: {}", failure()),
            TaskState::Held => "held back; the resource's status says why".into(),
            TaskState::Failed => failure().into(),
            TaskState::Approval { message, standing, .. } => {
                let standing =
                    if standing.is_empty() { String::new() } else { format!(" ({standing})") };
                let colon = if message.is_empty() { "" } else { ": " };
                format!("waiting for approval{standing}{colon}{message}")
            }
            TaskState::Lost { cause, .. } => format!(
                "lost, outcome unknown: {cause}. Find out what it did, then use \
                 `windlass retry --abandon` or `windlass cancel --abandon`"
            ),
            TaskState::Yielded { message: text, .. }
            | TaskState::Approved(text)
            | TaskState::Skipped(text) => text.clone(),
            TaskState::NotStarted => "not started".into(),
        }
    }

    pub(crate) fn new(state: TaskState, now: Time) -> Self {
        Self {
            ended: state.has_ended().then_some(now),
            state,
            attempts: Vec::new(),
            failure: None,
            outputs: None,
            proposal: None,
            summary: Box::default(),
            kept_from: None,
            entered: now,
            artifacts: None,
            checkpoint: None,
            inherited_key: None,
            fingerprint: None,
            unchanged: false,
            secrets: Vec::new(),
            spent: 0,
            outlasted: 0,
            tolerated: false,
            in_doubt: false,
            cancelling: false,
        }
    }

    /// The row of a task that `retry --skip` names.
    pub(crate) fn left_out(now: Time) -> Self {
        Self::new(TaskState::Skipped(ON_REQUEST.into()), now)
    }

    pub(crate) fn is_left_out(&self) -> bool {
        matches!(&self.state, TaskState::Skipped(why) if why == ON_REQUEST)
    }

    /// Whether its own run has done all that the task asks for.
    pub(crate) fn is_up_to_date(&self) -> bool {
        self.kept_from.is_none()
            && match &self.state {
                TaskState::Skipped(why) => why == DISABLED,
                state => state.has_passed(),
            }
    }

    /// The attempt whose end is not known yet.
    pub fn open_attempt(&self) -> Option<&Attempt> {
        self.attempts.last().filter(|attempt| attempt.end.is_none())
    }

    /// Whether the task has ended in a way that lets its run go on.
    pub(crate) fn is_cleared(&self) -> bool {
        self.state.has_passed() || self.tolerated
    }
}

/// A saved plan that needs a person's approval.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    /// What the person is shown.
    pub text: String,
    pub(crate) plan: Digest,
    /// Who approved it.
    pub(crate) granted: Option<String>,
}

/// Where a task stands. Each variant names the state that users see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskState {
    /// Pending: its turn has not come. Only a row that inherits from an earlier run is in it.
    Ahead,
    /// Pending: it waits for a runner.
    Queued {
        /// Its place in the queue.
        since: Time,
        /// What it needs, if no runner offers that.
        unmatched: Option<String>,
    },
    /// Running.
    Running,
    /// Running: its runner's lease has ended, and it moves to another at this time.
    Moving(Time),
    /// Retrying, at this time.
    Retrying(Time),
    /// Waiting, after a yield.
    Yielded {
        /// When it goes on.
        until: Time,
        /// What it waits for.
        message: String,
    },
    /// Waiting, for a gate that has closed since the run began.
    Held,
    /// Waiting for a person.
    Approval {
        /// Of what is to be approved.
        digest: Digest,
        /// What the person is shown.
        message: String,
        /// The approvals that it has so far.
        votes: Vec<Vote>,
        /// Who has yet to approve, for people; empty if any one approval will do.
        standing: String,
    },
    /// Lost.
    Lost {
        /// What happened.
        cause: String,
    },
    /// Succeeded.
    Succeeded,
    /// Succeeded: an approval was granted; the text says by whom.
    Approved(String),
    /// Failed.
    Failed,
    /// Skipped, for this reason, which lets the run go on.
    Skipped(String),
    /// Skipped: the run was halted before its first attempt.
    NotStarted,
    /// Cancelled.
    Cancelled,
}

impl TaskState {
    /// Whether the state is final.
    pub fn has_ended(&self) -> bool {
        self.has_passed() || matches!(self, Self::Failed | Self::NotStarted | Self::Cancelled)
    }

    /// Whether the task succeeded, or was left out on purpose.
    pub fn has_passed(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Approved(_) | Self::Skipped(_))
    }
}

/// One try of a task. Its id is its task's and its `nonce`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// The random part of its id.
    pub nonce: u64,
    /// Counts the task's attempts, from 1, yields and moves included.
    pub number: u32,
    /// Who it was given to.
    pub runner: RunnerId,
    /// When.
    pub started: Time,
    /// How it ended.
    pub end: Option<AttemptEnd>,
    /// That of its last checkpoint.
    pub(crate) checkpoint_sequence: Option<u64>,
    /// While it is open, the copy of its runner's data directory whose journal would have it.
    pub(crate) instance: Option<NonZeroU64>,
}

/// The end of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttemptEnd {
    /// When it was recorded.
    pub time: Time,
    /// What became of it.
    pub outcome: AttemptOutcome,
    /// How many lines it wrote, if its runner said.
    pub log_lines: Option<u64>,
}
