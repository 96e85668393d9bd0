//! `kind: OpenShift`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Facts, KindSpec};
use crate::{FieldError, JsonMap};

/// Installs, upgrades or destroys an OpenShift cluster, through its hub.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenShiftSpec {
    /// What to do.
    pub action: ClusterAction,
    /// The cluster's name on the hub.
    pub cluster: String,
    /// Its namespace there; its name by default. Only a hosted cluster has another.
    pub namespace: Option<String>,
    /// The text of the hub's kubeconfig; the runner's own by default.
    pub kubeconfig: Option<String>,
    /// That of a standalone cluster itself, which is then upgraded directly.
    pub cluster_kubeconfig: Option<String>,
    /// upgrade: the version.
    pub version: Option<String>,
    /// upgrade: the version to pass through, between two releases with extended support.
    pub intermediate_version: Option<String>,
    /// upgrade: the channel.
    pub channel: Option<String>,
    /// upgrade: the update service of a standalone cluster.
    pub upstream: Option<String>,
    /// upgrade: whether a version that the cluster does not recommend is installed.
    #[serde(default)]
    pub force: bool,
    /// upgrade: the part of a hosted cluster; both by default.
    pub part: Option<HostedPart>,
    /// upgrade: the node pools of a hosted cluster; all by default.
    #[serde(default)]
    pub node_pools: Vec<String>,
    /// describe: whether the outputs include `cluster_info`.
    #[serde(default)]
    pub with_info: bool,
}

/// What an `OpenShift` task does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ClusterAction {
    /// Lifts the pause of a cluster that is declared on the hub, and waits until it is up.
    Install,
    /// Changes its version, channel or upstream, and waits until that is complete.
    Upgrade,
    /// Deletes it, and waits until it is gone.
    Destroy,
    /// Changes nothing, and gives what the hub knows of it as outputs.
    Describe,
}

/// A part of a hosted cluster that is upgraded by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum HostedPart {
    /// The HostedCluster.
    ControlPlane,
    /// Its NodePools.
    NodePools,
}

impl KindSpec for OpenShiftSpec {
    type Fields = Self;

    const FACTS: Facts = Facts::defaults("OpenShift");

    fn prepare(spec: &mut JsonMap) -> Result<(), FieldError> {
        let has = |field: &&str| spec.contains_key(*field);
        let changes = ["version", "channel", "upstream"];
        let mut settings =
            changes.into_iter().chain(["intermediateVersion", "force", "part", "nodePools"]);
        if spec.get("action").is_some_and(|it| it != "upgrade") {
            let stray = settings.find(has);
            return stray.map_or(Ok(()), |it| {
                Err(FieldError::new(it, "only `action: upgrade` takes this"))
            });
        }
        if !has(&"version") && (has(&"intermediateVersion") || !changes.iter().any(has)) {
            return Err(FieldError::new(
                "version",
                "missing; an upgrade needs it, or just a `channel` or an `upstream`",
            ));
        }
        Ok(())
    }

    fn command(spec: &Value) -> String {
        super::quote_fields(
            spec,
            &["action", "cluster", "intermediateVersion", "version", "channel"],
        )
    }
}
