//! A resource to records, and back.

use std::{collections::BTreeMap, mem, sync::Arc};

use serde::{Deserialize, Serialize};
use windlass_spec::{Task, limits::KEPT_RUNS};

use super::{
    Inputs, Inventory, Item, OutputTable, Resource, ResourceRecord, Spec, StoredSpec,
    item::ItemRecord, outputs::ByTask,
};
use crate::{
    Change, Damaged, Decisions, Generation, Key, LoadError, Record, RunNumber, RunTable, Stored,
    Uid,
    fleet::World,
    run::{Compiled, Run, Scope, compile, table::InventoryAction},
};

/// Outputs are written only when the record is. Those of the active run are in its rows too, from
/// which loading brings the table up to date.
#[derive(Serialize, Deserialize)]
struct Body<R, O, I> {
    resource: R,
    outputs: O,
    inventory: I,
}

impl Resource {
    pub(super) fn new(uid: Uid, record: ResourceRecord) -> Self {
        Self {
            uid,
            record,
            record_changed: false,
            specs: BTreeMap::new(),
            stored_generation: Generation(0),
            outputs: OutputTable::default(),
            inventory: Inventory::default(),
            round: Default::default(),
            applied: None,
            aside: None,
            retired: Vec::new(),
            resolution: Default::default(),
            wake: None,
            queued: None,
        }
    }

    /// Hands over what has changed since the last call. A changed record takes the next `revision`.
    pub(crate) fn flush(&mut self, revision: &mut u64, decisions: &mut Decisions) {
        let (uid, began) = (self.uid, decisions.runs.len());
        for mut run in mem::take(&mut self.retired) {
            run.flush(decisions);
            decisions.retired.push((uid, run.into_table()));
        }
        for run in self.applied.iter_mut().chain(self.aside.as_deref_mut()) {
            run.flush(decisions);
        }
        if !(mem::take(&mut self.record_changed) | self.inventory.take_changed()) {
            return;
        }
        self.flush_specs(&mut decisions.changes);
        let latest = self.record.latest.0;
        if decisions.runs.len() > began && latest > KEPT_RUNS as u32 {
            let below = RunNumber(latest + 1 - KEPT_RUNS as u32);
            decisions.changes.push(Change::PruneRuns { uid, below, except: self.record.applied });
        }
        *revision += 1;
        self.record.revision = *revision;
        decisions.changes.push(Change::Put(self.own_record()));
        decisions.resources.push(uid);
    }

    fn flush_specs(&mut self, changes: &mut Vec<Change>) {
        let versions = self.record.considered.iter().chain(&self.record.baseline);
        let mut used: Vec<_> = versions.map(|inputs| inputs.generation).collect();
        used.extend(self.runs().map(|run| run.header().generation()));
        used.push(self.record.generation);
        used.extend(
            self.active()
                .iter()
                .flat_map(|run| &run.header().actions)
                .map(|action| action.definition.0),
        );
        used.extend(self.inventory.iter().map(|(_, item)| item.record.attempted.generation));
        let (uid, stored) = (self.uid, self.stored_generation);
        self.specs.retain(|generation, spec| {
            let key = Key::Spec(uid, *generation);
            match (used.contains(generation), *generation <= stored) {
                (true, false) => changes.push(Change::Put(spec.stored.record(key))),
                (false, true) => changes.push(Change::Delete(key)),
                _ => {}
            }
            used.contains(generation)
        });
        self.stored_generation = self.record.generation;
    }

    fn own_record(&self) -> Record {
        let mut versions = self.record.considered.iter().chain(&self.record.baseline);
        let sensitive = self.outputs.is_sensitive()
            || !self.inventory.is_empty()
            || versions.any(Inputs::is_sensitive);
        let body = Body {
            resource: &self.record,
            outputs: self.outputs.by_task(),
            inventory: self.inventory.records(),
        };
        Record::new(Key::Resource(self.uid), &body, sensitive)
    }

    /// All that it holds, as a store would.
    pub(crate) fn records(&self) -> Vec<Record> {
        let mut records = vec![self.own_record()];
        for spec in self.specs() {
            records.push(spec.stored.record(Key::Spec(self.uid, spec.generation)));
        }
        for table in self.runs().map(Run::table) {
            records.push(table.header_record(self.uid));
            records
                .extend(table.rows.keys().filter_map(|index| table.task_record(self.uid, *index)));
        }
        records
    }

    /// Reads a resource from its record and those of its specs, and takes up its work.
    pub(crate) fn load<S: Stored>(
        uid: Uid,
        record: &Record,
        specs: Vec<(Generation, Record)>,
        store: &mut S,
        world: &mut World,
    ) -> Result<Self, LoadError<S::Error>> {
        let body: Body<ResourceRecord, ByTask, BTreeMap<String, ItemRecord>> = record.decode()?;
        let mut resource = Self::new(uid, body.resource);
        resource.outputs = OutputTable::load(body.outputs);
        resource.stored_generation = resource.record.generation;
        for (generation, record) in specs {
            let (stored, decoded) = StoredSpec::load(&record)?;
            let resolved = world
                .blueprints
                .resolve(&decoded)
                .map_err(|cause| Damaged::new(&record.key, cause))?;
            let spec = Spec::new(&resource.record.metadata.namespace, generation, stored, resolved);
            resource.specs.insert(generation, Arc::new(spec));
        }
        let versions = resource.record.considered.iter().chain(&resource.record.baseline);
        for generation in
            versions.map(|inputs| inputs.generation).chain([resource.record.generation])
        {
            resource.spec_of(generation)?;
        }

        let mut items = BTreeMap::new();
        for (name, record) in body.inventory {
            let (spec, task) =
                resource.definition(record.attempted.generation, &record.attempted.task)?;
            items.insert(name, Item { record, spec, task });
        }
        resource.inventory = Inventory::load(items);

        let ResourceRecord { applied, latest, .. } = resource.record;
        if let Some(number) = applied {
            resource.applied = Some(resource.load_run(number, store, world)?);
        }
        if latest > applied.unwrap_or_default() {
            resource.aside = Some(Box::new(resource.load_run(latest, store, world)?));
        }
        for check in &resource.record.checks {
            check.resume(uid, world);
        }
        world.groups.shift(uid, None, resource.record.place.as_ref(), &mut world.pending);
        Ok(resource)
    }

    fn load_run<S: Stored>(
        &mut self,
        number: RunNumber,
        store: &mut S,
        world: &mut World,
    ) -> Result<Run, LoadError<S::Error>> {
        let records = store.run(self.uid, number).map_err(LoadError::Store)?;
        let table = RunTable::decode(&records)?
            .ok_or_else(|| Damaged::missing(&Key::Run(self.uid, number)))?;
        let spec = self.spec_of(table.header.generation())?;
        let header = &table.header;
        let compiled = header
            .ended
            .is_none()
            .then(|| self.compile(&spec, &header.plans, &header.actions))
            .transpose()?;
        let mut scope = Scope {
            current: &self.specs[&self.record.generation],
            metadata: &self.record.metadata,
            outputs: &mut self.outputs,
            inventory: &mut self.inventory,
            world,
        };
        Ok(Run::load(self.uid, table, spec, compiled, &mut scope)?)
    }

    /// Compiles a run's plans with its chores.
    pub(super) fn compile(
        &self,
        spec: &Spec,
        plans: &[String],
        actions: &[InventoryAction],
    ) -> Result<Compiled, Damaged> {
        let defined = actions.iter().map(|action| {
            Ok((action, self.definition(action.definition.0, &action.definition.1)?.1))
        });
        Ok(compile(&spec.resolved, plans, &defined.collect::<Result<Vec<_>, Damaged>>()?))
    }

    fn definition(
        &self,
        generation: Generation,
        name: &str,
    ) -> Result<(Arc<Spec>, Arc<Task>), Damaged> {
        let spec = self.spec_of(generation)?;
        let missing =
            || Damaged::new(&Key::Spec(self.uid, generation), format!("it has no task `{name}`"));
        let task = spec.task(name).ok_or_else(missing)?.clone();
        Ok((spec, task))
    }

    fn spec_of(&self, generation: Generation) -> Result<Arc<Spec>, Damaged> {
        let spec = self.specs.get(&generation).cloned();
        spec.ok_or_else(|| Damaged::missing(&Key::Spec(self.uid, generation)))
    }
}
