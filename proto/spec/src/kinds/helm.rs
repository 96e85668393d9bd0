//! `kind: Helm`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::kubernetes::{ClusterAccess, facts};
use super::{Facts, KindSpec, Verbs};
use crate::{JsonMap, OnLost};

/// Installs or upgrades a Helm release, and waits until it is ready.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmSpec {
    /// A folder or an archive in the workspace, an `oci://` reference, or a chart's name in `repo`.
    pub chart: String,
    /// The URL of a chart repository.
    #[schemars(extend("x-role" = "url"))]
    pub repo: Option<String>,
    /// The chart's version; the latest by default.
    pub version: Option<String>,
    /// The release's name; `RESOURCE-TASK` by default.
    pub release: Option<String>,
    /// Files in the workspace that are laid over the chart's own values, in order.
    #[serde(default)]
    pub values_files: Vec<String>,
    /// Laid over the chart's own values and those files.
    #[serde(default)]
    #[schemars(extend("x-yaml" = "kubernetes"))]
    pub values: JsonMap,
    /// Whether a release that existed before becomes the resource's own, to uninstall.
    #[serde(default)]
    pub adopt: bool,
    /// Where the release is.
    #[serde(flatten)]
    pub cluster: ClusterAccess,
}

impl KindSpec for HelmSpec {
    type Fields = Self;

    const FACTS: Facts = facts("Helm", OnLost::Wait);

    fn verbs(_spec: &Value) -> Verbs {
        Verbs { observe: true, destroy: true, ..Verbs::default() }
    }
}
