//! Asking Terraform where the variables that come from Secrets go.
//!
//! It follows a sensitive variable through every expression, but marking one changes what a module
//! may do and what its state holds. So they are marked only for a plan that nobody sees or applies.

use std::{collections::BTreeSet, ffi::OsString, fs};

use serde_json::{Value, json};
use windlass_spec::TerraformSpec;

use super::{
    declarations::declared,
    report::TerraformReport,
    secret_attributes::ShownPlan,
    tail::Mode,
    tool::{Tool, arguments, flag_path, unusable},
};
use crate::attempt::{Context, DriverError};

/// Override files are read in the order of their names.
const MARKS_FILE: &str = "~windlass_override.tf.json";

/// The plan with those variables marked, if there are any and the module allows it. The outputs
/// that they flow into become sensitive.
pub async fn trace(
    context: &mut Context,
    spec: &TerraformSpec,
    tool: &Tool,
    targets: &[OsString],
) -> Result<Option<ShownPlan>, DriverError> {
    let masks = &context.log.masks;
    let given = spec.vars.iter().filter(|(_, value)| masks.occur_in_json(value));
    let from_env = spec.env.iter().filter(|(_, value)| masks.occur_in(value));
    let from_env = from_env.filter_map(|(name, _)| name.strip_prefix("TF_VAR_"));
    let secret: BTreeSet<_> = given.map(|(name, _)| name.as_str()).chain(from_env).collect();
    if secret.is_empty() {
        return Ok(None);
    }
    let mut variables = declared(tool, "variable");
    variables.retain(|name| secret.contains(name.as_str()));
    if variables.is_empty() {
        return Ok(None);
    }
    let mut marks = json!({"variable": marked(&variables)});
    let report = match plan(context, tool, &marks, targets).await? {
        Ok(shown) => return Ok(Some(shown)),
        Err(report) => report,
    };
    // Terraform refuses each output that would show one.
    let (mut outputs, refused) = (declared(tool, "output"), report.refused_as_sensitive());
    outputs.retain(|name| refused.contains(name.as_str()));
    if outputs.is_empty() {
        return Ok(None);
    }
    marks["output"] = marked(&outputs);
    context.assignment.sensitive_outputs.extend(outputs);
    Ok(plan(context, tool, &marks, targets).await?.ok())
}

fn marked(names: &[String]) -> Value {
    names.iter().map(|name| (name, json!({"sensitive": true}))).collect()
}

async fn plan(
    context: &mut Context,
    tool: &Tool,
    marks: &Value,
    targets: &[OsString],
) -> Result<Result<ShownPlan, TerraformReport>, DriverError> {
    let (path, plan) = (tool.dir.join(MARKS_FILE), tool.workspace.aside("marked-plan"));
    tool.workspace.reach().write(&path, marks.to_string()).map_err(unusable(&path))?;
    let mut words = arguments(&["-input=false", "-json", "-lock=false", "-refresh=false"]);
    words.extend(targets.iter().cloned().chain([flag_path("-out", &plan)]));
    let ended = tool.run(context, "plan", words, Mode::Held).await?;
    let shown = match ended.status.success() {
        true => Ok(ShownPlan::read(context, tool, &plan).await?),
        false => Err(ended.report),
    };
    fs::remove_file(&path).map_err(unusable(&path))?;
    Ok(shown)
}
