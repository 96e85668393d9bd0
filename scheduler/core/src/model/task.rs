//! Where a task stands in a run.

use std::{fmt, hash::Hash, sync::Arc};

use windlass_spec::{Interner, Kind};

use super::object::Verb;

/// A run's sections, in order: those of a plan, and those that act on managed objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// Starts managed objects, for a plan with `needsRunning`.
    Start,
    /// Kept by a mark, once it has finished.
    Setup,
    /// Before the work.
    Prehook,
    /// The work.
    Phases,
    /// Applies again the tasks whose objects have drifted.
    Correct,
    /// Destroys managed objects, in the reverse of their plan's order.
    Destroy,
    /// After the work has succeeded.
    Posthook,
    /// However the run ends.
    Finally,
    /// Starts or stops managed objects as `lifecycle.started` says, however the run ends.
    Lifecycle,
}

impl Section {
    /// Whether it acts on managed objects, and belongs to no plan.
    pub fn is_inventory_action(self) -> bool {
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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskInstance {
    /// Its plan; empty in a section that belongs to none.
    pub plan: Arc<str>,
    /// Its section.
    pub section: Section,
    /// Its phase and step, within `phases`.
    pub step: Option<(Arc<str>, Arc<str>)>,
    /// The task's name.
    pub name: String,
    /// The task's kind.
    pub kind: Kind,
    /// What the task is asked to do.
    pub verb: Verb,
}

impl TaskInstance {
    pub(crate) fn inventory_action(section: Section, task: &str, kind: Kind, verb: Verb) -> Self {
        Self { plan: "".into(), section, step: None, name: task.to_owned(), kind, verb }
    }

    /// One copy for all the runs that have these task instances.
    pub(crate) fn share(instances: Vec<Self>) -> Arc<Vec<Self>> {
        static KNOWN: Interner<Vec<TaskInstance>> = Interner::new();
        // Not `shrink_to_fit`, which may leave them where they are.
        let mut fitted = Vec::with_capacity(instances.len());
        fitted.extend(instances);
        KNOWN.share(fitted, |instances, hasher| {
            instances.iter().for_each(|instance| (&instance.plan, &instance.name).hash(hasher));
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

impl fmt::Display for TaskInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.step {
            Some((phase, step)) => write!(f, "{}/{phase}/{step}/{}", self.plan, self.name),
            None if self.plan.is_empty() => write!(f, "{}/{}", self.section.name(), self.name),
            None => write!(f, "{}/{}/{}", self.plan, self.section.name(), self.name),
        }
    }
}
