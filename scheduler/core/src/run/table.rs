//! A run as it is stored and shown: an outline, and a table of results.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use windlass_spec::{JsonMap, Kind};

use crate::{
    Damaged, Digest, Generation, Key, Outputs, Record, RunNumber, RunnerId, TaskIndex, Time, Uid,
    Verb, resource::Inputs,
};

/// One run, active or ended.
#[derive(Clone, Debug, PartialEq)]
pub struct RunTable {
    /// What it is, and how it ended.
    pub header: RunHeader,
    /// The results so far. A task with no row is Pending, or Skipped once the run has ended.
    pub rows: BTreeMap<TaskIndex, TaskRow>,
}

/// All of a run but its results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunHeader {
    /// Its number.
    pub number: RunNumber,
    /// Its plans, in order.
    pub plans: Vec<String>,
    /// What started it.
    pub cause: Cause,
    /// What it is for. A retry has the purpose of the run that it retries.
    pub purpose: Purpose,
    /// Why.
    pub reason: String,
    /// Who asked.
    pub requester: String,
    /// The `request_id` of the call that asked for it; empty if there was none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub request: String,
    /// The run that it retries.
    pub retry_of: Option<RunNumber>,
    /// Its tasks, in plan order.
    pub leaves: Vec<Leaf>,
    /// When it was created.
    pub started: Time,
    /// When it ended.
    pub ended: Option<Time>,
    /// Why nothing new starts. An ended run with none has succeeded.
    pub halt: Option<Halt>,
    /// A cancel has stopped its `finally` tasks too.
    pub(crate) cleanup_cancelled: bool,
    /// It no longer starts or stops anything at its end.
    pub(crate) lifecycle_dropped: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) chores: Vec<Chore>,
    pub(crate) inputs: Inputs,
    pub(crate) previous_params: JsonMap,
    /// The random part of its tasks' idempotency keys.
    pub(crate) token: u64,
}

impl RunHeader {
    /// The generation of the spec that it executes.
    pub fn generation(&self) -> Generation {
        self.inputs.generation
    }

    /// The commit that it is pinned to.
    pub fn commit(&self) -> Option<&str> {
        self.inputs.source.as_ref()?.commit.as_deref()
    }
}

/// What started a run. `Debug` prints the word that users see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    /// The resource's first apply.
    Created,
    /// A change of its spec or inputs.
    Changed,
    /// `windlass trigger`.
    Trigger,
    /// `windlass retry`.
    Retry,
    /// A mark.
    Mark,
    /// `operation.retryPosthook`.
    Operation,
    /// An apply found something that is not started or stopped as declared.
    Lifecycle,
    /// `drift: correct`.
    Drift,
    /// `windlass sync`.
    Sync,
    /// `spec.removed`.
    Removal,
    /// The resource's deletion.
    Delete,
}

/// What a run is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    /// To apply the spec. No other run moves the baseline.
    Apply,
    /// To run a plan by hand.
    Trigger,
    /// To start or stop what is owned.
    Lifecycle,
    /// To bring what is owned back into line.
    Correction,
    /// To destroy what `spec.removed` names.
    Removal,
    /// To clean up, and destroy all that is owned.
    Deletion,
}

/// A leaf that is put in beside a run's plans, to act on an owned thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Chore {
    pub section: Section,
    pub verb: Verb,
    pub task: String,
    /// The generation that says how it is run, and the task's name there.
    pub definition: (Generation, String),
}

/// Why a run starts nothing new. The first cause stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Halt {
    /// A task failed.
    Failed(TaskIndex, Failure),
    /// Someone cancelled it; the text says who and why.
    Cancelled(String),
    /// A change replaced it.
    Superseded,
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunState {
    /// No task has started.
    Pending,
    /// It makes progress.
    Running,
    /// It only waits.
    Waiting,
    /// It ended well.
    Succeeded,
    /// A task failed.
    Failed,
    /// Someone cancelled it.
    Cancelled,
    /// A change replaced it.
    Superseded,
}

/// A run's sections, in order: those of a plan, and those that act on owned things.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Section {
    /// Starts owned things, for a plan with `needsRunning`.
    Start,
    /// Kept by a mark, once it has finished.
    Setup,
    /// Before the work.
    Prehook,
    /// The work.
    Phases,
    /// Applies again the tasks whose things have drifted.
    Correct,
    /// Destroys owned things, newest first.
    Destroy,
    /// After the work has succeeded.
    Posthook,
    /// However the run ends.
    Finally,
    /// Starts or stops owned things as `lifecycle.started` says, however the run ends.
    Lifecycle,
}

impl Section {
    /// Whether it acts on owned things, and belongs to no plan.
    pub fn is_chore(self) -> bool {
        matches!(
            self,
            Self::Start | Self::Correct | Self::Destroy | Self::Lifecycle
        )
    }

    /// What users call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Setup => "setup",
            Self::Prehook => "prehook",
            Self::Phases => "phases",
            Self::Posthook => "posthook",
            Self::Finally => "finally",
            Self::Start => "start",
            Self::Correct => "correct",
            Self::Destroy => "destroy",
            Self::Lifecycle => "lifecycle",
        }
    }
}

/// One use of a task in a run. `Display` prints its path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Leaf {
    /// Its plan; empty in a section that belongs to none.
    pub plan: Arc<str>,
    /// Its section.
    pub section: Section,
    /// Its phase and step, within `phases`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<(Arc<str>, Arc<str>)>,
    /// The task's name.
    pub name: String,
    /// The task's kind.
    pub kind: Kind,
    /// What the task is asked to do.
    pub verb: Verb,
}

impl Leaf {
    pub(crate) fn chore(section: Section, task: &str, kind: Kind, verb: Verb) -> Self {
        Self {
            plan: "".into(),
            section,
            step: None,
            name: task.to_owned(),
            kind,
            verb,
        }
    }

    /// Whether `text` is the task's name, or a longer end of its path.
    pub fn is_called(&self, text: &str) -> bool {
        text == self.name
            || text.contains('/')
                && self
                    .to_string()
                    .strip_suffix(text)
                    .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    }
}

impl fmt::Display for Leaf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.step {
            Some((phase, step)) => write!(f, "{}/{phase}/{step}/{}", self.plan, self.name),
            None if self.plan.is_empty() => write!(f, "{}/{}", self.section.name(), self.name),
            None => write!(f, "{}/{}/{}", self.plan, self.section.name(), self.name),
        }
    }
}

/// One task's result so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskRow {
    /// Where it stands.
    pub state: TaskState,
    /// Its attempts, oldest first. Of a long series, the first and the latest are kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    /// Why it, or its last attempt, failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Box<Failure>>,
    /// Its outputs, once it has succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Arc<Outputs>>,
    /// What it would do, from when it asks for approval until an attempt has used that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Box<Proposal>>,
    /// What it did, once it has succeeded, if its kind says.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) summary: String,
    /// The run that made this result, and the task's place there, if it is not this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_from: Option<(RunNumber, TaskIndex)>,
    /// When its turn came.
    pub entered: Time,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) artifacts: Option<Digest>,
    /// Base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) checkpoint: Option<String>,
    /// The idempotency key of an abandoned attempt, which the task's retry goes on with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) inherited_key: Option<String>,
    /// The attempts that failed. No other end costs a retry.
    #[serde(default)]
    pub(crate) spent: u32,
    /// It failed, and `continueOnError` let the run go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) tolerated: bool,
    /// Its current attempt was under way in a restored backup. A runner that does not have it may
    /// have finished and forgotten it, so it is never sent again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) in_doubt: bool,
    /// Its current attempt has been told to stop.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) cancelling: bool,
}

impl TaskRow {
    pub(crate) fn new(state: TaskState, now: Time) -> Self {
        Self {
            ended: state.has_ended().then_some(now),
            state,
            attempts: Vec::new(),
            failure: None,
            outputs: None,
            proposal: None,
            summary: String::new(),
            kept_from: None,
            entered: now,
            artifacts: None,
            checkpoint: None,
            inherited_key: None,
            spent: 0,
            tolerated: false,
            in_doubt: false,
            cancelling: false,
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    /// What the person is shown.
    pub text: String,
    pub(crate) plan: Digest,
    /// Who approved it.
    pub(crate) granted: Option<String>,
}

/// Where a task stands. Each variant names the state that users see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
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
    /// Waiting for a person.
    Approval {
        /// Of what is to be approved.
        digest: Digest,
        /// What the person is shown.
        message: String,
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<AttemptEnd>,
    /// The sequence number of its last checkpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) checkpoint: Option<u64>,
}

/// The end of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptEnd {
    /// When it was recorded.
    pub time: Time,
    /// What became of it.
    pub outcome: AttemptOutcome,
    /// How many lines it wrote, if its runner said.
    pub log_lines: Option<u64>,
}

/// What became of an attempt. `Debug` prints the word that users see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AttemptOutcome {
    /// It succeeded.
    Succeeded,
    /// It failed.
    Failed,
    /// It paused.
    Yielded,
    /// It was stopped on request.
    Cancelled,
    /// It was cut short.
    Interrupted,
    /// A person gave up on it.
    Abandoned,
}

/// Why a task or an attempt failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// The cause.
    pub message: String,
    /// Trying again would not help.
    pub fatal: bool,
    /// The process's exit code.
    pub exit_code: Option<i32>,
    /// The log's last lines.
    pub log_tail: Vec<String>,
}

impl Failure {
    pub(crate) fn fatal(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            fatal: true,
            ..Self::default()
        }
    }
}

impl RunTable {
    /// Reads what [`crate::Stored::run`] gives; `None` if there is no such run.
    pub fn decode(records: &[Record]) -> Result<Option<Self>, Damaged> {
        let (mut header, mut rows) = (None::<RunHeader>, BTreeMap::new());
        for record in records {
            match record.key {
                Key::Task(_, _, index) => drop(rows.insert(index, record.decode()?)),
                _ => header = Some(record.decode()?),
            }
        }
        Ok(header.map(|header| Self { header, rows }))
    }

    pub(crate) fn header_record(&self, uid: Uid) -> Record {
        let header = &self.header;
        Record::new(
            Key::Run(uid, header.number),
            header,
            header.inputs.is_sensitive(),
        )
    }

    pub(crate) fn task_record(&self, uid: Uid, index: TaskIndex) -> Option<Record> {
        let row = self.rows.get(&index)?;
        let sensitive = row.checkpoint.is_some()
            || row.proposal.is_some()
            || row
                .outputs
                .as_ref()
                .is_some_and(|outputs| outputs.is_sensitive());
        Some(Record::new(
            Key::Task(uid, self.header.number, index),
            row,
            sensitive,
        ))
    }
}
