//! Signs that two tasks have one object, for kinds that can neither mark nor identify theirs.
//!
//! Two tasks that have each created an object have two, however alike they are. So one of them must
//! have adopted its own.

use serde_json::{Value, json};
use windlass_spec::Task;

use super::{input::ResourceView, ownership::is_destroyed_whole};
use crate::{
    inventory::Item,
    model::{Digest, IdentityKey},
};

/// Whether it would destroy its object even if another task had taken that over.
pub(crate) fn destroys_blindly(task: &Task) -> bool {
    is_destroyed_whole(task) && !task.kind.facts().marks_owner
}

/// Those under which an item of the resource is found.
pub(crate) fn keys(resource: ResourceView, item: &Item) -> Vec<IdentityKey> {
    match &item.record.identity {
        Some(identity) => identity.keys().collect(),
        None => likenesses(resource, item, may_have_adopted(item)).collect(),
    }
}

/// Those under which the items are found that seem to have the object of this one.
pub(crate) fn sought_keys(resource: ResourceView, item: &Item) -> Vec<IdentityKey> {
    let sought = [true].into_iter().chain(may_have_adopted(item).then_some(false));
    sought.flat_map(|is_adopted| likenesses(resource, item, is_adopted)).collect()
}

/// Only an apply that succeeds says whether it has.
fn may_have_adopted(item: &Item) -> bool {
    item.record.adopted.is_some() || !item.record.made
}

fn likenesses(
    resource: ResourceView,
    item: &Item,
    is_adopted: bool,
) -> impl Iterator<Item = IdentityKey> {
    let kind = item.task.kind;
    let signs = kind.facts().reports_adoption.then(|| {
        let outputs = item.record.outputs.as_ref().filter(|it| !it.values.is_empty());
        outputs.map(|it| json!(it.values)).into_iter().chain([definition(resource, item)])
    });
    let digests = signs.into_iter().flatten().map(move |sign| Digest::of(&json!([kind, sign])));
    digests.map(move |digest| IdentityKey::Likeness { digest, is_adopted })
}

/// Its spec, with the values that its templates read and the variables that its scripts name.
fn definition(resource: ResourceView, Item { record, spec, task }: &Item) -> Value {
    let (text, context) = (task.spec.to_string(), &record.attempted.context.values);
    let read = task.references_of_spec().map(|path| value_at(context, path));
    let variables = [
        ("WINDLASS_NAMESPACE", &**spec.namespace()),
        ("WINDLASS_RESOURCE", resource.declaration.owner()),
        ("WINDLASS_TASK", &task.name),
        ("WINDLASS_IDEMPOTENCY_KEY", &record.key),
    ];
    let named = variables.into_iter().filter(|(name, _)| text.contains(name));
    json!([Vec::from_iter(read), Vec::from_iter(named), text])
}

/// A list is taken whole.
fn value_at<'a>(context: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(context, |value, key| if value.is_object() { &value[key] } else { value })
}
