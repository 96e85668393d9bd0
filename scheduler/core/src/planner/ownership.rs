//! What a new spec may not do to the objects that a resource owns.

use std::sync::Arc;

use windlass_spec::{Disposal, FieldError, Reference, Task};

use super::input::ResourceView;
use crate::revision::Spec;

/// The ways in which `new` would lose track of a managed object, or ask for an edit that it
/// cannot take.
pub(crate) fn check_ownership(resource: ResourceView, new: &Spec) -> Vec<FieldError> {
    let mut errors = Vec::new();
    // The active run may yet make what its spec has.
    let coming = resource.history.active().into_iter().flat_map(|run| run.spec().owned_tasks());
    let coming = coming
        .filter(|task| resource.inventory.get(&task.name).is_none())
        .map(|task| (&task.name, task, None));
    let items = resource
        .inventory
        .oldest_first()
        .into_iter()
        .map(|(name, item)| (name, &item.task, Some(item)));
    for (name, old, item) in items.chain(coming) {
        let successor = new.owned(name).or_else(|| new.successor(name));
        let in_parts = |task: &Task| task.verbs().prune;
        let mut field = "spec.tasks";
        let message = match (successor, new.resolved.removed.get(name)) {
            (Some(task), _) if task.kind != old.kind && !(in_parts(old) && in_parts(task)) => {
                format!(
                    "task `{name}` owns an object of kind {}, and cannot become one of kind {}; \
                     give the new task another name, and say in `spec.removed` what becomes of \
                     `{name}`",
                    old.kind, task.kind
                )
            }
            (Some(task), _)
                if task.name != *name && resource.inventory.get(&task.name).is_some() =>
            {
                format!(
                    "task `{}` owns an object already, and cannot take over that of `{name}`",
                    task.name
                )
            }
            (Some(task), _) => {
                let made = item.filter(|item| item.record.made);
                let edit = made.and_then(|item| fixed_edit(&item.spec, old, new, task));
                let Some(what) = edit else { continue };
                format!(
                    "task `{name}` has no `update` script, so {what} cannot change once its \
                     object exists; add one, or drop the task with `spec.removed` and bring the \
                     new one in a later apply"
                )
            }
            (None, Some(Disposal::Destroy)) if new.resolved.lifecycle.prevent_destroy => {
                field = "spec.removed";
                format!(
                    "`lifecycle.preventDestroy` forbids destroying `{name}`; lift it, or \
                     orphan the task"
                )
            }
            (None, Some(Disposal::Destroy)) if is_destroyed_whole(old) => {
                let Some(added) = newcomers(resource, new).find(|it| it.kind == old.kind) else {
                    continue;
                };
                let added = &added.name;
                field = "spec.removed";
                format!(
                    "the new task `{added}` might adopt what `{name}` has made, which would then \
                     be destroyed. To keep that, give `{added}` `previousName: {name}`. To replace \
                     it, remove `{name}` first and add `{added}` once that is done. If the two \
                     have nothing in common, add `{added}` first"
                )
            }
            (None, None) if in_parts(old) && new.task(name).is_some() => format!(
                "task `{name}` owns what it made, and cannot become a task that owns nothing; \
                 give the new task another name"
            ),
            (None, None) if is_destroyed_whole(old) => format!(
                "task `{name}` owns what it made, and no plan has it any more. If it was \
                 renamed, give the new task `previousName: {name}`; otherwise write `removed: \
                 {{{name}: destroy}}` or `orphan` in the spec"
            ),
            (None, _) => continue,
        };
        errors.push(FieldError { field: field.into(), message });
    }
    errors
}

/// The owning tasks that `new` adds, and that take over from no other. Only the outside world knows
/// whether one names an object that is there already.
pub(crate) fn newcomers<'a>(
    resource: ResourceView,
    new: &'a Spec,
) -> impl Iterator<Item = &'a Arc<Task>> {
    let is_known = move |name: &str| {
        resource.spec.owned(name).is_some() || resource.inventory.get(name).is_some()
    };
    new.owned_tasks()
        .filter(move |it| !is_known(&it.name) && !it.previous_name.as_deref().is_some_and(is_known))
}

/// The tasks whose objects `new` would have destroyed, whoever else declares those.
pub(crate) fn doomed<'a>(
    resource: ResourceView<'a>,
    new: &'a Spec,
) -> impl Iterator<Item = (&'a String, &'a Task)> {
    let destroyed = new.resolved.removed.iter().filter(|(_, it)| **it == Disposal::Destroy);
    let owned =
        destroyed.filter_map(move |(name, _)| Some((name, &*resource.inventory.get(name)?.task)));
    owned.filter(|(_, task)| is_destroyed_whole(task))
}

/// Whether it is destroyed with no regard to who else declares it.
pub(crate) fn is_destroyed_whole(task: &Task) -> bool {
    task.verbs().destroy && !task.verbs().prune
}

/// The first field or parameter that differs between two definitions and that the new one cannot
/// change.
fn fixed_edit(before: &Spec, old: &Task, after: &Spec, new: &Arc<Task>) -> Option<String> {
    let fixed = new.fixed_fields();
    if let Some(field) = fixed.iter().find(|field| old.spec.get(field) != new.spec.get(field)) {
        return Some(format!("its `{field}`"));
    }
    let (before, after) = (&before.resolved.params, &after.resolved.params);
    new.references().iter().filter(|_| !fixed.is_empty()).find_map(|Reference(path)| {
        match &path[..] {
            [root, name, ..] if root == "params" && before.get(name) != after.get(name) => {
                Some(format!("parameter `{name}`"))
            }
            [root] if root == "params" && before != after => Some("the parameters".into()),
            _ => None,
        }
    })
}
