//! What a run asks and tells about managed objects. It never changes the inventory itself.

use std::{collections::BTreeSet, sync::Arc};

use windlass_spec::Task;

use crate::{
    model::{Assignment, AttemptId, Env, ObjectIdentity, Observation, Outputs, TaskInstance},
    render::{Attempted, CurrentOutputs, Rank},
    revision::Spec,
};

/// The managed objects of a run's resource, by their tasks' names.
pub(crate) trait ManagedObjects {
    fn facts(&self, task: &str) -> Option<ObjectFacts>;

    /// An attempt on an object, made of what its task was last given.
    fn assignment(
        &self,
        id: AttemptId,
        owner: &str,
        instance: TaskInstance,
        outputs: CurrentOutputs,
        env: &Env,
    ) -> Result<Box<Assignment>, String>;
}

/// What decides whether an inventory action has anything to do.
#[derive(Clone, Copy)]
pub(crate) struct ObjectFacts {
    pub can_start_and_stop: bool,
    /// Its task has succeeded at least once.
    pub made: bool,
    /// As far as is known, it is as its task last left it.
    pub is_intact: bool,
}

/// Something that a run has done or found, and that the inventory must know.
pub(crate) enum ObjectEvent {
    /// A task is about to be applied. A new object takes `key`.
    Claimed {
        attempted: Attempted,
        key: String,
        spec: Arc<Spec>,
        task: Arc<Task>,
    },
    Checkpointed {
        task: String,
        checkpoint: String,
        identity: Option<Box<ObjectIdentity>>,
    },
    /// The outputs so far, of an attempt that goes on.
    OutputsReported {
        task: String,
        outputs: Option<Arc<Outputs>>,
    },
    /// A correction or a run by hand has given a task's outputs of these names other values.
    OutputsReplaced {
        task: String,
        keys: BTreeSet<String>,
    },
    /// A task has deleted these parts on purpose, whichever task had made them.
    PartsDeleted {
        task: String,
        parts: Vec<String>,
    },
    Succeeded {
        instance: TaskInstance,
        rank: Rank,
        outputs: Option<Arc<Outputs>>,
        observation: Option<Observation>,
    },
    /// A task's `when` is false in a run that applies the spec.
    Disabled {
        task: String,
    },
}
