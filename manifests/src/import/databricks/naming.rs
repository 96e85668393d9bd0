//! What the resource of a bundle's cluster is called. No two bundles or targets share one.

use std::collections::BTreeSet;

use windlass_spec::{Labels, ORIGIN_LABELS};

use super::bundle::Bundle;
use crate::{Files, Place, import::object::as_name};

/// The names that one apply has given out.
#[derive(Default)]
pub struct Names(BTreeSet<String>);

pub fn labels(bundle: &Bundle) -> Labels {
    let values = [bundle.name.as_ref(), bundle.target.as_ref().map(|it| &it.name)];
    ORIGIN_LABELS
        .into_iter()
        .zip(values)
        .filter_map(|(key, value)| Some((key.into(), value?.clone())))
        .collect()
}

impl Names {
    /// The name for `key`, which is one of `keys`, and its `previousName`.
    pub fn choose(
        &mut self,
        key: &str,
        keys: &[&str],
        bundle: &Bundle,
        options: &Files,
    ) -> Result<(String, Option<String>), String> {
        let target = bundle.target.as_ref();
        let with_target = |key: &str| target.map_or(key.into(), |it| format!("{key}-{}", it.name));
        let short = |key: &str| {
            if target.is_none_or(|it| it.is_default) { key.into() } else { with_target(key) }
        };
        let long = bundle
            .name
            .as_ref()
            .and_then(|it| as_name(format!("{it}-{}", with_target(key)).as_ref()));
        let long = long.unwrap_or_else(|| with_target(key));
        // A parent cannot ask what is stored, but the scheduler renames what has the same origin.
        if options.place != Place::Machine {
            return Ok((
                long.clone(),
                Some(short(key)).filter(|it| *it != long && bundle.name.is_some()),
            ));
        }
        let stored = |name: &str| options.stored_labels.as_ref().map_or(Ok(None), |ask| ask(name));
        let origin = labels(bundle);
        // What was applied before the bundle had targets is the default target's.
        let is_own = |stored: Labels| {
            let [of_bundle, of_target] =
                ORIGIN_LABELS.map(|key| stored.get(key) == origin.get(key));
            let has_none = !stored.contains_key(ORIGIN_LABELS[1]);
            of_bundle && (of_target || has_none && target.is_some_and(|it| it.is_default))
        };
        // Another target may have become the default since the resource got its name.
        for name in [short(key), long.clone(), key.into(), with_target(key)] {
            let is_anothers = keys.iter().any(|other| *other != key && short(other) == name);
            if !is_anothers && stored(&name)?.is_some_and(is_own) {
                self.0.insert(name.clone());
                return Ok((name, None));
            }
        }
        let is_free = stored(&short(key))?.is_none() && self.0.insert(short(key));
        Ok((if is_free { short(key) } else { long }, None))
    }
}
