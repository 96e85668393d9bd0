//! A fleet from its records.

use std::{collections::BTreeMap, ops::Bound};

use super::{Fleet, Settings};
use crate::{
    dispatch::Dispatcher,
    model::{Globals, Key, LoadError, Name, Outbox, Record, Stored, Time},
    resource::Resource,
    stored::{blueprint_record, runner_record, secret_record, token_record},
};

impl Fleet {
    /// Reads a fleet from a store, which may be empty. Every runner gets a fresh lease.
    pub fn load<S: Stored>(
        store: &mut S,
        settings: Settings,
        now: Time,
    ) -> Result<Self, LoadError<S::Error>> {
        let mut fleet = Self::empty(settings, now);
        let (mut resources, mut specs) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for record in store.state().map_err(LoadError::Store)? {
            match record.key.clone() {
                Key::Globals => {
                    let Globals { counters, restored } = record.decode()?;
                    fleet.counters = counters;
                    if restored {
                        fleet.dispatcher.hold_after_restore();
                    }
                }
                Key::Secret(name) => _ = fleet.secrets.insert(name, record.decode()?),
                Key::Blueprint(name, version) => {
                    fleet.blueprints.insert((name, version), record.decode()?)
                }
                Key::Runner(id) => fleet.dispatcher.load_runner(id, record.decode()?),
                Key::Receipt(id) => fleet.receipts.insert(id, record.decode()?),
                Key::Token(_) => fleet.tokens.insert(record.decode()?),
                Key::Audit(number) => fleet.audit.insert(number, record.decode()?),
                Key::Resource(uid) => resources.push((uid, record)),
                Key::Spec(uid, generation) => {
                    specs.entry(uid).or_default().push((generation, record))
                }
                Key::Run(..) | Key::Task(..) => {}
            }
        }
        for (uid, record) in resources {
            let specs = specs.remove(&uid).unwrap_or_default();
            let (env, out) = (&fleet.dispatcher.env(&fleet.secrets), &mut fleet.outbox);
            let resource = Resource::load(uid, &record, specs, &fleet.blueprints, store, env, out)?;
            fleet.counters.revision = fleet.counters.revision.max(resource.revision());
            fleet.handovers.update(&resource, &mut fleet.pending);
            fleet.index.insert(Box::new(resource));
            fleet.pending.insert(uid);
            fleet.empty_outbox();
        }
        fleet.expire_receipts();
        Ok(fleet)
    }

    fn empty(settings: Settings, now: Time) -> Self {
        Self {
            index: Default::default(),
            secrets: Default::default(),
            blueprints: Default::default(),
            groups: Default::default(),
            handovers: Default::default(),
            conflicts: Default::default(),
            dispatcher: Dispatcher::new(settings.lease, now),
            receipts: Default::default(),
            tokens: Default::default(),
            audit: Default::default(),
            counters: Default::default(),
            outbox: Outbox::new(settings.seed),
            pending: Default::default(),
            touched: Default::default(),
            waking: Default::default(),
            batch: Default::default(),
        }
    }

    /// All that it holds in memory, as the records that a store has of it after
    /// [`Self::decide`], by key. Counters are left out, as the stored ones may lag.
    pub fn records(&self) -> Vec<Record> {
        let mut records: Vec<_> = (self.secrets.values().map(secret_record))
            .chain(self.blueprints.starting(Bound::Unbounded).map(blueprint_record))
            .chain(self.runners().map(|runner| runner_record(runner.id, runner.profile)))
            .chain(self.receipts.records())
            .chain(self.tokens.iter().map(token_record))
            .chain(self.audit.records())
            .chain(self.index.iter().flat_map(Resource::records))
            .collect();
        records.sort_by(|a, b| a.key.cmp(&b.key));
        records
    }

    /// Says whether a resource's state, which is kept outside the fleet, awaits a person's choice.
    /// It is not Ready meanwhile. A fleet has to be told again after each load.
    pub fn set_conflict(&mut self, name: &Name, conflict: Option<String>) {
        if self.conflicts.get(name) != conflict.as_ref() {
            self.conflicts.remove(name);
            self.conflicts.extend(conflict.map(|it| (name.clone(), it)));
            self.pending.extend(self.index.named(name).map(Resource::uid));
        }
    }

    /// Tells a fleet that it was loaded from a backup. The world has gone on since, so attempts
    /// that were under way are in doubt, and nothing is dispatched until someone resumes.
    pub fn restored(&mut self, now: Time) {
        self.dispatcher.set_time(now);
        self.dispatcher.hold_after_restore();
        // Revisions and uids that were given out after the backup must not be given again.
        self.counters.revision = self.counters.revision.max(now.0);
        self.counters.last_uid.0 += 1_000_000;
        self.save_globals();
        for runner in self.dispatcher.runners().iter().map(|(id, _)| id.clone()).collect::<Vec<_>>()
        {
            self.end_lease(&runner);
        }
        for attempt in self.dispatcher.runners().all_attempts().collect::<Vec<_>>() {
            let cause = "it was under way when the backup was taken".into();
            self.with_run(attempt.task, |run, scope| {
                run.lose(attempt.task.index, cause, false, scope.env, scope.out)
            });
        }
        self.pending.extend(self.index.iter().map(Resource::uid));
    }
}
