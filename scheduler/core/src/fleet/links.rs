//! What ties resources to each other and to Secrets, and who must look again when those change.

use std::collections::{BTreeMap, BTreeSet};

use super::Fleet;
use crate::{
    Name, Resource, Uid,
    resource::{Dependency, ExternalInputs, Readiness, Spec, find_secret},
};

type Index<K> = BTreeMap<K, BTreeSet<Uid>>;

#[derive(Default)]
pub(super) struct Links {
    dependants: Index<Name>,
    /// By the Secret's name with `-` for `_`, as templates may spell it either way.
    secret_watchers: Index<Name>,
    /// By their concurrency group, and then their namespace.
    members: Index<(String, String)>,
}

fn set<K: Ord>(index: &mut Index<K>, key: K, uid: Uid, linked: bool) {
    if linked {
        index.entry(key).or_default().insert(uid);
    } else if index.get_mut(&key).is_some_and(|uids| uids.remove(&uid) && uids.is_empty()) {
        index.remove(&key);
    }
}

fn secret_key(namespace: &str, name: &str) -> Name {
    Name::new(namespace, &name.replace('_', "-"))
}

impl Links {
    pub fn link(&mut self, uid: Uid, spec: &Spec) {
        self.set_all(uid, spec, true);
    }

    pub fn unlink(&mut self, uid: Uid, spec: &Spec) {
        self.set_all(uid, spec, false);
    }

    fn set_all(&mut self, uid: Uid, spec: &Spec, linked: bool) {
        let namespace = spec.namespace();
        for name in &spec.resolved.depends_on {
            set(&mut self.dependants, Name::new(namespace, name), uid, linked);
        }
        for name in &spec.watched_secrets {
            set(&mut self.secret_watchers, secret_key(namespace, name), uid, linked);
        }
        if let Some(group) = spec.group() {
            set(&mut self.members, (group.to_owned(), namespace.to_owned()), uid, linked);
        }
    }

    /// The namespaces in which a concurrency group has members.
    pub fn namespaces_of<'a>(&'a self, group: &'a str) -> impl Iterator<Item = &'a str> {
        let keys = self.members.range((group.to_owned(), String::new())..).map(|(key, _)| key);
        keys.take_while(move |(name, _)| name == group).map(|(_, namespace)| namespace.as_str())
    }

    pub fn dependants(&self, name: &Name) -> impl Iterator<Item = Uid> + use<'_> {
        self.dependants.get(name).into_iter().flatten().copied()
    }

    pub fn secret_watchers(&self, name: &Name) -> impl Iterator<Item = Uid> + use<'_> {
        self.secret_watchers
            .get(&secret_key(&name.namespace, &name.name))
            .into_iter()
            .flatten()
            .copied()
    }
}

impl Fleet {
    /// The first of a spec's dependencies that has yet to be reconciled.
    pub(super) fn pending_dependency(&self, spec: &Spec) -> Option<Uid> {
        let names = spec.resolved.depends_on.iter();
        let mut uids = names.filter_map(|name| self.names.get(&Name::new(spec.namespace(), name)));
        uids.find(|uid| self.world.pending.contains(uid)).copied()
    }

    pub(super) fn surroundings(&self, spec: &Spec) -> ExternalInputs {
        let deps = spec.resolved.depends_on.iter().filter_map(|name| {
            let resource = self.by_uid(*self.names.get(&Name::new(spec.namespace(), name))?)?;
            let table = resource.output_table();
            let reads = spec.task_reads.iter().chain(&spec.check_reads);
            let outputs = reads.filter(|(dep, _)| dep == name).flat_map(|(_, key)| match key {
                Some(key) => Vec::from_iter(table.get(key)),
                None => table.all().collect(),
            });
            Some((
                name.clone(),
                Dependency { readiness: resource.status().readiness, outputs: outputs.collect() },
            ))
        });
        let secrets = spec.watched_secrets.iter().filter_map(|name| {
            Some((name.clone(), find_secret(&self.world.secrets, spec.namespace(), name)?.version))
        });
        ExternalInputs { deps: deps.collect(), secrets: secrets.collect(), dependants: None }
    }

    /// How the deletions that go before a resource's own are doing, if there are any.
    pub(super) fn awaited_dependants(&self, resource: &Resource) -> Option<Readiness> {
        resource.deleting()?;
        let dependants = self.links.dependants(&resource.name()).filter_map(|uid| self.by_uid(uid));
        let mut awaited = dependants.filter(|it| it.deleting().is_some()).peekable();
        awaited.peek()?;
        match awaited.all(|it| it.status().readiness == Readiness::Stuck) {
            true => Some(Readiness::Stuck),
            false => Some(Readiness::Progressing),
        }
    }

    /// Has the dependencies of a resource that is being deleted look again: they may wait for it.
    pub(super) fn stir_dependencies(&mut self, uid: Uid) {
        let Some(spec) = self.resources.get(&uid).map(|resource| resource.current()) else {
            return;
        };
        let names = spec.resolved.depends_on.iter().map(|name| Name::new(spec.namespace(), name));
        self.world.pending.extend(names.filter_map(|name| self.names.get(&name)));
    }
}
