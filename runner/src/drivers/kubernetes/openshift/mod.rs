//! `kind: OpenShift`: what Open Cluster Management's curator does to a cluster.
//!
//! Each step looks at the live objects and does what is left. So an attempt that follows a yield
//! starts from the top.

mod describe;
mod hosted;
mod hub;
mod spoke;
mod standalone;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_spec::{ClusterAccess, ClusterAction, JsonMap, OpenShiftSpec, parse_version};

use self::{hub::Hub, spoke::Spoke};
use super::{
    access,
    api::Api,
    object::ObjectRef,
    waiter::{EarlyEnd, WaitState, Waiter},
};
use crate::attempt::{Applied, Context, Driver, DriverError};

pub struct OpenShift;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Topology {
    /// Hive's, or imported.
    Standalone,
    /// HyperShift's.
    Hosted,
}

#[derive(Default, Serialize, Deserialize)]
struct Checkpoint {
    wait: Option<WaitState>,
    /// A cluster that is being destroyed cannot be asked again.
    topology: Option<Topology>,
}

/// One attempt's waiting.
struct Session<'a> {
    context: &'a mut Context,
    waiter: Waiter,
}

#[tonic::async_trait]
impl Driver for OpenShift {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let spec: OpenShiftSpec = context.spec()?;
        let mut checkpoint: Checkpoint = context.restore()?.unwrap_or_default();
        let mut session =
            Session { waiter: Waiter::resume(context, checkpoint.wait.as_ref()), context };
        let ended = curate(&mut session, &spec, &mut checkpoint).await.map(Applied::Done);
        let ended = {
            let (ended, wait) = session.waiter.end(session.context, ended);
            checkpoint.wait = wait;
            ended
        };
        context.checkpoints.send_state(&checkpoint);
        ended
    }
}

async fn curate(
    session: &mut Session<'_>,
    spec: &OpenShiftSpec,
    checkpoint: &mut Checkpoint,
) -> Result<JsonMap, EarlyEnd> {
    let namespace = spec.namespace.as_ref().unwrap_or(&spec.cluster);
    if let (ClusterAction::Upgrade, Some(own)) = (spec.action, &spec.cluster_kubeconfig) {
        let mut cluster = Spoke::Direct(session.connect(Some(own), namespace).await?);
        return standalone::upgrade(session, &mut cluster, spec).await.map(|()| JsonMap::new());
    }
    if spec.action == ClusterAction::Describe && spec.kubeconfig.is_none() && !access::has_own() {
        session.context.log.line("There is no hub to ask.").await;
        return Ok(JsonMap::new());
    }
    let api = session.connect(spec.kubeconfig.as_ref(), namespace).await?;
    let mut hub = Hub { api, cluster: spec.cluster.clone(), namespace: namespace.clone() };
    if spec.action == ClusterAction::Describe {
        return Ok(describe::outputs(&mut hub, spec.with_info).await?);
    }
    if checkpoint.topology.is_none() {
        checkpoint.topology = Some(hub.topology(spec.action).await?);
        session.context.checkpoint(checkpoint).await?;
    }
    match (spec.action, checkpoint.topology == Some(Topology::Hosted)) {
        (ClusterAction::Install, is_hosted) => {
            match is_hosted {
                true => hosted::install(session, &mut hub).await?,
                false => standalone::install(session, &mut hub).await?,
            }
            hub.await_import(session).await?;
        }
        (ClusterAction::Upgrade, true) => hosted::upgrade(session, &mut hub, spec).await?,
        (ClusterAction::Upgrade, false) => {
            let mut cluster = Spoke::through(hub, session).await?;
            standalone::upgrade(session, &mut cluster, spec).await?;
        }
        (_, true) => hosted::destroy(session, &mut hub).await?,
        (_, false) => hub.remove(session, &hub.deployment()).await?,
    }
    Ok(JsonMap::new())
}

impl Session<'_> {
    async fn connect(
        &mut self,
        kubeconfig: Option<&String>,
        namespace: &str,
    ) -> Result<Api, DriverError> {
        let (kubeconfig, namespace) = (kubeconfig.cloned(), Some(namespace.to_owned()));
        Api::connect(
            self.context,
            &ClusterAccess { kubeconfig, namespace, context: None, previous_cluster: None },
        )
        .await
    }

    async fn pause(&mut self, what: &str) -> Result<(), EarlyEnd> {
        self.waiter.pause(self.context, what).await
    }

    async fn say(&mut self, line: &str) {
        self.context.log.line(line).await;
    }
}

fn object(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> ObjectRef {
    ObjectRef {
        api_version: api_version.into(),
        kind: kind.into(),
        namespace: namespace.map(String::from),
        name: name.into(),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// An entry of `status.conditions`, or null.
fn condition<'a>(live: &'a Value, kind: &str) -> &'a Value {
    items(&live["status"]["conditions"]).find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

/// The message of a condition that has this status.
fn holds<'a>(live: &'a Value, kind: &str, status: &str) -> Option<&'a str> {
    let found = condition(live, kind);
    (found["status"] == status).then(|| found["message"].as_str().unwrap_or_default())
}

/// Whether the newest entry of a `history` is that version, with its rollout complete.
fn has_completed(history: &Value, version: &str) -> bool {
    history[0]["version"] == version && history[0]["state"] == "Completed"
}

/// OpenShift cannot go back, though `force` or an image makes it try.
fn check_not_behind(history: &Value, version: &str) -> Result<(), DriverError> {
    let running = history[0]["version"].as_str().unwrap_or_default();
    match parse_version(running).zip(parse_version(version)) {
        Some((now, wanted)) if wanted < now => Err(DriverError::fatal(format!(
            "the cluster is at {running}, and cannot go back to {version}"
        ))),
        _ => Ok(()),
    }
}

fn release_image(version: &str) -> String {
    format!("quay.io/openshift-release-dev/ocp-release:{version}-multi")
}

/// Fails if the cluster lists the channels of its version, and `channel` is not among them.
fn check_channel(desired: &Value, channel: &str) -> Result<(), DriverError> {
    let offered: Vec<_> = items(&desired["channels"]).filter_map(Value::as_str).collect();
    if offered.is_empty() || offered.contains(&channel) {
        return Ok(());
    }
    Err(DriverError::fatal(format!(
        "the cluster has no channel `{channel}`; it has {}",
        offered.join(", ")
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_below_the_running_one_is_refused() {
        let history = serde_json::json!([{"version": "4.15.10"}]);
        let allowed =
            ["4.15.9", "4.15.10", "4.16.0"].map(|it| check_not_behind(&history, it).is_ok());
        assert_eq!(allowed, [false, true, true]);
    }
}
