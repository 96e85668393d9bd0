//! Previews: what a change would do, worked out on copies, with the runners' help.
//!
//! Nothing here is stored, and nothing is changed. A `graph` takes the resources in the order of their
//! dependencies, a `walk` takes one resource's tasks in order, and `unknown` says which of them read a
//! value that only the apply will tell.

mod graph;
mod node;
mod parent;
mod parts;
mod unknown;
mod walk;

use std::collections::BTreeMap;

use windlass_spec::{Metadata, Resolved, ResourceDocument};

pub(crate) use self::{
    graph::{Branch, Change, Preview},
    parent::{Parent, belongs_to},
};
use crate::{
    dispatch::Dispatcher,
    model::{
        AttemptId, Blueprint, BlueprintId, Digest, Effect, Ending, Env, JobId, JobWork, Name,
        Outbox, Placement, PreviewEvent, PreviewId, RunNumber, RunnerId, RunnerPool, Secrets,
        Snapshot, TaskId, TaskIndex, Uid, describe_selector,
    },
    planner::ExternalInputs,
    resource::Resource,
    revision::Spec,
};

/// What a preview reads of the fleet.
pub(crate) trait Stored {
    fn env(&self) -> Env<'_>;
    fn named(&self, name: &Name) -> Option<&Resource>;
    fn with_uid(&self, uid: Uid) -> Option<&Resource>;
    fn dependants(&self, name: &Name) -> Vec<Name>;
    fn external(&self, uid: Uid, metadata: &Metadata, spec: &Spec) -> ExternalInputs;
}

/// The Secrets and Blueprints that the change would store.
#[derive(Clone, Default)]
pub(crate) struct StagedCatalog {
    pub blueprints: BTreeMap<BlueprintId, Blueprint>,
    pub secrets: Secrets,
}

/// A Resource document that has been checked. It is staged only when its turn comes, as the stored
/// resource may change until then.
#[derive(PartialEq)]
pub(crate) struct Proposal {
    /// The resource that it speaks of, if there is one.
    pub stored: Option<Uid>,
    pub document: ResourceDocument,
    pub resolved: Resolved,
    pub upload: Option<Digest>,
    pub may_store_blueprints: bool,
}

/// An attempt of a preview, as far as its runner's rights depend on it.
#[derive(Clone)]
pub struct PreviewAttempt {
    /// Who has it.
    pub runner: RunnerId,
    /// What its resource is called until the change.
    pub resource: Name,
    /// The same of its task.
    pub task: String,
    /// What its workspace is made of.
    pub archives: Vec<Digest>,
}

/// All previews that are under way.
#[derive(Default)]
pub(crate) struct Previews {
    open: BTreeMap<PreviewId, Preview>,
    /// What runners are working on, by nonce.
    placed: BTreeMap<u64, Placed>,
}

struct Placed {
    preview: PreviewId,
    node: Name,
    /// Tells whether the node has begun anew since.
    round: u32,
    attempt: PreviewAttempt,
}

fn attempt_id(nonce: u64) -> AttemptId {
    AttemptId {
        task: TaskId { resource: Uid::NONE, run: RunNumber::NONE, index: TaskIndex(0) },
        nonce,
    }
}

impl Previews {
    pub fn insert(&mut self, id: PreviewId, preview: Preview) {
        self.open.insert(id, preview);
    }

    /// Forgets a preview, and stops its attempts.
    pub fn cancel(&mut self, id: PreviewId, dispatcher: &mut Dispatcher) {
        self.open.remove(&id);
        for (nonce, placed) in self.placed.extract_if(.., |_, it| it.preview == id) {
            dispatcher.send(&placed.attempt.runner, Effect::Cancel(attempt_id(nonce)));
        }
    }

    pub fn attempt(&self, id: AttemptId) -> Option<&PreviewAttempt> {
        self.placed.get(&id.nonce).filter(|_| id == attempt_id(id.nonce)).map(|it| &it.attempt)
    }

    pub fn attempts(&self) -> impl Iterator<Item = &PreviewAttempt> {
        self.placed.values().map(|it| &it.attempt)
    }

    /// The preview that an attempt is part of, and the resource that it is for.
    pub fn of_attempt(&mut self, id: AttemptId) -> Option<(&mut Preview, Name)> {
        let placed = self.placed.get(&id.nonce)?;
        let preview = self.open.get_mut(&placed.preview)?;
        preview.is_at(&placed.node, placed.round).then(|| (preview, placed.node.clone()))
    }

    pub fn take_source(&mut self, from: &RunnerId, job: JobId, result: Result<Snapshot, String>) {
        if let Some((preview, node)) = self.end(Some(from), job) {
            preview.take_source(&node, result);
        }
    }

    pub fn take_result(&mut self, from: &RunnerId, job: JobId, ending: Ending) {
        if let Some((preview, node)) = self.end(Some(from), job) {
            preview.take_result(&node, ending);
        }
    }

    /// Notes that a job has gone with its runner's stream.
    pub fn lose(&mut self, job: JobId) {
        if let Some((preview, node)) = self.end(None, job) {
            preview.repeat(&node);
        }
    }

    fn end(&mut self, from: Option<&RunnerId>, job: JobId) -> Option<(&mut Preview, Name)> {
        let placed = self.placed.get(&job.nonce).filter(|_| job.resource == Uid::NONE)?;
        from.is_none_or(|it| *it == placed.attempt.runner).then_some(())?;
        let Placed { preview, node, round, .. } = self.placed.remove(&job.nonce)?;
        self.open.get_mut(&preview).filter(|it| it.is_at(&node, round)).map(|it| (it, node))
    }

    /// Takes every step that needs no runner, and gives the results of the previews that are over.
    pub fn advance(&mut self, stored: &impl Stored, events: &mut Vec<(PreviewId, PreviewEvent)>) {
        for (id, preview) in self.open.extract_if(.., |_, preview| preview.advance(stored)) {
            events.push((id, PreviewEvent::Finished(preview.into_results())));
        }
    }

    /// Gives out the work that runners have room for. Says whether some has failed for want of a
    /// runner, so that there is more to advance.
    pub fn place(
        &mut self,
        dispatcher: &mut Dispatcher,
        out: &mut Outbox,
        events: &mut Vec<(PreviewId, PreviewEvent)>,
    ) -> bool {
        let mut has_failed = false;
        for (id, preview) in &mut self.open {
            while let Some(work) = preview.take_work() {
                let (request, node) = (&work.request, work.node.clone());
                if dispatcher.is_restored() || dispatcher.runners().for_job(request).is_none() {
                    let lack = match &request.work {
                        _ if dispatcher.is_restored() => Some(
                            "no work is given out after a restore, until `windlass resume --all`"
                                .into(),
                        ),
                        JobWork::Preview(need, _)
                            if dispatcher.runners().could_take(need, &request.namespace) =>
                        {
                            None
                        }
                        JobWork::Preview(need, _) => {
                            Some(match dispatcher.unmet(need, &request.namespace) {
                                Some(what) => format!("no runner is available for {what}"),
                                None => "no matching runner is accepting work now".into(),
                            })
                        }
                        _ => Some(format!(
                            "no runner with git is there to fetch the source{}",
                            describe_selector(&request.selector)
                        )),
                    };
                    let Some(lack) = lack else {
                        preview.return_work(work);
                        break;
                    };
                    preview.fail_work(&node, lack);
                    has_failed = true;
                } else if let Placement::On(runner, job) =
                    dispatcher.start_job(work.request, || out.nonce())
                {
                    events.push((*id, PreviewEvent::Progress(format!("{node}: {}", work.title))));
                    let (resource, task, archives) = (work.resource, work.task, work.archives);
                    let attempt = PreviewAttempt { runner, resource, task, archives };
                    self.placed.insert(
                        job.nonce,
                        Placed { preview: *id, node, round: work.round, attempt },
                    );
                }
            }
        }
        has_failed
    }
}
