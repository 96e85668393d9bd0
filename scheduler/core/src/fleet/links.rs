//! What resources read of each other and of Secrets, and who must look again when those change.

use std::collections::{BTreeMap, BTreeSet};

use super::Fleet;
use crate::{
    Name, Uid,
    resource::{Dependency, Revision, Surroundings, find_secret},
};

type Index = BTreeMap<Name, BTreeSet<Uid>>;

#[derive(Default)]
pub(super) struct Links {
    dependants: Index,
    /// By the Secret's name with `-` for `_`, as templates may spell it either way.
    secret_watchers: Index,
}

fn secret_key(namespace: &str, name: &str) -> Name {
    Name::new(namespace, &name.replace('_', "-"))
}

impl Links {
    pub fn link(&mut self, uid: Uid, revision: &Revision) {
        self.visit(revision, |index, name| index.entry(name).or_default().extend([uid]));
    }

    pub fn unlink(&mut self, uid: Uid, revision: &Revision) {
        self.visit(revision, |index, name| {
            if index.get_mut(&name).is_some_and(|uids| uids.remove(&uid) && uids.is_empty()) {
                index.remove(&name);
            }
        });
    }

    fn visit(&mut self, revision: &Revision, act: impl Fn(&mut Index, Name)) {
        for name in &revision.resolved.depends_on {
            act(&mut self.dependants, Name::new(revision.lane(), name));
        }
        for name in &revision.watched_secrets {
            act(&mut self.secret_watchers, secret_key(revision.lane(), name));
        }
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
    pub(super) fn pending_dependency(&self, revision: &Revision) -> Option<Uid> {
        let names = revision.resolved.depends_on.iter();
        let mut uids = names.filter_map(|name| self.names.get(&Name::new(revision.lane(), name)));
        uids.find(|uid| self.world.pending.contains(uid)).copied()
    }

    pub(super) fn surroundings(&self, name: &Name, revision: &Revision) -> Surroundings {
        let deps = revision.resolved.depends_on.iter().filter_map(|name| {
            let resource = self.by_uid(*self.names.get(&Name::new(revision.lane(), name))?)?;
            let table = resource.output_table();
            let reads = revision.task_reads.iter().chain(&revision.check_reads);
            let outputs = reads.filter(|(dep, _)| dep == name).flat_map(|(_, key)| match key {
                Some(key) => Vec::from_iter(table.get(key)),
                None => table.all().collect(),
            });
            Some((
                name.clone(),
                Dependency { standing: resource.status().standing, outputs: outputs.collect() },
            ))
        });
        let secrets = revision.watched_secrets.iter().filter_map(|name| {
            Some((name.clone(), find_secret(&self.world.secrets, revision.lane(), name)?.version))
        });
        Surroundings {
            deps: deps.collect(),
            secrets: secrets.collect(),
            has_dependants: self
                .links
                .dependants(name)
                .any(|uid| self.by_uid(uid).is_some_and(|it| it.deleting().is_some())),
        }
    }
}
