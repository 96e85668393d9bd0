//! Cycles of `dependsOn`.

use std::collections::{BTreeMap, BTreeSet};

use windlass_spec::Problem;

use super::StagedResource;
use crate::{fleet::index::Index, model::Name};

/// A cycle of `dependsOn` that the staged resources would close. The stored ones have none.
pub(super) fn find(index: &Index, staged: &BTreeMap<Name, StagedResource>) -> Option<Problem> {
    let dependency = |name: &Name, at: usize| {
        let spec = match staged.get(name) {
            Some(resource) => &resource.staged.spec,
            None => index.named(name)?.current(),
        };
        Some(Name::new(&name.namespace, spec.resolved.depends_on.get(at)?))
    };
    let (mut seen, mut on_path) = (BTreeSet::new(), BTreeSet::new());
    let dependants = staged.iter().filter(|(_, it)| !it.staged.spec.resolved.depends_on.is_empty());
    for (start, _) in dependants {
        let mut path = vec![(start.clone(), 0)];
        while let Some((name, next)) = path.last_mut() {
            on_path.insert(name.clone());
            let Some(dep) = dependency(name, *next) else {
                on_path.remove(name);
                seen.extend(path.pop().map(|(name, _)| name));
                continue;
            };
            *next += 1;
            if on_path.contains(&dep) {
                let cycle: Vec<_> =
                    path.iter().map(|(name, _)| name).skip_while(|name| **name != dep).collect();
                let origin = cycle.iter().find_map(|name| staged.get(name))?.origin;
                let names: Vec<_> =
                    cycle.iter().chain([&&dep]).map(|name| name.name.as_str()).collect();
                return Some(origin.problem(
                    "spec.dependsOn",
                    format!("this makes a dependency cycle: {}", names.join(" -> ")),
                ));
            }
            if !seen.contains(&dep) {
                path.push((dep, 0));
            }
        }
    }
    None
}
