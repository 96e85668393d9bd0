//! One owned thing, with all that is needed to look at it and destroy it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use windlass_spec::{Kind, Reference, Task};

use super::{Context, Outputs, Spec, context::secret_context};
use crate::{Digest, Generation, Name, Time, Workspace, fleet::Secret};

/// What a task is asked to do to its thing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    /// Do the task's work.
    #[default]
    Apply,
    /// Look, and change nothing.
    Observe,
    /// Start it, if it is stopped.
    Start,
    /// Stop it, if it runs.
    Stop,
    /// Remove it.
    Destroy,
    /// Remove the parts that its task no longer declares.
    Prune,
}

/// The state in which a thing was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectState {
    /// It does not exist.
    Absent,
    /// It runs.
    Running,
    /// It exists, and does not run.
    Stopped,
    /// It is on its way to another state.
    Changing,
    /// Its service says that it is broken.
    Error,
    /// Its service cannot say.
    Unknown,
}

/// What one look at a thing found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Observation {
    /// Its state, if its kind has states.
    pub state: Option<ObjectState>,
    /// The service's own word for that, and its reason.
    pub detail: String,
    /// How it differs from what its task declares.
    pub differences: Vec<String>,
    /// It has parts that its task no longer declares.
    pub surplus: bool,
    /// The parts that the attempt deleted, whichever task had made them.
    pub deleted_parts: Vec<String>,
}

/// One owned thing, as users see it.
#[derive(Clone, Debug)]
pub struct ItemStatus<'a> {
    /// Its task.
    pub task: &'a str,
    /// Names it for as long as it lasts, whatever its task is called.
    pub key: &'a str,
    /// Its task's kind.
    pub kind: Kind,
    /// A deletion destroys it.
    pub destroyable: bool,
    /// What was last found of it, and when.
    pub seen: Option<&'a (Time, Observation)>,
    /// All the ways in which it differs from the spec, its state included.
    pub drift: Vec<String>,
    /// Why it could not be started, stopped, corrected, destroyed or looked at.
    pub fault: Option<&'a str>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct ItemRecord {
    /// Rises in the order in which things were first attempted.
    pub order: u32,
    /// The idempotency key of every attempt on it.
    pub key: String,
    pub attempted: Attempted,
    /// Base64.
    pub checkpoint: Option<String>,
    pub outputs: Option<Arc<Outputs>>,
    /// Its task has succeeded at least once.
    pub made: bool,
    pub seen: Option<(Time, Observation)>,
    /// A run found it stopped and left it so, and it has not been seen otherwise since.
    pub left_stopped: bool,
    /// Why the last look at it failed.
    pub check_error: Option<String>,
    pub fault: Option<Fault>,
    /// What other tasks have deleted since a plan last applied it, which it must not miss.
    pub deleted_parts: BTreeSet<String>,
}

/// What its task was last given.
#[derive(Clone, PartialEq)]
pub(crate) struct Attempted {
    pub generation: Generation,
    /// The task's name in that generation.
    pub task: String,
    /// The plan that applies the spec with it; `None` if it has only been run by hand.
    pub plan: Option<String>,
    /// All but Secrets, which are read at each attempt.
    pub context: Context,
    pub archives: Vec<Digest>,
    pub checksum: Digest,
}

/// Why a thing keeps its resource from being Ready.
#[derive(Clone, PartialEq)]
pub(crate) struct Fault {
    pub verb: Verb,
    pub message: String,
}

pub(crate) struct Item {
    pub record: ItemRecord,
    /// The generation and the definition that `record.attempted` names.
    pub spec: Arc<Spec>,
    pub task: Arc<Task>,
}

impl Item {
    pub fn state(&self) -> Option<ObjectState> {
        self.record.seen.as_ref()?.1.state
    }

    /// The state that `lifecycle.started` asks of it.
    pub fn wanted(&self, started: Option<bool>) -> Option<ObjectState> {
        let started = started.filter(|_| self.task.verbs().start_stop)?;
        Some(if started { ObjectState::Running } else { ObjectState::Stopped })
    }

    /// Whether it is what the spec's plans have made, and so is held to the spec.
    pub fn is_declared(&self) -> bool {
        self.record.made && self.record.attempted.plan.is_some()
    }

    /// Whether its task would have to run again to bring it into line.
    pub fn needs_apply(&self) -> bool {
        let differs = |(_, seen): &(Time, Observation)| {
            seen.state == Some(ObjectState::Absent) || !seen.differences.is_empty()
        };
        self.is_declared() && self.record.seen.as_ref().is_some_and(differs)
    }

    /// All the ways in which it was last seen to differ from the spec.
    pub fn drift(&self, started: Option<bool>) -> Vec<String> {
        let Some((_, seen)) = self.record.seen.as_ref().filter(|_| self.is_declared()) else {
            return Vec::new();
        };
        let state = match (seen.state, self.wanted(started)) {
            (Some(ObjectState::Absent), _) => Some("it no longer exists"),
            (Some(ObjectState::Running), Some(ObjectState::Stopped)) => {
                Some("it is running, and should be stopped")
            }
            (Some(ObjectState::Stopped), Some(ObjectState::Running)) => {
                Some("it is stopped, and should be running")
            }
            _ => None,
        };
        state.map(str::to_owned).into_iter().chain(seen.differences.clone()).collect()
    }

    /// What its task was last given, with Secrets as they are now.
    pub fn context(&self, secrets: &BTreeMap<Name, Secret>) -> Result<Context, String> {
        let frozen = self.record.attempted.context.clone();
        secret_context(frozen, self.task.references(), secrets, self.spec.namespace())
    }

    pub fn workspace(&self) -> Workspace {
        let files = self.spec.files().cloned().unwrap_or_default();
        Workspace { archives: self.record.attempted.archives.clone(), files }
    }

    /// The Secrets that it needs, as its templates spell them.
    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        let references = self.task.references().iter();
        references
            .filter(|reference| is_secret(reference))
            .filter_map(|Reference(path)| path.get(1))
    }
}

pub(crate) fn is_secret(Reference(path): &Reference) -> bool {
    path.first().is_some_and(|root| root == "secrets")
}
