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
    /// How to reach the repositories and registries of the chart and of its dependencies.
    #[serde(default)]
    pub repositories: Vec<ChartRepository>,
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
    /// Whether the task waits until the release's workloads are ready; true by default.
    pub wait: Option<bool>,
    /// Where the release is.
    #[serde(flatten)]
    pub cluster: ClusterAccess,
}

/// A chart repository or an OCI registry.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartRepository {
    /// As `repo` or a dependency gives it; for a registry, `oci://HOST`.
    pub url: String,
    /// What `NAME/CHART`, and `@NAME` among the dependencies, call it.
    pub name: Option<String>,
    /// Who logs in.
    pub username: Option<String>,
    /// That user's password or token.
    pub password: Option<String>,
    /// The PEM text of the authority that signed its certificate.
    pub ca: Option<String>,
    /// Whether the credentials also go to other hosts, on which the repository's index has charts.
    #[serde(default)]
    pub pass_credentials: bool,
    /// Whether the registry speaks HTTP without TLS.
    #[serde(default)]
    pub plain_http: bool,
}

impl KindSpec for HelmSpec {
    type Fields = Self;

    const FACTS: Facts = facts("Helm", OnLost::Wait);

    fn verbs(_spec: &Value) -> Verbs {
        Verbs { observe: true, destroy: true, preview: true, ..Verbs::default() }
    }
}
