//! Which attempts still speak for their tasks.

use super::Fleet;
use crate::model::{AttemptId, Name, RunNumber, RunnerId, Verb};

/// An attempt that has been given out, and whose end is not yet known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CurrentAttempt {
    /// Its resource.
    pub resource: Name,
    /// Its task, which also names its entry in the inventory.
    pub task: String,
    /// What it was asked to do.
    pub verb: Verb,
}

/// An attempt that a kept run tells of, whether or not it is over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordedAttempt<'a> {
    /// Its resource.
    pub resource: Name,
    /// What its task was called then.
    pub task: &'a str,
    /// Who it was given to.
    pub runner: &'a RunnerId,
}

impl Fleet {
    /// An attempt of a run. Drift checks are not recorded, and old attempts are forgotten.
    pub fn recorded_attempt(&self, id: AttemptId) -> Option<RecordedAttempt<'_>> {
        let resource = self.by_uid(id.task.resource)?;
        let run = resource.run(id.task.run)?;
        let attempts = &run.rows.get(&id.task.index)?.attempts;
        Some(RecordedAttempt {
            runner: &attempts.iter().find(|it| it.nonce == id.nonce)?.runner,
            task: &run.header.instances.get(id.task.index.position())?.name,
            resource: resource.name(),
        })
    }

    /// What the resource is called now that an attempt knows by this `name`.
    pub fn current_name(&self, id: AttemptId, name: Name) -> Name {
        let resource = self.by_uid(id.task.resource);
        resource.filter(|it| it.first_name().as_ref() == Some(&name)).map_or(name, |it| it.name())
    }

    /// What an attempt is for, unless it has ended or been given up. One whose runner is silent is
    /// still current.
    pub fn current_attempt(&self, id: AttemptId) -> Option<CurrentAttempt> {
        let resource = self.by_uid(id.task.resource)?;
        let (task, verb) = if id.task.run == RunNumber::NONE {
            (resource.view().drift.task_of(id)?, Verb::Observe)
        } else {
            let run = resource.run(id.task.run)?;
            let open = run.rows.get(&id.task.index)?.open_attempt()?;
            let instance = run.header.instances.get(id.task.index.position())?;
            (open.nonce == id.nonce).then_some((instance.name.as_str(), instance.verb))?
        };
        Some(CurrentAttempt { resource: resource.name(), task: task.to_owned(), verb })
    }
}
