//! Which records a resource has, and when they are written.

use std::{collections::BTreeSet, sync::Arc};

use windlass_spec::{Task, limits::KEPT_RUNS};

use super::{Resource, membership::Membership, runs};
use crate::{
    history::{History, Ledger},
    inventory::{Inventory, Item},
    model::{
        Blueprints, Change, Damaged, Env, Generation, Key, LoadError, Outbox, Record, RunNumber,
        Tracked, Uid,
    },
    revision::{Spec, StoredSpec},
    run::{InventoryAction, Run, RunTable, Scope},
    stored::{
        Decisions, LoadedResource, LoadedSpec, item_record, load_revision, resource_record,
        revision_record, run_record, run_spec_record, spec_record, task_record,
    },
};

/// The records that a resource has beside its own and those of its runs.
#[derive(Default)]
pub(crate) struct PartRecords {
    pub specs: Vec<(Generation, Record)>,
    pub items: Vec<Record>,
    pub revisions: Vec<Record>,
}

impl PartRecords {
    pub fn add(&mut self, record: Record) {
        // Most resources have one or two of each.
        fn push<T>(all: &mut Vec<T>, one: T) {
            all.reserve_exact(usize::from(all.is_empty()));
            all.push(one);
        }
        match record.key {
            Key::Spec(_, generation) => push(&mut self.specs, (generation, record)),
            Key::Item(..) => push(&mut self.items, record),
            _ => push(&mut self.revisions, record),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Record> {
        self.specs.iter().map(|it| &it.1).chain(&self.items).chain(&self.revisions)
    }
}

/// Hands over what has changed in a resource since the last call. A changed record takes the next `revision`.
pub(crate) fn flush(resource: &mut Resource, revision: &mut u64, decisions: &mut Decisions) {
    let (uid, began) = (resource.uid, decisions.runs.len());
    for mut run in resource.history.take_retired() {
        flush_run(uid, &mut run, decisions);
        let generation = run.header().generation();
        if resource.history.latest().is_some_and(|it| it.header().generation() != generation) {
            decisions.changes.push(Change::Put(run_spec_record(uid, run.number(), run.spec())));
        }
        decisions.retired.push((uid, run.into_table()));
    }
    resource.history.runs_mut().for_each(|run| flush_run(uid, run, decisions));
    sort_outputs(resource);
    let changed = [
        resource.declaration.take_changed(),
        resource.requests.take_changed(),
        resource.source.take_changed(),
        resource.history.take_changed(),
        resource.inventory.has_changed(),
        resource.successes.take_changed(),
        resource.drift.take_changed(),
        resource.health.take_changed(),
        resource.membership.take_changed(),
        resource.status.take_changed(),
    ];
    if !changed.contains(&true) {
        return;
    }
    // Which specs are in use depends on every item, so that is not asked again for each.
    if resource.history.active().is_none() || resource.stored_generation != resource.generation() {
        flush_specs(resource, &mut decisions.changes);
    }
    let recalled = resource.history.take_recalled();
    decisions.changes.extend(recalled.map(|run| Change::Put(run_record(uid, run.header()))));
    decisions.changes.extend(resource.inventory.take_changes().map(|(order, item)| match item {
        Some((task, item)) => Change::Put(item_record(uid, task, &item.record, &resource.outputs)),
        None => Change::Delete(Key::Item(uid, order)),
    }));
    decisions.changes.extend(resource.history.ledger.take_changes().map(|change| match change {
        Ok(record) => Change::Put(revision_record(uid, record)),
        Err(run) => Change::Delete(Key::Revision(uid, run)),
    }));
    let latest = resource.history.latest_number().0;
    if decisions.runs.len() > began && latest > KEPT_RUNS as u32 {
        let (below, except) =
            (RunNumber(latest + 1 - KEPT_RUNS as u32), resource.history.applied().map(Run::number));
        decisions.changes.push(Change::PruneRuns { uid, below, except });
    }
    *revision += 1;
    resource.revision = *revision;
    decisions.changes.push(Change::Put(own_record(resource)));
    decisions.resources.push(uid);
}

/// Sees to it that outputs which have changed go with their task's item, or else with the resource.
fn sort_outputs(resource: &mut Resource) {
    let changed = resource.outputs.take_changed();
    changed.iter().for_each(|task| resource.inventory.touch(task));
    for task in changed.iter().chain(resource.inventory.changed_names()) {
        match resource.outputs.by_task().contains_key(task)
            && resource.inventory.get(task).is_none()
        {
            true => resource.unowned_outputs.insert(task.clone()),
            false => resource.unowned_outputs.remove(task),
        };
    }
}

fn flush_specs(resource: &mut Resource, changes: &mut Vec<Change>) {
    let of_items = resource.inventory.iter().map(|(_, item)| item.record.attempted.generation);
    let used: BTreeSet<_> = resource
        .history
        .generations_in_use()
        .chain([resource.generation()])
        .chain(of_items)
        .collect();
    let (uid, stored) = (resource.uid, resource.stored_generation);
    resource.history.retain_specs(|spec| {
        let is_used = used.contains(&spec.generation);
        match (is_used, spec.generation <= stored) {
            (true, false) => changes.push(Change::Put(spec_record(uid, spec))),
            (false, true) => changes.push(Change::Delete(Key::Spec(uid, spec.generation))),
            _ => {}
        }
        is_used
    });
    resource.stored_generation = resource.generation();
}

fn own_record(resource: &Resource) -> Record {
    resource_record(
        resource.uid,
        resource.revision,
        resource.view(),
        &resource.status,
        &resource.unowned_outputs,
    )
}

/// All that a resource holds, as a store would.
pub(crate) fn records(resource: &Resource) -> Vec<Record> {
    let mut records = vec![own_record(resource)];
    records.extend(resource.history.specs().map(|spec| spec_record(resource.uid, spec)));
    records.extend(
        resource.history.ledger.records().iter().map(|it| revision_record(resource.uid, it)),
    );
    let items = resource.inventory.iter();
    records.extend(
        items.map(|(task, item)| item_record(resource.uid, task, &item.record, &resource.outputs)),
    );
    for run in resource.history.runs() {
        records.push(run_record(resource.uid, run.header()));
        records
            .extend(run.table().rows.iter().map(|(index, row)| task_record(run.id(*index), row)));
    }
    records
}

/// Reads a resource from its record and those of its specs and items, and takes up its work.
pub(crate) fn load<E>(
    uid: Uid,
    record: &Record,
    PartRecords { specs, items, revisions }: &PartRecords,
    blueprints: &Blueprints,
    mut read_run: impl FnMut(RunNumber) -> Result<Vec<Record>, E>,
    env: &Env,
    out: &mut Outbox,
) -> Result<Resource, LoadError<E>> {
    let loaded = LoadedResource::decode(record, items)?;
    let (declaration, mut history) = (loaded.declaration, loaded.history);
    for (generation, record) in specs {
        history.add_spec(
            load_spec(&declaration.metadata.namespace, *generation, record, blueprints)?.into(),
        );
    }
    history.ledger = Ledger::load(revisions.iter().map(load_revision).collect::<Result<_, _>>()?);
    for generation in history.generations_in_use().chain([declaration.generation]) {
        spec_of(uid, &history, generation)?;
    }
    let items = loaded.items.into_iter().map(|(name, record)| {
        let (spec, task) =
            definition(uid, &history, record.attempted.generation, &record.attempted.task)?;
        Ok((name, Item { record, spec, task }))
    });
    let inventory = Inventory::load(items.collect::<Result<_, Damaged>>()?, loaded.is_format_1);
    loaded.health.resume(uid, out);

    let mut resource = Resource {
        uid,
        revision: loaded.revision,
        stored_generation: declaration.generation,
        declaration: Tracked::new(declaration),
        requests: loaded.requests,
        source: loaded.source,
        history,
        inventory,
        outputs: loaded.outputs,
        unowned_outputs: Default::default(),
        successes: Tracked::new(loaded.successes),
        drift: loaded.drift,
        health: loaded.health,
        membership: Membership::load(uid, loaded.slot, out),
        status: Tracked::new(loaded.status),
        obstacle: None,
        wake: None,
    };
    for number in loaded.runs {
        let records = read_run(number).map_err(LoadError::Store)?;
        let table =
            RunTable::decode(&records)?.ok_or_else(|| Damaged::missing(&Key::Run(uid, number)))?;
        let run = runs::with_scope(&mut resource, env, out, |history, scope| {
            load_run(uid, table, history, scope)
        })?;
        resource.history.add_run(run);
    }
    let tasks = resource.outputs.by_task().keys();
    resource.unowned_outputs =
        tasks.filter(|it| resource.inventory.get(it).is_none()).cloned().collect();
    if loaded.is_format_1 {
        resource.history.derive_deviations();
        if let Some(since) = resource.status.ready_since() {
            resource.history.recall_ready(since);
        }
    }
    Ok(resource)
}

fn flush_run(uid: Uid, run: &mut Run, decisions: &mut Decisions) {
    let (header_changed, rows_changed) = run.take_changes();
    if header_changed {
        decisions.changes.push(Change::Put(run_record(uid, run.header())));
        decisions.runs.push((uid, run.number()));
    }
    for index in rows_changed {
        decisions.changes.push(Change::Put(task_record(run.id(index), &run.table().rows[&index])));
        decisions.tasks.push(run.id(index));
    }
}

fn load_spec(
    namespace: &str,
    generation: Generation,
    record: &Record,
    blueprints: &Blueprints,
) -> Result<Spec, Damaged> {
    let resolve = |(stored, decoded): (StoredSpec, _)| {
        let resolved = blueprints.resolve(namespace, &decoded, stored.promoted.as_deref());
        Ok((stored, resolved.map_err(|cause| Damaged::new(&record.key, cause))?))
    };
    let LoadedSpec { declared, rolled_back } = LoadedSpec::decode(record)?;
    let (stored, resolved) = resolve(declared)?;
    let declared = Spec::new(namespace, generation, stored, resolved);
    Ok(match rolled_back {
        Some((rollback, earlier)) => {
            Spec::rolled_back(resolve(earlier)?, rollback, declared.into())
        }
        None => declared,
    })
}

fn load_run(
    uid: Uid,
    table: RunTable,
    history: &History,
    scope: &mut Scope,
) -> Result<Run, Damaged> {
    let header = &table.header;
    let spec = spec_of(uid, history, header.generation())?;
    let mut compiled = None;
    if header.ended.is_none() {
        for InventoryAction { definition: (generation, task), .. } in &header.actions {
            definition(uid, history, *generation, task)?;
        }
        compiled = history.compile(&spec, &header.plans, &header.actions);
    }
    Run::load(uid, table, spec, compiled, scope)
}

fn definition(
    uid: Uid,
    history: &History,
    generation: Generation,
    name: &str,
) -> Result<(Arc<Spec>, Arc<Task>), Damaged> {
    let spec = spec_of(uid, history, generation)?;
    let missing = || Damaged::new(&Key::Spec(uid, generation), format!("it has no task `{name}`"));
    let task = spec.task(name).ok_or_else(missing)?.clone();
    Ok((spec, task))
}

fn spec_of(uid: Uid, history: &History, generation: Generation) -> Result<Arc<Spec>, Damaged> {
    history.spec(generation).cloned().ok_or_else(|| Damaged::missing(&Key::Spec(uid, generation)))
}
