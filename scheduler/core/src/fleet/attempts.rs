//! Which attempts still speak for their tasks, and whose they are.

use super::index::Index;
use crate::{
    dispatch::Runners,
    model::{AttemptId, Name, RunNumber, RunnerId, TaskId, Verb},
    preview::{PreviewAttempt, Previews},
    resource::Resource,
    run::TaskState,
};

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

/// What may be read of the attempts.
#[derive(Clone, Copy)]
pub struct Attempts<'a> {
    pub(super) index: &'a Index,
    pub(super) runners: &'a Runners,
    pub(super) previews: &'a Previews,
}

impl<'a> Attempts<'a> {
    /// An attempt of a run. Drift checks are not recorded, and old attempts are forgotten.
    pub fn recorded(self, id: AttemptId) -> Option<RecordedAttempt<'a>> {
        let resource = self.index.get(id.task.resource)?;
        let run = resource.run(id.task.run)?;
        let attempts = &run.rows.get(&id.task.index)?.attempts;
        Some(RecordedAttempt {
            runner: &attempts.iter().find(|it| it.nonce == id.nonce)?.runner,
            task: &run.header.instances.get(id.task.index.position())?.name,
            resource: resource.name(),
        })
    }

    /// What the resource is called now that an attempt knows by this `name`.
    pub fn current_name(self, id: AttemptId, name: Name) -> Name {
        let resource = self.index.get(id.task.resource);
        resource.filter(|it| it.first_name().as_ref() == Some(&name)).map_or(name, |it| it.name())
    }

    /// What an attempt is for, unless it has ended or been given up. One whose runner is silent is
    /// still current.
    pub fn current(self, id: AttemptId) -> Option<CurrentAttempt> {
        let resource = self.index.get(id.task.resource)?;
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

    /// Whether a runner may add to an attempt's log or tell of its progress. Lines come after the
    /// attempt's end too, even once its run has left memory. Then the attempt's random id has to do
    /// as proof, within the runner's namespaces.
    pub fn may_report_on(self, runner: &RunnerId, attempt: AttemptId) -> bool {
        let is_of_earlier_run = || {
            let resource = self.index.get(attempt.task.resource)?;
            let serves = &self.runners.get(runner)?.profile.namespaces;
            let is_earlier = attempt.task.run < resource.last_run()?.header.number
                && resource.run(attempt.task.run).is_none();
            Some(is_earlier && serves.covers(&resource.metadata().namespace))
        };
        self.runners.holds(runner, attempt)
            || is_of_earlier_run() == Some(true)
            || self.recorded(attempt).is_some_and(|it| it.runner == runner)
    }

    /// Whether a runner that uses a token of this name has an attempt.
    pub fn is_of_token(self, token: &str, attempt: AttemptId) -> bool {
        self.runners.attempts_of_token(token).any(|held| held == attempt)
            || self.previews.attempt(attempt).is_some_and(|it| it.runner.token() == token)
    }

    /// The resources of which a runner that uses a token of this name has an attempt or a job.
    pub fn worked_on_by(self, token: &'a str) -> impl Iterator<Item = &'a Resource> {
        let runners = self.runners;
        let attempts = runners.attempts_of_token(token).map(|attempt| attempt.task.resource);
        let own = runners.iter().filter(move |(id, _)| id.token() == token);
        let jobs = own.flat_map(|(_, runner)| &runner.jobs).map(|job| job.resource);
        attempts.chain(jobs).filter_map(move |uid| self.index.get(uid))
    }

    /// The tasks that were lost on a runner: their resource, run and name.
    pub fn lost_tasks(self, runner: &RunnerId) -> impl Iterator<Item = (Name, RunNumber, &'a str)> {
        self.runners.attempts_of(runner).into_iter().filter_map(move |attempt| {
            let TaskId { resource, run: number, index } = attempt.task;
            let resource = self.index.get(resource)?;
            let run = resource.run(number)?;
            let name = &run.header.instances.get(index.position())?.name;
            matches!(run.rows.get(&index)?.state, TaskState::Lost { .. })
                .then(|| (resource.name(), number, name.as_str()))
        })
    }

    /// An attempt of a preview, unless it has ended.
    pub fn of_preview(self, id: AttemptId) -> Option<&'a PreviewAttempt> {
        self.previews.attempt(id)
    }

    /// All of those.
    pub fn of_previews(self) -> impl Iterator<Item = &'a PreviewAttempt> {
        self.previews.attempts()
    }
}
