//! What may be read of one task of a run.

use std::sync::Arc;

use windlass_spec::{Reference, Task};

use super::{
    Run,
    scope::Scope,
    table::{TaskRow, TaskState},
};
use crate::{
    model::{
        AttemptId, AttemptOutcome, Need, RunnerId, Section, TaskId, TaskIndex, TaskInstance, Time,
        Workspace,
    },
    render::Context,
    revision::owns,
};

#[derive(Clone, Copy)]
pub(crate) struct TaskRef<'a> {
    pub(super) run: &'a Run,
    pub(super) index: TaskIndex,
}

impl<'a> TaskRef<'a> {
    pub(super) fn id(self) -> TaskId {
        self.run.id(self.index)
    }

    pub(super) fn instance(self) -> &'a TaskInstance {
        &self.run.header().instances[self.index.position()]
    }

    /// The run must be active.
    pub(super) fn definition(self) -> &'a Arc<Task> {
        &self.run.execution.tasks[self.index.position()]
    }

    /// Its turn must have come.
    pub(super) fn row(self) -> &'a TaskRow {
        &self.run.table.rows[&self.index]
    }

    /// Whether a task may make another attempt. After a halt only the `finally` tasks of a plan
    /// that had begun may, and those that start or stop objects at the end.
    pub(super) fn may_start(self) -> bool {
        let (header, instance) = (self.run.header(), self.instance());
        match instance.section {
            Section::Lifecycle => !header.lifecycle_dropped,
            _ if header.stop_reason.is_none() => true,
            Section::Finally => {
                !header.finally_cancelled && self.run.execution.begun.contains(&instance.plan)
            }
            _ => false,
        }
    }

    /// Whether a task is between runners while its work goes on without them. It must be taken up
    /// again even after a halt, to see that work end or to cancel it.
    pub(super) fn has_remote_job(self) -> bool {
        let row = self.row();
        let last = row.attempts.last().and_then(|attempt| attempt.end);
        self.instance().kind.facts().remote
            && row.checkpoint.is_some()
            && last.is_some_and(|end| end.outcome == AttemptOutcome::Interrupted)
    }

    /// When the time is over of a task that runs however a run ends. For these tasks waiting counts
    /// too, or else a run could never end.
    pub(super) fn deadline(self) -> Option<Time> {
        (self.instance().section >= Section::Finally)
            .then(|| self.row().entered + self.definition().timeout)
    }

    pub(super) fn need(self) -> Need {
        let task = self.definition();
        Need {
            kind: task.kind,
            capabilities: task.capabilities.clone(),
            selector: self.run.spec().selector(&task.runner_selector),
            background: false,
        }
    }

    pub(super) fn open_attempt(self) -> Option<(RunnerId, AttemptId)> {
        let attempt = self.run.table.rows.get(&self.index)?.open_attempt()?;
        Some((attempt.runner.clone(), AttemptId { task: self.id(), nonce: attempt.nonce }))
    }

    /// Whether a task's next attempt must wait. Work that is half done goes on, and so does what
    /// runs however a run ends.
    pub(super) fn holds_back(self) -> bool {
        let is_half_done = matches!(
            self.row().state,
            TaskState::Running | TaskState::Moving(_) | TaskState::Yielded { .. }
        );
        self.run.is_held()
            && !is_half_done
            && !self.has_remote_job()
            && self.instance().section < Section::Finally
    }

    /// Whether a task instance acts on a managed object.
    pub(super) fn is_owned(self) -> bool {
        owns(self.definition())
    }

    /// The source, and the artifacts of the tasks before this one.
    pub(super) fn workspace(self) -> Workspace {
        let mut workspace = self.run.spec().workspace(&self.run.header().inputs);
        workspace.archives.extend(
            self.run.execution.artifacts.range(..self.index).map(|(_, digest)| digest.clone()),
        );
        workspace
    }

    pub(super) fn idempotency_key(self) -> String {
        let inherited =
            self.run.table.rows.get(&self.index).and_then(|row| row.inherited_key.clone());
        inherited
            .map(String::from)
            .unwrap_or_else(|| format!("{:016x}{:08x}", self.run.header().nonce, self.index.0))
    }

    /// What a task's templates may read.
    pub(super) fn context(self, scope: &Scope) -> Result<Context, String> {
        self.context_of(self.definition().references(), scope)
    }

    pub(super) fn context_of(
        self,
        references: &[Reference],
        scope: &Scope,
    ) -> Result<Context, String> {
        let is_read = references.iter().any(|Reference(path)| path[0] == "run");
        let run = is_read.then(|| self.run.header().template_value(Some(self.instance())));
        self.run.sources(&run.unwrap_or_default(), scope).context(references)
    }

    pub(super) fn describe(self) -> String {
        format!("task `{}`: {}", self.instance().name, self.row().message())
    }
}
