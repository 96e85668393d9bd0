//! Cycles of `dependsOn`.

use super::StagedResource;
use crate::Name;
use crate::fleet::Fleet;
use std::collections::{BTreeMap, BTreeSet};
use windlass_spec::Problem;

impl Fleet {
    /// A cycle of `dependsOn` that the staged resources would close. The stored ones have none.
    pub(super) fn find_cycle(&self, staged: &BTreeMap<Name, StagedResource>) -> Option<Problem> {
        let dependency = |name: &Name, at: usize| {
            let revision = match staged.get(name) {
                Some(resource) => &resource.staged.revision,
                None => self.by_uid(*self.names.get(name)?)?.current(),
            };
            Some(Name::new(&name.namespace, revision.resolved.depends_on.get(at)?))
        };
        let (mut seen, mut on_path) = (BTreeSet::new(), BTreeSet::new());
        for start in staged.keys() {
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
                    let cycle: Vec<_> = path
                        .iter()
                        .map(|(name, _)| name)
                        .skip_while(|name| **name != dep)
                        .collect();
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
}
