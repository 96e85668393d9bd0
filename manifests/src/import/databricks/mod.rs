//! The clusters of a Databricks bundle: a Resource for each.

mod bundle;
mod cluster;
mod deployment;
mod naming;
mod variables;

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, json};
use windlass_spec::{
    API_VERSION,
    tree::{Node, same_word},
};

pub use self::bundle::included;
use self::{bundle::Bundle, naming::Names, variables::Variables};
use super::{Field, Unread, literal};
use crate::Files;

/// The Secret that holds the credentials, which a bundle never does.
const SECRET: &str = "secrets.databricks";
const MODES: [&str; 2] = ["development", "production"];

/// The bundles of one apply.
pub struct Bundles<'a> {
    options: &'a Files,
    names: Names,
}

impl<'a> Bundles<'a> {
    pub fn new(options: &'a Files) -> Self {
        Self { options, names: Names::default() }
    }

    pub fn convert(&mut self, root: &Field, folder: &Path) -> Vec<Value> {
        let Some(bundle) = Bundle::read(root, folder, self.options) else {
            root.ignore();
            return Vec::new();
        };
        let variables = Variables::new(&bundle, self.options);
        let clusters = clusters(&bundle, &variables);
        if clusters.is_empty() {
            root.get("resources").get("clusters").refuse("missing; only clusters are imported");
            bundle.layers().for_each(|layer| layer.get("workspace").ignore());
            bundle.layers().for_each(|layer| layer.get("presets").ignore());
        }
        let keys: Vec<_> = clusters.keys().map(String::as_str).collect();
        let mut resources = Vec::new();
        for (key, layers) in &clusters {
            let mut resource = self.resource(key, layers, &bundle, &variables);
            match self.names.choose(key, &keys, &bundle, self.options) {
                Ok((name, previous)) => {
                    resource["metadata"] = json!({"name": name, "previousName": previous, "labels": naming::labels(&bundle)})
                }
                Err(cause) => {
                    layers[0].refuse(format!("cannot ask what its resource is called: {cause}"))
                }
            }
            resources.push(resource);
        }
        bundle.files.iter().for_each(|file| file.finish(Unread::RefuseUnlessAnchors));
        root.ignore();
        resources
    }

    fn resource(
        &self,
        key: &str,
        layers: &[Field],
        bundle: &Bundle,
        variables: &Variables,
    ) -> Value {
        let mut spec = sign_in(bundle, variables);
        spec["cluster"] = cluster::fields(layers, bundle, variables);
        match self
            .options
            .params
            .get(&format!("resources.clusters.{key}.id"))
            .or(bundle.deployment.ids.get(key))
        {
            Some(id) if id == "new" => {}
            Some(id) => spec["clusterId"] = literal(id.as_str().into()),
            // The bundle may have been deployed from another machine.
            None => spec["uniqueName"] = true.into(),
        }
        let lifecycle = cluster::lifecycle(layers, variables);
        json!({
            "apiVersion": API_VERSION,
            "kind": "Resource",
            "spec": {
                "params": variables.take_used(),
                "lifecycle": lifecycle,
                "tasks": [{"name": "cluster", "kind": "DatabricksCluster", "spec": spec}],
            },
        })
    }
}

/// What each layer says of each cluster.
fn clusters(bundle: &Bundle, variables: &Variables) -> BTreeMap<String, Vec<Field>> {
    // A complex variable may stand for a whole map.
    let written_out = |field: Field| match field.node().and_then(Node::text) {
        Some(_) => field.holding(Node::from_json(&variables.value(&field))),
        None => field,
    };
    let mut clusters = BTreeMap::<String, Vec<Field>>::new();
    for layer in bundle.layers() {
        account_for_the_rest(layer);
        for (kind, resources) in layer.get("resources").entries() {
            if !same_word(&kind, "clusters") {
                resources.leave_out("only clusters are imported");
                continue;
            }
            for (key, cluster) in written_out(resources).entries() {
                clusters.entry(key).or_default().push(written_out(cluster));
            }
        }
    }
    clusters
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
    for key in ["artifacts", "sync", "scripts", "run_as", "git"] {
        layer.get(key).leave_out("only clusters are imported");
    }
    layer.get("permissions").leave_out("Windlass sets none: a new cluster is only its creator's");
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
    layer.get("mode").choice(&MODES);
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
