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
    /// The chart: a folder or archive in the workspace, an `oci://` reference, or a chart name in
    /// `repo`.
    pub chart: String,
    /// The URL of a chart repository.
    #[schemars(extend("x-role" = "url"))]
    pub repo: Option<String>,
    /// The chart's version; the latest by default.
    pub version: Option<String>,
    /// Credentials and TLS settings for the repositories and registries of the chart and its
    /// dependencies.
    #[serde(default)]
    pub repositories: Vec<ChartRepository>,
    /// The release's name; `RESOURCE-TASK` by default.
    pub release: Option<String>,
    /// Values files in the workspace. They override the chart's default values, in order.
    #[serde(default)]
    pub values_files: Vec<String>,
    /// Values that override the chart's defaults and `valuesFiles`.
    #[serde(default)]
    #[schemars(extend("x-yaml" = "kubernetes"))]
    pub values: JsonMap,
    /// Whether the resource takes ownership of a release that already exists, and so may uninstall
    /// it.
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
    /// The URL, as written in `repo` or in a chart dependency. For a registry, `oci://HOST`.
    pub url: String,
    /// The repository's alias, as used in `NAME/CHART` and in a dependency's `@NAME`.
    pub name: Option<String>,
    /// The user name to log in with.
    pub username: Option<String>,
    /// The password or token to log in with.
    pub password: Option<String>,
    /// The PEM certificate of the CA that signed the repository's certificate.
    pub ca: Option<String>,
    /// Whether to send the credentials also to other hosts that the repository's index points to.
    #[serde(default)]
    pub pass_credentials: bool,
    /// Whether the registry uses plain HTTP, without TLS.
    #[serde(default)]
    pub plain_http: bool,
}

impl KindSpec for HelmSpec {
    type Fields = Self;

    const FACTS: Facts = Facts { marks_owner: true, ..facts("Helm", OnLost::Wait) };

    fn verbs(_spec: &Value) -> Verbs {
        Verbs { observe: true, destroy: true, preview: true, ..Verbs::default() }
    }
}
