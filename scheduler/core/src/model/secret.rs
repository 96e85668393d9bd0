//! Secrets, and how templates name them.

use std::collections::BTreeMap;

use windlass_spec::{Metadata, Reference};

use super::ids::Name;

/// Every Secret, by namespace and name.
pub(crate) type Secrets = BTreeMap<Name, Secret>;

#[derive(Clone)]
pub(crate) struct Secret {
    pub metadata: Metadata,
    pub data: BTreeMap<String, String>,
    /// Changes with `data`, and is never used again.
    pub version: u64,
    /// Who applied that version; empty if that is not known.
    pub author: String,
    /// The last values that each key had before. What they were given to may still print them.
    pub former: BTreeMap<String, Vec<String>>,
}

/// How many of a key's former values are kept.
const FORMER_VALUES: usize = 3;
/// A shorter one would hide more than itself.
const SHORTEST_FORMER: usize = 6;

impl Secret {
    /// Its [`Self::former`] values, once it has `data`.
    pub fn former_after(&self, data: &BTreeMap<String, String>) -> BTreeMap<String, Vec<String>> {
        let of_key = |(key, value): (&String, &String)| {
            let all =
                self.data.get(key).into_iter().chain(self.former.get(key).into_iter().flatten());
            let others = all.filter(|it| *it != value && it.len() >= SHORTEST_FORMER);
            (key.clone(), others.take(FORMER_VALUES).cloned().collect::<Vec<_>>())
        };
        data.iter().map(of_key).filter(|(_, values)| !values.is_empty()).collect()
    }
}

/// Whether `spelled` names `name`: in a template `_` may stand for `-`.
pub(crate) fn spells(spelled: &str, name: &str) -> bool {
    spelled.len() == name.len()
        && spelled.bytes().zip(name.bytes()).all(|(a, b)| a == b || (a, b) == (b'_', b'-'))
}

/// The first name that `spelled` may stand for. All of them lie between it and `spelled`, as `-`
/// sorts before `_`.
pub(crate) fn first_spelling(spelled: &str) -> String {
    spelled.replace('_', "-")
}

/// The Secret that a template calls `spelled`.
pub(crate) fn find_secret<'a>(
    secrets: &'a Secrets,
    namespace: &str,
    spelled: &str,
) -> Option<&'a Secret> {
    let range = Name::new(namespace, &first_spelling(spelled))..=Name::new(namespace, spelled);
    secrets
        .range(range)
        .rev()
        .find(|(name, _)| spells(spelled, &name.name))
        .map(|(_, secret)| secret)
}

pub(crate) fn is_secret(Reference(path): &Reference) -> bool {
    path.first().is_some_and(|root| root == "secrets")
}
