//! Running `helm` on one release.

use std::{collections::BTreeMap, env};

use serde::{Deserialize, de::DeserializeOwned};
use windlass_proto::v1::Assignment;
use windlass_spec::ClusterAccess;

use crate::{
    attempt::{Context, DriverError, Failure},
    drivers::kubernetes::capture::capture,
    process::Variables,
};

pub const PROGRAM: &str = "helm";
/// The label of a release that a task installed or adopted, whose value is that task's key. Helm
/// carries it from revision to revision, and drops it when the release is installed anew.
pub const OWNER: &str = "windlass/owner";

/// Helm has one exit code for everything. These words mark the failures that may pass.
const PASSING: [&str; 14] = [
    "unreachable",
    "connection refused",
    "connection reset",
    "no such host",
    "i/o timeout",
    "handshake timeout",
    "unexpected eof",
    "another operation",
    "has been modified",
    "failed calling webhook",
    "currently unable",
    "too many requests",
    "service unavailable",
    "etcdserver",
];

pub struct Tool {
    release: String,
    /// Those that choose the cluster and the namespace.
    flags: Vec<String>,
    variables: Variables,
}

/// A release's latest revision.
#[derive(Deserialize)]
pub struct ReleaseStatus {
    pub revision: u64,
    pub status: String,
    pub chart: String,
    /// The chart's.
    pub version: String,
    #[serde(default, rename = "appVersion")]
    pub app_version: String,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

impl ReleaseStatus {
    pub fn is_owned_by(&self, assignment: &Assignment) -> bool {
        self.labels.get(OWNER) == Some(&assignment.idempotency_key)
    }
}

impl Tool {
    pub async fn new(
        context: &mut Context,
        cluster: &ClusterAccess,
        namespace: &str,
        release: &str,
    ) -> Result<Self, DriverError> {
        let mut variables = context.variables();
        // Helm must find the cluster that the runner finds, and no other.
        variables.retain(|name, _| !name.to_string_lossy().starts_with("HELM_KUBE"));
        for name in ["KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"] {
            variables.extend(env::var_os(name).map(|value| (name.into(), value)));
        }
        if let Some(text) = &cluster.kubeconfig {
            let path = context.workspace().await?.write_aside("kubeconfig", text)?;
            variables.insert("KUBECONFIG".into(), path.into());
        }
        let mut flags = vec![format!("--namespace={namespace}")];
        flags.extend(cluster.context.as_ref().map(|name| format!("--kube-context={name}")));
        Ok(Self { release: release.into(), flags, variables })
    }

    /// Runs `helm COMMAND -- RELEASE OPERAND`, and gives its output, which is not logged.
    pub async fn run(
        &self,
        context: &mut Context,
        command: &[&str],
        operand: Option<&str>,
    ) -> Result<String, DriverError> {
        let operands: Vec<_> = ["--", &self.release].into_iter().chain(operand).collect();
        self.call(context, command, &operands).await
    }

    pub async fn standing(
        &self,
        context: &mut Context,
    ) -> Result<Option<ReleaseStatus>, DriverError> {
        let filter = format!("--filter=^{}$", self.release);
        let states = ["--deployed", "--failed", "--pending", "--uninstalling", "--superseded"];
        let command: Vec<_> =
            ["list", "--short", "--output=json", &filter].into_iter().chain(states).collect();
        let listed: Vec<String> = parse(&self.call(context, &command, &[]).await?)?;
        if !listed.contains(&self.release) {
            return Ok(None);
        }
        parse(&self.run(context, &["get", "metadata", "--output=json"], None).await?).map(Some)
    }

    async fn call(
        &self,
        context: &mut Context,
        command: &[&str],
        operands: &[&str],
    ) -> Result<String, DriverError> {
        let words = command.iter().copied().chain(self.flags.iter().map(String::as_str));
        let words: Vec<_> = words.chain(operands.iter().copied()).map(String::from).collect();
        let ended = capture(context, PROGRAM, &words, self.variables.clone()).await?;
        if ended.status.success() {
            return Ok(ended.output);
        }
        let complaint = ended.complaint();
        let advice =
            if complaint.contains("unknown flag") { "; Windlass needs Helm 4" } else { "" };
        Err(DriverError::Failed(Failure {
            message: format!(
                "`helm {}` failed: {complaint}{advice}",
                command.first().unwrap_or(&"")
            ),
            fatal: !PASSING.iter().any(|words| complaint.to_lowercase().contains(words)),
            exit_code: ended.status.code(),
            retry_after: None,
        }))
    }
}

fn parse<T: DeserializeOwned>(output: &str) -> Result<T, DriverError> {
    serde_json::from_str(output)
        .map_err(|error| DriverError::fatal(format!("cannot read what `helm` printed: {error}")))
}
