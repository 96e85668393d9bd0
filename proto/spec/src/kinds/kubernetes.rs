//! What the kinds that work on a Kubernetes cluster share.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Facts;
use crate::template::{check_workspace_path, is_template};
use crate::{FieldError, JsonMap, OnLost};

/// Which cluster a task works on.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterAccess {
    /// The text of a kubeconfig; the runner's own by default.
    pub kubeconfig: Option<String>,
    /// One of its contexts; the current one by default.
    pub context: Option<String>,
    /// For objects that name none; the context's by default.
    pub namespace: Option<String>,
    /// The id of the cluster that the task leaves, and whose objects it gives up.
    pub previous_cluster: Option<String>,
}

/// How template files become objects.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Rendering {
    /// Whether a folder stands for the files in its subfolders too.
    #[serde(default)]
    pub recursive: bool,
    /// Values for the templates. Secrets and dependencies' outputs reach them only this way.
    #[serde(default)]
    pub vars: JsonMap,
    /// The language of the files. By default a file that reads Windlass's names is Jinja, and any
    /// other is plain.
    pub engine: Option<Engine>,
    /// Added to each object, and to its template of pods unless that is immutable.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// `params`, `outputs`, `tasks`, `resource` and `run`, as the scheduler has filled them in.
    #[schemars(skip)]
    pub scope: JsonMap,
}

/// The language of template files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Engine {
    /// Jinja, where a value stays inside one scalar.
    Jinja,
    /// Go's templates, as KUDO renders them: plain text.
    Go,
    /// No templates: the files are applied as they are.
    None,
}

pub(super) const fn facts(name: &'static str, on_lost: OnLost) -> Facts {
    Facts { on_lost, needs_workspace: true, ..Facts::defaults(name) }
}

/// Adds [`Rendering::scope`]. Only a runner reads the files, so they are given all that they may name.
pub(super) fn add_scope(spec: &mut JsonMap) {
    let roots = ["params", "outputs", "tasks", "resource", "run"];
    let scope = Value::from_iter(roots.map(|root| (root, json!(format!("{{{{ {root} }}}}")))));
    spec.insert("scope".into(), scope);
}

pub(super) fn check_resources(spec: &JsonMap) -> Result<(), FieldError> {
    let Some(paths) = spec.get("resources").and_then(Value::as_array) else {
        return Ok(());
    };
    if paths.is_empty() {
        return Err(FieldError::new("resources", "name at least one file or folder"));
    }
    for (index, path) in paths.iter().enumerate() {
        if let Some(path) = path.as_str().filter(|path| !is_template(path)) {
            check_workspace_path(path)
                .map_err(|message| FieldError::new(format!("resources[{index}]"), message))?;
        }
    }
    Ok(())
}
