//! Signs that two tasks have one object, for kinds that can neither mark nor identify theirs.
//!
//! Two tasks that have each created an object have two, however alike they are. So one of them must
//! have adopted its own.

use serde_json::{Value, json};
use windlass_spec::Task;

use super::ownership::is_destroyed_whole;
use crate::{
    inventory::Item,
    model::{Digest, IdentityKey},
};

/// A script that reads one of these names its object after its own resource.
const OWN_VARIABLES: [&str; 2] = ["WINDLASS_RESOURCE", "WINDLASS_IDEMPOTENCY_KEY"];

/// Whether it would destroy its object even if another task had taken that over.
pub(crate) fn destroys_blindly(task: &Task) -> bool {
    is_destroyed_whole(task) && !task.kind.facts().marks_owner
}

/// Those under which an item is found.
pub(crate) fn keys(item: &Item) -> Vec<IdentityKey> {
    let is_adopted = item.record.adopted.is_some();
    match &item.record.identity {
        Some(identity) => identity.keys().collect(),
        None if item.record.made => digests(item)
            .into_iter()
            .map(|digest| IdentityKey::Likeness { digest, is_adopted })
            .collect(),
        None => Vec::new(),
    }
}

/// Those under which the items are found that seem to have the object of this one.
pub(crate) fn sought_keys(item: &Item) -> impl Iterator<Item = IdentityKey> {
    // An apply that has failed may have adopted it too, and has not said so.
    let may_have_adopted = item.record.adopted.is_some() || !item.record.made;
    digests(item).into_iter().flat_map(move |digest| {
        let key = move |is_adopted| IdentityKey::Likeness { digest: digest.clone(), is_adopted };
        [true].into_iter().chain(may_have_adopted.then_some(false)).map(key)
    })
}

/// Of its outputs, and of its spec with the values that the spec's templates read.
fn digests(item: &Item) -> Vec<Digest> {
    let (task, context) = (&item.task, &item.record.attempted.context.values);
    if !task.kind.facts().reports_adoption {
        return Vec::new();
    }
    let outputs = item.record.outputs.as_ref().filter(|it| !it.values.is_empty());
    let text = task.spec.to_string();
    let definition = (!OWN_VARIABLES.iter().any(|it| text.contains(it))).then(|| {
        json!([text, Vec::from_iter(task.references().iter().map(|it| value_at(context, &it.0)))])
    });
    let signs = outputs.map(|it| json!(it.values)).into_iter().chain(definition);
    signs.map(|sign| Digest::of(&json!([task.kind, sign]))).collect()
}

/// A list is taken whole.
fn value_at<'a>(context: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(context, |value, key| if value.is_object() { &value[key] } else { value })
}
