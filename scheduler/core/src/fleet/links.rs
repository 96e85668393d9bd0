//! What ties resources to each other, to Secrets and to concurrency groups.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    model::{Name, Uid},
    resource::Resource,
    revision::Spec,
};

type UidsBy<K> = BTreeMap<K, BTreeSet<Uid>>;

#[derive(Default)]
pub(super) struct Links {
    dependants: UidsBy<Name>,
    /// By the Secret's name with `-` for `_`, as templates may spell it either way.
    secret_watchers: UidsBy<Name>,
    /// By their concurrency group, and then their namespace.
    members: UidsBy<(String, String)>,
    /// By their earlier stage.
    takers: UidsBy<Name>,
}

fn set<K: Ord>(index: &mut UidsBy<K>, key: K, uid: Uid, linked: bool) {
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
        if let Some(from) = spec.promotes_from() {
            set(&mut self.takers, from, uid, linked);
        }
        if let Some(group) = spec.group() {
            set(&mut self.members, (group.to_owned(), namespace.to_string()), uid, linked);
        }
    }

    /// The namespaces in which a concurrency group has members.
    pub fn namespaces_of<'a>(&'a self, group: &'a str) -> impl Iterator<Item = &'a str> {
        let keys = self.members.range((group.to_owned(), String::new())..).map(|(key, _)| key);
        keys.take_while(move |(name, _)| name == group).map(|(_, namespace)| namespace.as_str())
    }

    pub fn members<'a>(&'a self, group: &'a str) -> impl Iterator<Item = Uid> {
        let all = self.members.range((group.to_owned(), String::new())..);
        all.take_while(move |((name, _), _)| name == group).flat_map(|(_, uids)| uids).copied()
    }

    /// The resources that promote from one.
    pub fn takers(&self, source: &Resource) -> impl Iterator<Item = Uid> + use<'_> {
        let found = (!self.takers.is_empty()).then(|| self.takers.get(&source.name())).flatten();
        found.into_iter().flatten().copied()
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
