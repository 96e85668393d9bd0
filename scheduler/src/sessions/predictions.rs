//! What a runner says that a task would do, in the core's words.

use windlass_core::{ChangeAction, FieldChange, Forecast, ObjectChange, Prediction};
use windlass_proto::{
    json::from_value,
    v1::{self, attempt_result::Previewed, object_change::Action},
};

use super::reports::{clip, outputs};

pub(super) fn prediction(it: Previewed) -> Result<Prediction, String> {
    if !it.awaits.is_empty() {
        return Ok(Prediction::Awaits(clip(it.awaits)));
    }
    let v1::Forecast { changes, text } = it.forecast.ok_or("its runner gave no preview")?;
    let forecast =
        Forecast { changes: changes.into_iter().map(change).collect::<Result<_, _>>()?, text };
    let values = it.outputs_json.as_deref().map(outputs).transpose()?;
    Ok(Prediction::Known { forecast, outputs: values.map(|values| (values, it.tainted_outputs)) })
}

fn change(it: v1::ObjectChange) -> Result<ObjectChange, &'static str> {
    let action = match it.action() {
        Action::Unspecified => {
            return Err("its preview has an action that this scheduler does not know");
        }
        Action::Keep => ChangeAction::Keep,
        Action::Create => ChangeAction::Create,
        Action::Update => ChangeAction::Update,
        Action::Replace => ChangeAction::Replace,
        Action::Delete => ChangeAction::Delete,
        Action::Prune => ChangeAction::Prune,
    };
    let field = |it: v1::FieldChange| FieldChange {
        path: it.path,
        before: it.before.as_ref().map(from_value),
        after: it.after.as_ref().map(from_value),
    };
    Ok(ObjectChange {
        action,
        object: it.object,
        part: it.part,
        fields: it.fields.into_iter().map(field).collect(),
    })
}
