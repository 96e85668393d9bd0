//! All that the planner may read.

use std::collections::BTreeMap;

use windlass_spec::Metadata;

use super::{
    children::UnreadyChildren, choose::is_overwritten, promotion::Offer, upstream::Obstacle,
};
use crate::{
    drift::DriftScanner,
    health::Health,
    history::History,
    inventory::{Inventory, Item},
    model::{
        Freeze, GroupCounts, GroupSlot, Name, ObjectState, Outputs, Readiness, Refusal, Secret,
        Time,
    },
    render::{OutputTable, Successes},
    requests::Requests,
    revision::{Declaration, Inputs, Revision, Spec},
    source::{Resolution, Source},
};

/// One resource, and what it needs to know of the rest of the fleet.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub resource: ResourceView<'a>,
    pub external: &'a ExternalInputs,
    pub now: Time,
    /// As the wall clock has it.
    pub calendar: Time,
    /// A backup has been restored, and no one has resumed yet.
    pub restored: bool,
}

/// A resource's parts, as they are or as an apply would leave them.
#[derive(Clone, Copy)]
pub(crate) struct ResourceView<'a> {
    /// The current generation.
    pub spec: &'a Spec,
    pub declaration: &'a Declaration,
    pub requests: &'a Requests,
    /// Where the files of `spec` come from. Those of a rollback are stored, and wait for no fetch.
    pub source: &'a Source,
    /// The git ref of the declared spec.
    pub followed: &'a Source,
    pub successes: &'a Successes,
    pub history: &'a History,
    pub inventory: &'a Inventory,
    pub outputs: &'a OutputTable,
    pub drift: &'a DriftScanner,
    pub health: &'a Health,
    pub slot: Option<&'a GroupSlot>,
}

/// What other resources and Secrets mean to one resource.
pub(crate) struct ExternalInputs {
    /// Those of its dependencies that exist.
    pub deps: BTreeMap<String, Dependency>,
    /// The versions of those of its watched Secrets that exist.
    pub secrets: BTreeMap<String, SecretVersion>,
    /// The Secrets that it names and that do not exist, as it spells them.
    pub missing_secrets: Vec<String>,
    /// If it is being deleted and so are some that depend on it: Stuck once all of those are.
    pub dependants: Option<Readiness>,
    /// The other members of its concurrency group.
    pub group: GroupCounts,
    /// Set while another resource has yet to run what may take over this one's objects, or a dependant
    /// has yet to remove its own.
    pub handover: Option<Handover>,
    /// Another resource of the same apply has dropped parts, or may yet.
    pub may_inherit: bool,
    /// What its git ref was last found to name, by any resource that reaches it in the same way.
    pub resolution: Option<Resolution>,
    /// Its children that are not Ready, by the keys of their tasks' items.
    pub children: BTreeMap<String, UnreadyChildren>,
    /// Of the freezes that hold it now, the one that lasts longest.
    pub freeze: Option<Freeze>,
    /// How its earlier stage is doing, if its spec names one.
    pub offer: Option<Offer>,
}

/// How the resources are doing that may take over what this one has dropped.
pub(crate) enum Handover {
    Progressing,
    /// None is on its way. This is one that has failed or is blocked.
    Stuck(Name),
}

pub(crate) struct Dependency {
    pub readiness: Readiness,
    /// What is in the way at it, or further upstream.
    pub obstacle: Option<Obstacle>,
    /// Those that are in use.
    pub outputs: Outputs,
    /// Who is behind its latest run.
    pub requester: String,
}

pub(crate) struct SecretVersion {
    pub number: u64,
    /// Who applied it.
    pub author: String,
}

impl From<&Secret> for SecretVersion {
    fn from(secret: &Secret) -> Self {
        Self { number: secret.version, author: secret.author.clone() }
    }
}

impl<'a> Input<'a> {
    /// What a run would be given now. A dependency that is not Ready, and a Secret that is gone,
    /// count as they last were: neither is a change.
    pub fn desired(&self) -> Inputs {
        let ResourceView { spec, source, history, .. } = self.resource;
        let reads = spec.task_reads.iter().chain(&spec.check_reads);
        let deps =
            reads.filter_map(|(name, _)| Some((name.clone(), self.outputs_of(name)?.clone())));
        let secrets = spec.watched_secrets.iter().map(|name| {
            let last = || history.acknowledged()?.secrets.get(name).copied();
            let current = self.external.secrets.get(name).map(|version| version.number);
            (name.clone(), current.or_else(last).unwrap_or(0))
        });
        Inputs {
            generation: spec.generation,
            source: source.snapshot(spec),
            deps: deps.collect(),
            secrets: secrets.collect(),
        }
    }

    /// The outputs of a dependency when it was last Ready, if it ever was.
    pub fn outputs_of(&self, dependency: &str) -> Option<&'a Outputs> {
        let ready =
            self.external.deps.get(dependency).filter(|it| it.readiness == Readiness::Ready);
        ready
            .map(|it| &it.outputs)
            .or_else(|| self.resource.history.acknowledged()?.deps.get(dependency))
    }
}

impl<'a> ResourceView<'a> {
    pub fn metadata(self) -> &'a Metadata {
        &self.declaration.metadata
    }

    pub fn is_deleting(self) -> bool {
        self.declaration.deleting.is_some()
    }

    pub fn is_suspended(self) -> bool {
        self.requests.is_suspended() || self.spec.resolved.suspend
    }

    /// Whether `automatic: false` has kept a change from running.
    pub fn is_withheld(self) -> bool {
        let history = self.history;
        !self.spec.resolved.automatic
            && (history.baseline() != history.acknowledged() || is_overwritten(history))
    }

    /// `lifecycle.started`.
    pub fn started(self) -> Option<bool> {
        self.spec.resolved.lifecycle.started
    }

    /// The objects whose tasks the spec still has, by name.
    pub fn kept(self) -> impl Iterator<Item = &'a Item> {
        let kept = self.inventory.iter().filter(move |(task, _)| self.spec.owned(task).is_some());
        kept.map(|(_, item)| item)
    }

    /// Whether it is stopped on purpose, or was left stopped by a run. Its checks rest meanwhile.
    /// An object that stops by itself is for its checks to find.
    pub fn is_stopped(self) -> bool {
        self.kept().any(|item| match item.wanted(self.started()) {
            Some(wanted) => wanted == ObjectState::Stopped,
            None => item.is_declared() && item.record.left_stopped,
        })
    }

    /// The revision whose checks are tried: the last acknowledged, if its run has succeeded and
    /// what it owns is neither stopped nor being worked on.
    pub fn checked(self) -> Option<Revision<'a>> {
        let history = self.history;
        let is_due = history.has_applied()
            && history.maintaining().is_none()
            && !self.is_deleting()
            && !self.is_stopped();
        history.acknowledged().filter(|_| is_due).map(|inputs| history.revision(inputs))
    }

    pub fn check_may_destroy(self) -> Result<(), Refusal> {
        match self.spec.resolved.lifecycle.prevent_destroy {
            true => Err(Refusal::Precondition(format!(
                "resource {} has `lifecycle.preventDestroy`; unset it with an apply first",
                self.declaration.name()
            ))),
            false => Ok(()),
        }
    }
}
