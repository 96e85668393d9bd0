//! What a driver says that a task would do, and its way to the scheduler without any secret.

use serde_json::Value;
use windlass_proto::{
    json::to_value,
    v1::{self, object_change::Action},
};
use windlass_spec::{FieldChange, JsonMap};

use super::{Masks, masking::MASK};

const TEXT_BYTES: usize = 1 << 20;
/// How many fields of one object are shown, and how much of one value.
const FIELDS: usize = 200;
const VALUE_BYTES: usize = 16 << 10;

#[derive(Debug, Default, PartialEq)]
pub struct Forecast {
    pub changes: Vec<ObjectChange>,
    /// The tool's own account.
    pub text: String,
    /// The task's outputs afterwards, if they can be told.
    pub outputs: Option<JsonMap>,
}

#[derive(Debug, PartialEq)]
pub struct ObjectChange {
    pub action: Action,
    pub object: String,
    /// What any task calls it, if it may pass from one to another.
    pub part: String,
    pub fields: Vec<FieldChange>,
}

impl ObjectChange {
    pub fn new(action: Action, object: impl ToString) -> Self {
        Self { action, object: object.to_string(), part: String::new(), fields: Vec::new() }
    }
}

/// Leaves of a field only that it is new, goes or differs.
pub fn conceal(field: &mut FieldChange) {
    field.before.iter_mut().chain(&mut field.after).for_each(|value| *value = MASK.into());
}

pub(super) fn message(masks: &Masks, changes: Vec<ObjectChange>, text: &str) -> v1::Forecast {
    let changes = changes.into_iter().map(|it| change(masks, it)).collect();
    v1::Forecast { changes, text: cut(masks.apply(text), TEXT_BYTES) }
}

fn change(masks: &Masks, it: ObjectChange) -> v1::ObjectChange {
    let left_out = it.fields.len().saturating_sub(FIELDS);
    let mut fields: Vec<_> =
        it.fields.into_iter().take(FIELDS).map(|it| field(masks, it)).collect();
    let path = format!("and {left_out} more fields");
    fields.extend((left_out > 0).then(|| v1::FieldChange { path, ..Default::default() }));
    v1::ObjectChange {
        action: it.action.into(),
        object: masks.message(&it.object),
        fields,
        part: it.part,
    }
}

fn field(masks: &Masks, mut field: FieldChange) -> v1::FieldChange {
    // The other side may be the secret's former value, which no mask knows.
    if field.before.iter().chain(&field.after).any(|value| masks.occur_in_json(value)) {
        conceal(&mut field);
    }
    // A nested value goes as text: clients limit how deep a message may be.
    let shown = |value: Value| match value {
        Value::String(text) => to_value(&cut(text, VALUE_BYTES).into()),
        Value::Array(_) | Value::Object(_) => to_value(&cut(value.to_string(), VALUE_BYTES).into()),
        scalar => to_value(&scalar),
    };
    v1::FieldChange {
        path: masks.apply(&field.path),
        before: field.before.map(shown),
        after: field.after.map(shown),
    }
}

fn cut(mut text: String, most: usize) -> String {
    if text.len() > most {
        text.truncate(text.floor_char_boundary(most));
        text.push_str("… [cut here]");
    }
    text
}
