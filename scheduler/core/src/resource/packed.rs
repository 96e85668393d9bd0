//! A resource that is at rest, in a fraction of the memory.

use std::{collections::BTreeSet, convert::Infallible, num::NonZeroU64, sync::Arc, time::Duration};

use windlass_spec::{BlueprintRef, Metadata};

use super::{PartRecords, Resource, storage};
use crate::{
    model::{
        Activity, Blueprint, Blueprints, Digest, Env, Key, Need, Outbox, RunNumber, RunnerId,
        RunnerPool, Secrets, Status, Stored, Time, Truth, Uid,
    },
    planner::Obstacle,
    source::Polling,
    stored::{PackedRecords, Packer},
};

/// What is read of all resources at once, and what no record holds.
pub(crate) struct Summary {
    pub revision: u64,
    pub metadata: Metadata,
    pub status: Status,
    pub last_run: Option<(Time, RunNumber)>,
    pub checks: Box<[Truth]>,
    pub blobs: Box<[Digest]>,
    /// Those that its objects need, as they spell them.
    pub secrets: Box<[String]>,
    /// The one that its spec names.
    pub blueprint: Option<Box<BlueprintRef>>,
    /// Those of all the specs that it keeps.
    pub blueprints: Box<[Arc<Blueprint>]>,
    polling: Polling,
    next_scan: Option<Time>,
    obstacle: Option<Obstacle>,
    wake: Option<Time>,
}

impl Summary {
    /// `None` unless the resource is at rest. All its changes must have been flushed.
    pub fn of(resource: &Resource, all: &Blueprints) -> Option<Self> {
        if !is_at_rest(resource) {
            return None;
        }
        let named = resource.kept_specs().filter_map(|it| it.blueprint.as_ref());
        let mut blueprints =
            Vec::from_iter(named.filter_map(|it| all.shared(&resource.metadata().namespace, it)));
        blueprints.sort_by_key(Arc::as_ptr);
        blueprints.dedup_by_key(|it| Arc::as_ptr(it));
        Some(Self {
            revision: resource.revision,
            metadata: resource.metadata().clone(),
            status: resource.status().clone(),
            last_run: resource.last_start(),
            checks: resource.checks().map(|it| it.status).collect(),
            blobs: BTreeSet::from_iter(resource.blobs()).into_iter().cloned().collect(),
            secrets: BTreeSet::from_iter(resource.inventory.secrets())
                .into_iter()
                .map(String::from)
                .collect(),
            blueprint: resource.blueprint().cloned().map(Box::new),
            blueprints: blueprints.into(),
            polling: resource.source.polling(),
            next_scan: resource.drift.wake(),
            obstacle: resource.obstacle.clone(),
            wake: resource.wake,
        })
    }

    /// The resource as it was.
    pub fn unpack(&self, uid: Uid, records: &PackedRecords) -> Resource {
        let (mut store, mut parts, mut own) = (records.unpack(uid), PartRecords::default(), None);
        let Ok::<_, Infallible>(state) = store.state();
        for record in state {
            match record.key {
                Key::Resource(_) => own = Some(record),
                _ => parts.add(record),
            }
        }
        // With no active run it reads nothing of the fleet, which has what it asks for already.
        let env = Env {
            now: Time(0),
            calendar: Time(0),
            lease: Duration::ZERO,
            listening: Time(0),
            restored: false,
            secrets: &Secrets::new(),
            runners: &NoRunners,
        };
        let blueprints = self.blueprints.iter().cloned().collect();
        let load = |own| {
            storage::load(
                uid,
                &own,
                &parts,
                &blueprints,
                |run| store.run(uid, run),
                &env,
                &mut Outbox::new(0),
            )
            .ok()
        };
        let mut resource = own.and_then(load).expect("its records were written or loaded here");
        resource.source.resume(self.polling.clone());
        resource.drift.resume(self.next_scan);
        (resource.obstacle, resource.wake) = (self.obstacle.clone(), self.wake);
        resource
    }
}

/// Its records, unless it has something of format 1 left to store.
pub(crate) fn pack(resource: &Resource, packer: &mut Packer) -> Option<PackedRecords> {
    (!resource.inventory.is_inline()).then(|| packer.pack(&storage::records(resource)))
}

pub(crate) fn is_at_rest(resource: &Resource) -> bool {
    resource.status.activity == Activity::Settled
        && resource.history.active().is_none()
        && resource.deleting().is_none()
        && !(resource.drift.is_scanning() || resource.drift.is_open())
        && !resource.membership.is_waiting()
}

struct NoRunners;

impl RunnerPool for NoRunners {
    fn unmet(&self, _: &Need, _: &str) -> Option<String> {
        None
    }

    fn instance(&self, _: &RunnerId) -> Option<NonZeroU64> {
        None
    }
}
