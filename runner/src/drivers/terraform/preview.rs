//! A plan that nobody applies, and the outputs that it predicts.

use serde_json::Value;
use windlass_proto::v1::object_change::Action;
use windlass_spec::{JsonMap, TerraformSpec, UNKNOWN_OUTPUT};

use super::{
    approval::Policy,
    checkpoint::Location,
    plan,
    secret_attributes::{Change, ShownPlan},
    state::State,
    tool::Tool,
};
use crate::attempt::{Context, DriverError, Forecast, ObjectChange};

pub async fn make(
    context: &mut Context,
    (spec, policy): (&TerraformSpec, Policy),
    tool: &mut Tool,
    (location, state): (&Location, State),
) -> Result<Forecast, DriverError> {
    let plan = plan::make(context, spec, tool, location).await?;
    let Some(changes) = &plan.changes else {
        return Ok(Forecast {
            outputs: Some(state.into_outputs(&plan.outputs)),
            ..Forecast::default()
        });
    };
    policy.check(changes)?;
    let mut text = plan.show(context, tool).await?;
    if policy.question(changes).is_some() {
        text += "\n\nThis plan would wait for approval.";
    }
    let mut objects: Vec<_> = changes
        .resources()
        .map(|(address, word)| ObjectChange::new(action(word), address))
        .collect();
    if changes.destruction().is_some()
        && !objects.iter().any(|it| matches!(it.action, Action::Delete | Action::Replace))
    {
        objects.push(ObjectChange::new(Action::Delete, "resources that the plan does not name"));
    }
    // A service shows a plan's values only to a workspace's administrators.
    let outputs = match location.is_hosted() {
        true => None,
        false => Some(outputs(ShownPlan::read(context, tool, &plan::file(tool)).await?)),
    };
    Ok(Forecast { changes: objects, text, outputs })
}

/// Moving, importing and forgetting a resource change the state alone.
fn action(word: &str) -> Action {
    match word {
        "create" => Action::Create,
        "delete" => Action::Delete,
        "replace" => Action::Replace,
        _ => Action::Update,
    }
}

fn outputs(plan: ShownPlan) -> JsonMap {
    let staying =
        plan.output_changes.into_iter().filter(|(_, change)| change.actions != ["delete"]);
    let value = |it: Change| {
        if has_unknown_part(&it.after_unknown) { UNKNOWN_OUTPUT.into() } else { it.after }
    };
    staying.map(|(name, change)| (name, value(change))).collect()
}

fn has_unknown_part(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(has_unknown_part),
        Value::Object(fields) => fields.values().any(has_unknown_part),
        mark => *mark == true,
    }
}
