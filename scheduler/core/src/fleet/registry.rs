//! What the fleet knows. All may read it; only the reconciler changes it.

use std::collections::BTreeMap;

use windlass_spec::Metadata;

use super::{
    families::Families,
    freezes::Freezes,
    groups::Groups,
    handovers::Handovers,
    index::Index,
    moves,
    sharing::Identities,
    stages,
    unreadable::{Unreadable, advice},
};
use crate::{
    model::{Blueprints, Name, Readiness, Refusal, Secrets, Time, Uid, find_secret},
    planner::{Dependency, ExternalInputs, Handover},
    resource::Resource,
    revision::Spec,
};

#[derive(Default)]
pub(super) struct Registry {
    pub index: Index,
    pub secrets: Secrets,
    pub blueprints: Blueprints,
    pub groups: Groups,
    pub handovers: Handovers,
    pub identities: Identities,
    pub families: Families,
    pub freezes: Freezes,
    /// See [`super::Fleet::set_conflict`]. It is not stored here.
    pub conflicts: BTreeMap<Name, String>,
    pub unreadable: Unreadable,
}

impl Registry {
    pub fn is_set_aside(&self, uid: Uid) -> bool {
        self.unreadable.resources.contains_key(&uid)
    }

    /// Refuses to change a resource that is set aside.
    pub fn check_readable(&self, name: &Name) -> Result<(), Refusal> {
        match self.index.named(name).and_then(|it| self.unreadable.resources.get(&it.uid())) {
            Some(damage) => Err(Refusal::Precondition(format!("{name}: {}", advice(damage)))),
            None => Ok(()),
        }
    }

    /// A resource's children, and theirs.
    pub fn descendants(&self, parent: Uid) -> impl Iterator<Item = &Resource> {
        self.families.descendants(parent).into_iter().filter_map(|uid| self.index.get(uid))
    }

    /// What the rest of the fleet means to a resource that has this spec, and is not being deleted.
    pub fn external_inputs(
        &self,
        uid: Uid,
        metadata: &Metadata,
        spec: &Spec,
        calendar: Time,
    ) -> ExternalInputs {
        let deps = spec.resolved.depends_on.iter().filter_map(|name| {
            let resource = self.index.named(&Name::new(spec.namespace(), name))?;
            let table = resource.output_table();
            let outputs = spec.outputs_read(name, |key| table.get(key), || table.all().collect());
            let readiness = resource.status().readiness;
            let requester = resource.last_run().map(|run| run.header.requester.clone());
            let requester = requester.unwrap_or_default();
            Some((
                name.clone(),
                Dependency {
                    readiness,
                    obstacle: resource.obstacle().cloned(),
                    outputs,
                    requester,
                },
            ))
        });
        let secrets = spec.watched_secrets.iter().filter_map(|name| {
            Some((name.clone(), find_secret(&self.secrets, spec.namespace(), name)?.into()))
        });
        let group = spec.group().map(|group| self.groups.others(group, uid)).unwrap_or_default();
        let handover = match self.handovers.is_progressing(uid) {
            true => Some(Handover::Progressing),
            false => (self.handovers.stuck(uid))
                .and_then(|other| Some(Handover::Stuck(self.index.get(other)?.name()))),
        };
        let handover = handover.or_else(|| moves::pruning_hold(self, uid));
        let children = self.index.get(uid).map(|it| self.families.unready(it)).unwrap_or_default();
        let (deps, secrets) = (deps.collect(), secrets.collect());
        let resolution = self.index.refs().resolution(spec.declared()).cloned();
        let may_inherit = self.handovers.may_inherit(uid);
        ExternalInputs {
            deps,
            secrets,
            missing_secrets: spec.missing_secrets(&self.secrets),
            dependants: None,
            group,
            handover,
            may_inherit,
            resolution,
            children,
            freeze: self.freezes.holding(metadata, calendar).cloned(),
            offer: stages::offer_to(&self.index, metadata, spec),
        }
    }

    /// How the deletions that go before a resource's own are doing, if there are any.
    pub fn awaited_dependants(&self, resource: &Resource) -> Option<Readiness> {
        resource.deleting()?;
        let dependants = self.index.dependants(&resource.name());
        let mut awaited = dependants.filter(|it| it.deleting().is_some()).peekable();
        awaited.peek()?;
        match awaited.all(|it| it.status().readiness == Readiness::Stuck) {
            true => Some(Readiness::Stuck),
            false => Some(Readiness::Progressing),
        }
    }
}
