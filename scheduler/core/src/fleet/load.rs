//! A fleet from its records.

use std::collections::BTreeMap;

use super::{
    Fleet, Globals, Settings, Timer, World, blueprints::Blueprint, runners::Runner, tokens,
};
use crate::{Digest, Key, LoadError, Name, Record, Resource, Stored, Time};

impl Fleet {
    /// Reads a fleet from a store, which may be empty. Every runner gets a fresh lease.
    pub fn load<S: Stored>(
        store: &mut S,
        settings: Settings,
        now: Time,
    ) -> Result<Self, LoadError<S::Error>> {
        let mut fleet = Self {
            resources: BTreeMap::new(),
            names: BTreeMap::new(),
            links: Default::default(),
            receipts: Default::default(),
            tokens: Default::default(),
            audit: Default::default(),
            world: World::new(settings, now),
            counters: Default::default(),
            batch: Default::default(),
        };
        let world = &mut fleet.world;
        let (mut resources, mut specs) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for record in store.state().map_err(LoadError::Store)? {
            match record.key.clone() {
                Key::Globals => {
                    let globals: Globals = record.decode()?;
                    (fleet.counters, world.restored) = (globals.counters, globals.restored);
                }
                Key::Secret(name) => drop(world.secrets.insert(name, record.decode()?)),
                Key::Blueprint(name, version) => {
                    drop(world.blueprints.0.insert((name, version), record.decode()?))
                }
                Key::Runner(id) => {
                    world.listening = now + settings.lease;
                    world.timers.insert((world.listening, Timer::Lease(id.clone())));
                    world.runners.insert(id, Runner::new(record.decode()?, now));
                }
                Key::Receipt(id) => fleet.receipts.insert(id, record.decode()?),
                Key::Token(digest) => drop(fleet.tokens.insert(Digest(digest), record.decode()?)),
                Key::Audit(number) => fleet.audit.insert(number, record.decode()?),
                Key::Resource(uid) => resources.push((uid, record)),
                Key::Spec(uid, generation) => {
                    specs.entry(uid).or_default().push((generation, record))
                }
                Key::Run(..) | Key::Task(..) => {}
            }
        }
        for (uid, record) in resources {
            let resource =
                Resource::load(uid, &record, specs.remove(&uid).unwrap_or_default(), store, world)?;
            fleet.counters.revision = fleet.counters.revision.max(resource.revision());
            fleet.names.insert(resource.name(), uid);
            fleet.links.link(uid, resource.current());
            fleet.resources.insert(uid, Box::new(resource));
            world.pending.insert(uid);
        }
        fleet.receipts.expire(world, &mut fleet.batch.changes);
        Ok(fleet)
    }

    /// Says whether a resource's state, which is kept outside the fleet, awaits a person's choice.
    /// It is not Ready meanwhile. A fleet has to be told again after each load.
    pub fn set_conflict(&mut self, name: &Name, conflict: Option<String>) {
        if self.world.conflicts.get(name) != conflict.as_ref() {
            self.world.conflicts.remove(name);
            self.world.conflicts.extend(conflict.map(|it| (name.clone(), it)));
            self.world.pending.extend(self.names.get(name));
        }
    }

    /// Tells a fleet that it was loaded from a backup. The world has gone on since, so attempts
    /// that were under way are in doubt, and nothing is dispatched until someone resumes.
    pub fn restored(&mut self, now: Time) {
        self.world.set_time(now);
        self.world.restored = true;
        // Revisions and uids that were given out after the backup must not be given again.
        self.counters.revision = self.counters.revision.max(now.0);
        self.counters.last_uid.0 += 1_000_000;
        self.save_globals();
        for runner in self.world.runners.iter().map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.end_lease(&runner);
        }
        for attempt in self.world.runners.all_attempts().collect::<Vec<_>>() {
            let cause = "it was under way when the backup was taken".into();
            self.with_run(attempt.task, |run, scope| {
                run.lose(attempt.task.index, cause, false, scope.world)
            });
        }
        self.world.pending.extend(self.resources.keys());
    }

    /// All that it holds in memory, as the records that a store has of it after
    /// [`Self::decide`], by key. Counters are left out, as the stored ones may lag.
    pub fn records(&self) -> Vec<Record> {
        let world = &self.world;
        let runners = world.runners.iter();
        let mut records: Vec<_> =
            (world.secrets.values().map(|secret| secret.record()))
                .chain(world.blueprints.0.values().map(Blueprint::record))
                .chain(runners.map(|(id, runner)| {
                    Record::new(Key::Runner(id.clone()), &runner.profile, false)
                }))
                .chain(self.receipts.records())
                .chain(self.tokens().map(tokens::record))
                .chain(self.audit.records())
                .chain(self.resources.values().flat_map(|resource| resource.records()))
                .collect();
        records.sort_by(|a, b| a.key.cmp(&b.key));
        records
    }
}
