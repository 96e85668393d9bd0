//! The clusters of a Databricks bundle: a Resource for each.

mod bundle;
mod cluster;
mod variables;

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, json};
use windlass_spec::{API_VERSION, tree::same_word};

pub use self::bundle::included;
use self::{bundle::Bundle, variables::Variables};
use super::{Field, Unread};
use crate::Files;

/// The Secret that holds the credentials, which a bundle never does.
const SECRET: &str = "secrets.databricks";

pub fn convert(root: &Field, folder: &Path, options: &Files) -> Vec<Value> {
    let Some(bundle) = Bundle::read(root, folder, options) else {
        root.ignore();
        return Vec::new();
    };
    let variables = Variables::new(&bundle, options);
    let mut clusters = BTreeMap::<String, Vec<Field>>::new();
    for layer in bundle.layers() {
        account_for_the_rest(layer);
        for (kind, resources) in layer.get("resources").entries() {
            if !same_word(&kind, "clusters") {
                resources.leave_out("only clusters are imported");
                continue;
            }
            for (key, cluster) in resources.entries() {
                clusters.entry(key).or_default().push(cluster);
            }
        }
    }
    if clusters.is_empty() {
        root.get("resources").get("clusters").refuse("missing; only clusters are imported");
    }
    let resources = clusters.iter().map(|(key, layers)| resource(key, layers, &bundle, &variables));
    let resources = resources.collect();
    bundle.files.iter().for_each(|file| file.finish(Unread::Refuse));
    resources
}

fn resource(key: &str, layers: &[Field], bundle: &Bundle, variables: &Variables) -> Value {
    let mut spec = sign_in(bundle, variables);
    spec["cluster"] = cluster::fields(layers, bundle, variables);
    let lifecycle = cluster::lifecycle(layers, variables);
    // Two targets are two clusters, so one must never be applied over the other.
    let name = match &bundle.target {
        Some(target) if !target.is_default => format!("{key}-{}", target.name),
        _ => key.to_owned(),
    };
    let target = bundle.target.as_ref().map(|target| &target.name);
    let labels = [("databricks/bundle", bundle.name.as_ref()), ("databricks/target", target)];
    let labels = labels.into_iter().filter_map(|(key, value)| Some((key, value?.as_str())));
    json!({
        "apiVersion": API_VERSION,
        "kind": "Resource",
        "metadata": {"name": name, "labels": labels.collect::<Value>()},
        "spec": {
            "params": variables.take_used(),
            "lifecycle": lifecycle,
            "tasks": [{"name": "cluster", "kind": "DatabricksCluster", "spec": spec}],
        },
    })
}

/// The task's `host` and credentials.
fn sign_in(bundle: &Bundle, variables: &Variables) -> Value {
    let setting = |key| bundle.last(|layer| layer.get("workspace").get(key));
    let secret = |key| Value::from(format!("{{{{ {SECRET}.{key} }}}}"));
    let given = |key| setting(key).map_or_else(|| secret(key), |field| variables.template(&field));
    let (host, id) = (given("host"), setting("client_id"));
    let method = setting("auth_type").and_then(|field| field.choice(&["pat", "oauth-m2m"]));
    if method.map_or(id.is_some(), |method| method == "oauth-m2m") {
        let (id, secret) = (given("client_id"), secret("client_secret"));
        json!({"host": host, "clientId": id, "clientSecret": secret})
    } else {
        json!({"host": host, "token": secret("token")})
    }
}

/// The fields, of a file or of a target, that no cluster gets.
fn account_for_the_rest(layer: &Field) {
    for key in ["artifacts", "sync", "scripts", "run_as", "permissions", "git"] {
        layer.get(key).leave_out("only clusters are imported");
    }
    for key in ["cluster_id", "compute_id"] {
        layer.get(key).leave_out("it concerns jobs");
    }
    let runs_code = "it may run code that changes the resources";
    layer.get("python").unsupported(runs_code);
    for (key, setting) in layer.get("experimental").entries() {
        if ["python", "pydabs", "scripts"].iter().any(|code| same_word(code, &key)) {
            setting.unsupported(runs_code);
        } else {
            setting.leave_out("it does not concern clusters");
        }
    }
    // It is where anchors are kept, which count where they are used.
    layer.get("definitions").ignore();
    let mode = layer.get("mode");
    if mode.choice(&["development", "production"]) == Some("development") {
        mode.leave_out("a cluster gets no `[dev USER]` in its name, and no `dev` tag");
    }
    let (presets, workspace) = (layer.get("presets"), layer.get("workspace"));
    for key in [
        "trigger_pause_status",
        "jobs_max_concurrent_runs",
        "pipelines_development",
        "source_linked_deployment",
        "artifacts_dynamic_version",
    ] {
        presets.get(key).leave_out("it does not concern clusters");
    }
    for key in ["root_path", "file_path", "artifact_path", "resource_path", "state_path"] {
        workspace.get(key).leave_out("no files are uploaded");
    }
    for key in [
        "profile",
        "google_service_account",
        "azure_client_id",
        "azure_tenant_id",
        "azure_environment",
        "azure_login_app_id",
        "azure_use_msi",
        "azure_workspace_resource_id",
    ] {
        workspace.get(key).leave_out("the task signs in with the Secret `databricks`");
    }
}
