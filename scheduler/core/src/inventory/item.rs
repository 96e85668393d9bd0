//! One managed object, with all that is needed to check it and destroy it.

use std::{collections::BTreeSet, sync::Arc};

use windlass_spec::{Kind, Reference, Task};

use crate::{
    model::{
        Assignment, AttemptId, Name, ObjectIdentity, ObjectState, Observation, Outputs, Secrets,
        TaskInstance, Time, Verb, Workspace, is_secret,
    },
    render::{
        Attempted, CurrentOutputs, decode_checkpoint, draft_assignment, secret_context,
        workspace_for,
    },
    revision::Spec,
};

/// One managed object, as users see it.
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
    /// Why it could not be started, stopped, corrected, destroyed or checked.
    pub fault: Option<&'a str>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct ItemRecord {
    /// Rises in the order in which objects were first attempted.
    pub order: u32,
    /// The idempotency key of every attempt on it.
    pub key: String,
    pub attempted: Attempted,
    /// Base64.
    pub checkpoint: Option<String>,
    pub outputs: Option<Arc<Outputs>>,
    /// Its task has succeeded at least once.
    pub made: bool,
    /// When its task took it over. That stays if the task has created it again since.
    pub adopted: Option<Time>,
    /// Which object its task has, if that has told.
    pub identity: Option<Box<ObjectIdentity>>,
    pub seen: Option<(Time, Observation)>,
    /// A run found it stopped and left it so, and it has not been seen otherwise since.
    pub left_stopped: bool,
    /// The spec has dropped its task, and a plan that had that has succeeded without it.
    pub left_behind: bool,
    /// Why its last drift check failed.
    pub check_error: Option<String>,
    pub fault: Option<Fault>,
    pub removal: Confirmation,
    /// What other tasks have deleted since a plan last applied it, which it must not miss.
    pub deleted_parts: BTreeSet<String>,
}

impl ItemRecord {
    pub fn has_failed_removal(&self) -> bool {
        self.fault.as_ref().is_some_and(|it| matches!(it.verb, Verb::Destroy | Verb::Prune))
    }
}

/// How far a person has confirmed the removal of an object that another task may have too.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Confirmation {
    #[default]
    NotAsked,
    Asked,
    Given,
}

/// Why an object keeps its resource from being Ready.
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

    /// The plans that had its task when that was last attempted.
    pub fn plans(&self) -> impl Iterator<Item = &String> {
        let plans = self.spec.resolved.plans.iter();
        plans.filter(|(_, plan)| plan.tasks().any(|it| it.name == self.task.name)).map(|it| it.0)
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

    /// Whether, as far as is known, it is as its task last left it.
    pub fn is_intact(&self) -> bool {
        self.record.made
            && self.is_declared()
            && self.record.fault.is_none()
            && self.drift(None).is_empty()
    }

    pub fn status<'a>(&'a self, task: &'a str, started: Option<bool>) -> ItemStatus<'a> {
        let ItemRecord { key, seen, fault, check_error, .. } = &self.record;
        ItemStatus {
            task,
            key,
            kind: self.task.kind,
            destroyable: self.task.verbs().destroy,
            seen: seen.as_ref(),
            drift: self.drift(started),
            fault: fault.as_ref().map(|fault| &*fault.message).or(check_error.as_deref()),
        }
    }

    /// Its fault, in the light of what was last seen of it: a state that allows neither start nor
    /// stop is one, and what has come right is none.
    pub(super) fn current_fault(&self, task: &str, started: Option<bool>) -> Option<Fault> {
        let old = self.record.fault.clone();
        let Some((_, seen)) = &self.record.seen else {
            return old;
        };
        let wanted = self.wanted(started);
        let fault = |message| Some(Fault { verb: Verb::Start, message });
        match (seen.state, wanted) {
            _ if old.as_ref().is_some_and(|fault| fault.verb == Verb::Destroy) => old,
            (Some(ObjectState::Error | ObjectState::Unknown), Some(_)) => fault(format!(
                "`{task}` is in a state that allows neither start nor stop: {}",
                seen.detail
            )),
            (Some(ObjectState::Absent), Some(_)) if self.is_declared() => {
                fault(format!("`{task}` no longer exists; `windlass sync` recreates it"))
            }
            (state, _) => old.filter(|fault| match fault.verb {
                Verb::Apply => self.needs_apply(),
                Verb::Prune => seen.surplus,
                _ => wanted.is_some() && state != wanted && state != Some(ObjectState::Absent),
            }),
        }
    }

    /// An attempt on it, with what its task was last given, and with Secrets and outputs as they
    /// are now.
    pub fn assignment(
        &self,
        id: AttemptId,
        owner: &str,
        instance: TaskInstance,
        outputs: CurrentOutputs,
        secrets: &Secrets,
    ) -> Result<Box<Assignment>, String> {
        let Attempted { archives, checksum, .. } = &self.record.attempted;
        let mut context = secret_context(
            self.record.attempted.context_now(&instance.name, outputs),
            self.task.references(),
            secrets,
            self.spec.namespace(),
        )?;
        let known = self.record.outputs.iter().flat_map(|outputs| outputs.all());
        let known = known.filter(|_| !self.task.keeps_outputs());
        let known_outputs = known.map(|output| context.reveal(output)).collect();
        let workspace = workspace_for(
            &mut context,
            (&self.spec, secrets),
            self.task.kind.facts().needs_workspace,
            || Workspace {
                archives: archives.clone(),
                files: self.spec.files().cloned().unwrap_or_default(),
            },
        )?;
        let files = (workspace, checksum.clone());
        let mut assignment = draft_assignment(
            id,
            Name::new(self.spec.namespace(), owner),
            instance,
            &self.task,
            context,
            files,
        )?;
        assignment.known_outputs = known_outputs;
        assignment.deleted_parts = self.record.deleted_parts.iter().cloned().collect();
        assignment.idempotency_key.clone_from(&self.record.key);
        assignment.checkpoint = decode_checkpoint(self.record.checkpoint.as_ref())?;
        Ok(assignment)
    }

    /// The Secrets that it needs, as its templates spell them.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let references = self.task.references().iter();
        references
            .filter(|reference| is_secret(reference))
            .filter_map(|Reference(path)| Some(path.get(1)?.as_str()))
            .chain(
                self.spec
                    .resolved
                    .decryption_secret()
                    .filter(|_| self.task.kind.facts().needs_workspace),
            )
    }
}
