//! Where tofu-controller keeps an object's state.

use serde_json::{Value, json};

use super::{BACKEND_FILE, inputs::Inputs, state::StateSecret};
use crate::import::{Field, literal, neighbours::Neighbours, object::Identity, term::Layers};

/// The fields of the task that say where the state is, and the Secret that it starts from.
pub fn convert(
    spec: &Field,
    identity: &Identity,
    inputs: &Inputs,
    neighbours: &Neighbours,
) -> (Value, Option<Value>) {
    let config = spec.get("backendConfig");
    let cloud = cloud(&spec.get("cloud"));
    let is_disabled = config.get("disable").is_true() || cloud.is_some();
    let custom = config.get("customConfiguration").filled().filter(|_| !is_disabled);
    if is_disabled {
        config.get("customConfiguration").leave_out("`cloud` and `disable` win over it");
    }
    for key in ["inClusterConfig", "configPath", "labels"] {
        config.get(key).leave_out("the state is not kept in a Kubernetes Secret");
    }
    let suffix = config.get("secretSuffix").filled().unwrap_or_else(|| identity.name.clone());
    let secret = match &custom {
        Some(text) => StateSecret::of_block(text, identity),
        None => {
            (!is_disabled).then(|| StateSecret { suffix, namespace: identity.namespace.clone() })
        }
    };
    let workspace = spec.get("workspace").filled().filter(|name| name != "default");
    let found = secret.as_ref().and_then(|it| it.take(workspace.as_deref(), identity, neighbours));
    // The controller takes no object without a `sourceRef`, so such a one has never run.
    let may_have_run = spec.get("sourceRef").is_given();
    let mut task = json!({"workspace": literal(workspace.clone().into()), "expectState": may_have_run.then_some(true)});
    if found.is_none() && (is_disabled || custom.is_some()) {
        let mut settings = Layers::default();
        inputs.gather(&spec.get("backendConfigsFrom"), "keys", &mut settings);
        task["backendConfig"] = settings.into_term().template;
        if let Some(block) = cloud.or(custom) {
            task["files"][BACKEND_FILE] =
                literal(format!("terraform {{\n{}\n}}\n", block.trim_end()).into());
        }
        return (task, None);
    }
    spec.get("backendConfigsFrom").leave_out("the scheduler keeps the state");
    // The controller too overrides the module's own backend.
    task["ignoreBackend"] =
        (may_have_run || workspace.is_some() || found.is_some()).then_some(true).into();
    if let Some(secret) = secret.filter(|_| may_have_run && found.is_none()) {
        config.remark(secret.advice(workspace.as_deref()));
    }
    let (initial, secret) = found.unzip();
    task["initialState"] = initial.into();
    (task, secret)
}

/// The `cloud` block.
fn cloud(cloud: &Field) -> Option<String> {
    cloud.node()?;
    let setting = |parent: &Field, key: &str| {
        let field = parent.get(key);
        let value = if field.is_list() { json!(field.texts()) } else { json!(field.filled()?) };
        Some(format!("{key} = {}\n", value.to_string().replace("${", "$${").replace("%{", "%%{")))
    };
    cloud.get("organization").required();
    let workspaces = cloud.get("workspaces").required().clone();
    let own: String = ["organization", "hostname", "token"]
        .iter()
        .filter_map(|key| setting(cloud, key))
        .collect();
    let chosen: String =
        ["name", "tags"].iter().filter_map(|key| setting(&workspaces, key)).collect();
    Some(format!("cloud {{\n{own}workspaces {{\n{chosen}}}\n}}"))
}
