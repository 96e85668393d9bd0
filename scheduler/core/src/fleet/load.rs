//! A fleet from its records, and back.

use std::{collections::BTreeMap, ops::Bound};

use super::{
    Fleet, Settings, audit::Audit, commands, receipts::Receipts, reconciler::Reconciler,
    registry::Registry, tokens::Tokens,
};
use crate::{
    dispatch::Dispatcher,
    model::{Counters, Damaged, Globals, Key, LoadError, Name, Record, Stored, Time},
    resource::{PartRecords, storage},
    run::lost,
    stored::{
        RunnerRecord, blueprint_record, runner_record, salvage_revision, secret_record,
        token_record,
    },
};

/// What the records hold that belong to no resource.
struct Shared {
    registry: Registry,
    dispatcher: Dispatcher,
    audit_log: Audit,
    counters: Counters,
    receipts: Receipts,
    tokens: Tokens,
}

impl Shared {
    fn new(dispatcher: Dispatcher) -> Self {
        let (registry, audit_log, counters, receipts, tokens) = Default::default();
        Self { registry, dispatcher, audit_log, counters, receipts, tokens }
    }

    fn add(&mut self, record: &Record) -> Result<(), Damaged> {
        match record.key.clone() {
            Key::Globals => {
                let Globals { counters, restored } = record.decode()?;
                self.counters = counters;
                if restored {
                    self.dispatcher.hold_after_restore();
                }
            }
            Key::Secret(name) => _ = self.registry.secrets.insert(name, record.decode()?),
            Key::Blueprint(name, _) => self.registry.blueprints.load(&name, record.decode()?),
            Key::Runner(id) => {
                let RunnerRecord { profile, gone_since } = record.decode()?;
                self.dispatcher.load_runner(id, profile.into_owned(), gone_since);
            }
            Key::Receipt(id) => self.receipts.insert(id, record.decode()?),
            Key::Token(_) => self.tokens.insert(record.decode()?),
            Key::Audit(number) => self.audit_log.insert(number, record.decode()?),
            Key::Freeze(_) => self.registry.freezes.load(record.decode()?),
            Key::Resource(_) | Key::Spec(..) | Key::Item(..) | Key::Revision(..) => {}
            Key::Run(..) | Key::Task(..) | Key::RunSpec(..) => {}
        }
        Ok(())
    }
}

pub(super) fn fleet<S: Stored>(
    store: &mut S,
    settings: Settings,
    now: Time,
) -> Result<Fleet, LoadError<S::Error>> {
    let mut shared = Shared::new(Dispatcher::new(settings.lease, now));
    let (mut resources, mut parts) = (Vec::new(), BTreeMap::<_, PartRecords>::new());
    for record in store.state().map_err(LoadError::Store)? {
        match record.key {
            Key::Resource(uid) => resources.push((uid, record)),
            Key::Spec(uid, _) | Key::Item(uid, _) | Key::Revision(uid, _) => {
                parts.entry(uid).or_default().add(record)
            }
            // Without these, uids would be given twice and revoked tokens would work again.
            Key::Globals | Key::Token(_) => shared.add(&record)?,
            _ => {
                let damage = shared.add(&record).err();
                shared.registry.unreadable.others.extend(damage);
            }
        }
    }
    let Shared { registry, dispatcher, audit_log, counters, receipts, tokens } = shared;
    let mut reconciler = Reconciler::new(registry, dispatcher, audit_log, counters, settings);
    let mut damaged = Vec::new();
    for (uid, record) in resources {
        let parts = parts.remove(&uid).unwrap_or_default();
        let mut of_runs = Vec::new();
        let read_run = |run| store.run(uid, run).inspect(|it| of_runs.extend_from_slice(it));
        let loaded = reconciler.lend(|blueprints, env, out| {
            storage::load(uid, &record, &parts, blueprints, read_run, env, out)
        });
        match loaded {
            Ok(resource) => {
                reconciler.take_up(resource, parts.iter().chain([&record]).chain(&of_runs))
            }
            Err(LoadError::Damaged(damage)) => {
                while reconciler.outbox.pop().is_some() {}
                reconciler.counters.revision =
                    reconciler.counters.revision.max(salvage_revision(&record));
                damaged.push((uid, record, parts, damage));
            }
            Err(error) => return Err(error),
        }
    }
    for (uid, record, parts, damage) in damaged {
        reconciler.set_aside(uid, (&record, &parts), damage);
    }
    let mut fleet = Fleet { reconciler, previews: Default::default(), receipts, tokens };
    commands::expire_receipts(&mut fleet.reconciler, &mut fleet.receipts);
    Ok(fleet)
}

pub(super) fn restored(fleet: &mut Fleet, now: Time) {
    let Reconciler { dispatcher, counters, .. } = &mut fleet.reconciler;
    dispatcher.set_time(now);
    dispatcher.hold_after_restore();
    // Revisions and uids that were given out after the backup must not be given again.
    counters.revision = counters.revision.max(now.0);
    counters.last_uid.0 += 1_000_000;
    let runners = Vec::from_iter(dispatcher.runners().iter().map(|(id, _)| id.clone()));
    fleet.reconciler.save_globals();
    runners.iter().for_each(|id| fleet.runner(id).end_lease());
    for attempt in Vec::from_iter(fleet.reconciler.dispatcher.runners().all_attempts()) {
        let cause = "it was under way when the backup was taken".into();
        fleet.reconciler.with_run(attempt.task, |run, scope| {
            lost::lose(&mut run.task_mut(attempt.task.index, scope), cause, false)
        });
    }
    fleet.reconciler.wake_all(Name::new("", ""), |_| true, |_| true);
}

pub(super) fn records(fleet: &Fleet) -> Vec<Record> {
    let registry = fleet.reconciler.registry();
    let resources =
        registry.index.resources.outlines().filter(|it| !registry.is_set_aside(it.uid()));
    let mut records: Vec<_> = (registry.secrets.values().map(secret_record))
        .chain(registry.blueprints.starting(Bound::Unbounded).map(blueprint_record))
        .chain(fleet.runners().map(|runner| runner_record(runner.id, runner.profile, None)))
        .chain(
            fleet
                .gone_runners()
                .map(|(id, profile, since)| runner_record(id, profile, Some(since))),
        )
        .chain(fleet.receipts.records())
        .chain(fleet.tokens.iter().map(token_record))
        .chain(fleet.reconciler.audit_log.records())
        .chain(registry.freezes.records())
        .chain(resources.flat_map(|it| storage::records(it.resource())))
        .collect();
    records.sort_by(|a, b| a.key.cmp(&b.key));
    records
}
