//! What a parent's files may not declare.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use windlass_spec::{Document, ResourceDocument, ResourceSpec};

use super::sorting::resource_of;
use crate::{
    fleet::{doomed::pruning, registry::Registry},
    model::{Digest, Name, Pruning, Refusal, Submitted, Uid},
    planner::is_destroyed_whole,
    preview::Parent,
    resource::Resource,
    run::TaskState,
};

/// A new child that does just what a dropped one did would find that one's object, which is then
/// destroyed under it. Only Kubernetes objects tell who holds them.
pub(super) fn check_twins(
    registry: &Registry,
    changed: &[Submitted],
    dropped: &[&Resource],
) -> Result<(), Refusal> {
    let work = |namespace: &str, spec: &ResourceSpec, upload: Option<&Digest>| {
        Digest::of(&json!([
            namespace,
            spec.tasks,
            spec.plans,
            spec.params,
            spec.blueprint,
            spec.source.as_ref().map(|it| (&it.git, &it.oci, &it.files)),
            upload.map(|it| &it.0)
        ]))
    };
    let destroys = |it: &&&Resource| {
        let mut items = it.view().inventory.iter();
        pruning(it, false) == Pruning::Destroy && items.any(|(_, it)| is_destroyed_whole(&it.task))
    };
    let doomed = dropped.iter().filter(destroys).map(|it| {
        (work(&it.metadata().namespace, &it.spec().read(), it.spec().upload.as_ref()), it.name())
    });
    let doomed: BTreeMap<_, _> = doomed.collect();
    for submitted in changed.iter().filter(|_| !doomed.is_empty()) {
        if let Some((name, new)) = resource_of(submitted)
            .filter(|(_, it)| registry.index.stored_for(&it.metadata).is_err())
            && let Some(old) =
                doomed.get(&work(&name.namespace, &new.spec, submitted.upload.as_ref()))
        {
            let message = format!(
                "{name} has the same tasks as {old}, whose objects would be destroyed. To rename that, set \
                     `previousName: {}`; to replace it, use two commits",
                old.name
            );
            return Err(Refusal::Documents(vec![
                submitted.origin.problem("metadata.name", message),
            ]));
        }
    }
    Ok(())
}

/// A resource that has no parent is adopted, and so is one that is dropped, or whose parent is.
pub(super) fn other_owner(
    registry: &Registry,
    parent: &Parent,
    child: &Resource,
) -> Result<Option<Uid>, Refusal> {
    let is_dropped = |it: &Resource| it.parent_link().is_some_and(|link| link.dropped.is_some());
    let Some(link) = child.parent_link().filter(|_| !registry.index.lineage(child).any(is_dropped))
    else {
        return Ok(None);
    };
    let Some(owner) = registry.index.get(link.parent).filter(|it| it.uid() == parent.uid) else {
        return Ok(Some(link.parent));
    };
    let name = child.name();
    // It may pass between two tasks of one parent, unless the other has declared it in this run.
    let view = owner.view();
    let other = view
        .inventory
        .iter()
        .find(|(_, it)| it.record.key == link.item && link.item != parent.item);
    let has_run = |task: &&String| {
        view.history.active().into_iter().flat_map(|run| run.tasks()).any(|(instance, row)| {
            let state = row.map(|row| &row.state);
            instance.name == **task
                && matches!(state, Some(TaskState::Running | TaskState::Succeeded))
        })
    };
    match other.map(|(task, _)| task).filter(has_run) {
        Some(task) => {
            Err(Refusal::Conflict(format!("{name} is in the files of the task `{task}` too")))
        }
        None => Ok(None),
    }
}

/// No resource may be its own child, nor wait for a parent that waits for it.
pub(super) fn check_cycles(
    registry: &Registry,
    parent: &Parent,
    documents: &[Submitted],
) -> Result<(), Refusal> {
    let mut declared = BTreeMap::new();
    for Submitted { document, origin, .. } in documents {
        let Document::Resource(ResourceDocument { metadata, spec, .. }) = document else {
            continue;
        };
        let name = Name::new(&metadata.namespace, &metadata.name);
        let stored = registry.index.stored_for(metadata).map(Resource::name).ok();
        if parent.ancestors.iter().any(|it| *it == name || Some(it) == stored.as_ref()) {
            let message = format!(
                "{name} would be its own child, which is a cycle; keep this document outside `path`"
            );
            return Err(Refusal::Documents(vec![origin.problem("metadata.name", message)]));
        }
        declared.insert(name, (&spec.depends_on, origin));
    }
    let waits = |name: &&Name| {
        let tasks =
            registry.index.named(name).into_iter().flat_map(|it| it.current().owned_tasks());
        **name == parent.name || tasks.filter_map(|it| it.children()).any(|it| it.wait)
    };
    let waiting: Vec<_> = parent.ancestors.iter().take_while(waits).collect();
    let mut seen = BTreeSet::new();
    for (name, (_, origin)) in declared.iter().filter(|_| parent.waits) {
        let mut pending = vec![name.clone()];
        while let Some(next) = pending.pop() {
            if waiting.contains(&&next) {
                let message = format!(
                    "{name} would wait for its parent {next}, which waits for it: that is a cycle"
                );
                return Err(Refusal::Documents(vec![origin.problem("spec.dependsOn", message)]));
            }
            let stored = || registry.index.named(&next).map(|it| &it.current().resolved.depends_on);
            let names = declared.get(&next).map(|(names, _)| *names).or_else(stored);
            let names = names.into_iter().flatten().map(|it| Name::new(&next.namespace, it));
            pending.extend(names.filter(|it| seen.insert(it.clone())));
        }
    }
    Ok(())
}
