//! The order in which pending resources are reconciled.

use std::collections::BTreeSet;

use crate::{fleet::registry::Registry, model::Uid};

/// All that is upstream goes first, so that no resource acts on a Ready that is about to be withdrawn.
#[derive(Default)]
pub(super) struct UpstreamFirst {
    /// Those whose upstream has been searched for pending resources. Once is enough: whatever becomes
    /// pending there later is woken by one that is further up still.
    searched: BTreeSet<Uid>,
    stack: Vec<Uid>,
    /// A resource that was set aside hid its dependencies, so there may be a cycle.
    on_path: BTreeSet<Uid>,
}

impl UpstreamFirst {
    /// Takes the next resource out of `pending`.
    pub fn next(&mut self, registry: &Registry, pending: &mut BTreeSet<Uid>) -> Option<Uid> {
        let (Self { searched, stack, on_path }, index) = (self, &registry.index);
        loop {
            let uid = stack.pop().or_else(|| pending.first().copied())?;
            let Some(resource) = index.get(uid) else {
                pending.remove(&uid);
                continue;
            };
            searched.extend((!stack.is_empty()).then_some(uid));
            if pending.len() > usize::from(pending.contains(&uid)) {
                let before = stack.len();
                // A parent's Ready rests on its children.
                let children = registry.families.children_among(uid, pending);
                let stage =
                    resource.current().promotes_from().and_then(|it| Some(index.named(&it)?.uid()));
                let upstream = index.dependencies(resource.current()).chain(children).chain(stage);
                stack.extend(upstream.filter(|it| {
                    !on_path.contains(it) && (!searched.contains(it) || pending.contains(it))
                }));
                if stack.len() > before {
                    stack[before..].reverse();
                    stack.insert(before, uid);
                    on_path.insert(uid);
                    continue;
                }
            }
            on_path.remove(&uid);
            if pending.remove(&uid) {
                return Some(uid);
            }
        }
    }
}
