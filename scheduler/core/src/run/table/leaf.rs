//! Where a task stands in a run.

use std::{fmt, hash::Hash, sync::Arc};

use serde::{Deserialize, Serialize};
use windlass_spec::{Interner, Kind};

use crate::{Verb, record::is_default};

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
        matches!(self, Self::Start | Self::Correct | Self::Destroy | Self::Lifecycle)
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub verb: Verb,
}

impl Leaf {
    pub(crate) fn chore(section: Section, task: &str, kind: Kind, verb: Verb) -> Self {
        Self { plan: "".into(), section, step: None, name: task.to_owned(), kind, verb }
    }

    /// One copy for all the runs that have these leaves.
    pub(crate) fn share(leaves: Vec<Self>) -> Arc<Vec<Self>> {
        static KNOWN: Interner<Vec<Leaf>> = Interner::new();
        // Not `shrink_to_fit`, which may leave them where they are.
        let mut fitted = Vec::with_capacity(leaves.len());
        fitted.extend(leaves);
        KNOWN.share(fitted, |leaves, hasher| {
            leaves.iter().for_each(|leaf| (&leaf.plan, &leaf.name).hash(hasher));
        })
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
