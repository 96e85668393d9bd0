//! Clusters whose control plane HyperShift runs on the hub.

use serde_json::{Value, json};
use windlass_spec::{HostedPart, OpenShiftSpec, parse_version};

use super::{
    Session, check_channel, check_not_behind, has_completed, holds, hub::Hub, object, release_image,
};
use crate::{
    attempt::DriverError,
    drivers::kubernetes::{object::ObjectRef, waiter::EarlyEnd},
};

/// The platforms on which deleting a HostedCluster leaves nothing behind.
const DESTROYABLE: [&str; 2] = ["KubeVirt", "Agent"];

pub async fn install(session: &mut Session<'_>, hub: &mut Hub) -> Result<(), EarlyEnd> {
    let id = hub.hosted_cluster();
    let own = (id.clone(), hub.read(&id).await?);
    for (id, live) in [own].into_iter().chain(hub.node_pools().await?) {
        // A date ends the pause by itself.
        if live["spec"]["pausedUntil"] == "true" {
            hub.patch(session, &id, &json!({"spec": {"pausedUntil": null}})).await?;
        }
    }
    while let Some(why) = unready(&hub.read(&id).await?) {
        session.pause(&format!("{id}: {why}")).await?;
    }
    Ok(())
}

/// HyperShift never gives up, so there is no failure to see.
fn unready(live: &Value) -> Option<String> {
    let wanted = [
        ("Available", "True", ""),
        ("Degraded", "False", ""),
        ("ClusterVersionProgressing", "False", "Cluster version is"),
        ("ClusterVersionAvailable", "True", "Done applying"),
    ];
    let is_met = |(kind, status, words): &(&str, &str, &str)| {
        holds(live, kind, status).is_some_and(|it| it.contains(words))
    };
    wanted
        .into_iter()
        .find(|it| !is_met(it))
        .map(|(kind, status, _)| format!("{kind} is not {status} yet"))
}

pub async fn upgrade(
    session: &mut Session<'_>,
    hub: &mut Hub,
    spec: &OpenShiftSpec,
) -> Result<(), EarlyEnd> {
    if spec.intermediate_version.is_some() || spec.version.is_none() && spec.channel.is_none() {
        return Err(DriverError::fatal(
            "a hosted cluster is upgraded straight to a `version`, or given a `channel`",
        )
        .into());
    }
    let id = hub.hosted_cluster();
    let live = hub.read(&id).await?;
    let with_control_plane = spec.part != Some(HostedPart::NodePools);
    let pools = pools(hub, spec).await?;
    let channel =
        spec.channel.as_ref().filter(|it| with_control_plane && live["spec"]["channel"] != **it);
    if let Some(channel) = channel {
        check_channel(&live["status"]["version"]["desired"], channel)?;
        hub.patch(session, &id, &json!({"spec": {"channel": channel}})).await?;
    }
    let Some(version) = &spec.version else { return Ok(()) };
    let wanted = parse_version(version)
        .ok_or_else(|| DriverError::fatal(format!("`{version}` is no version")))?;
    let running = live["status"]["version"]["history"][0]["version"].as_str();
    if !with_control_plane && running.and_then(parse_version).is_none_or(|it| it < wanted) {
        return Err(DriverError::fatal(format!(
            "node pools cannot be ahead of the control plane: upgrade that to {version} first"
        ))
        .into());
    }
    if with_control_plane {
        check_not_behind(&live["status"]["version"]["history"], version)?;
    }
    // One that is at the version keeps its image, which may be a mirror's.
    let own = (with_control_plane && running != Some(version)).then(|| (id.clone(), live.clone()));
    let behind = pools.into_iter().filter(|(_, pool)| pool["status"]["version"] != **version);
    let image = release_image(version);
    for (id, _) in
        own.into_iter().chain(behind).filter(|(_, it)| it["spec"]["release"]["image"] != image)
    {
        hub.patch(session, &id, &json!({"spec": {"release": {"image": image}}})).await?;
    }
    while let Some(what) = outstanding(hub, spec, version).await? {
        session.pause(&format!("{what} to complete {version}")).await?;
    }
    Ok(())
}

/// The first object that is not ready at `version`.
async fn outstanding(
    hub: &mut Hub,
    spec: &OpenShiftSpec,
    version: &str,
) -> Result<Option<ObjectRef>, DriverError> {
    let id = hub.hosted_cluster();
    let live = hub.read(&id).await?;
    let is_upgraded = has_completed(&live["status"]["version"]["history"], version)
        && unready(&live).is_none()
        && holds(&live, "Progressing", "False").is_some();
    if spec.part != Some(HostedPart::NodePools) && !is_upgraded {
        return Ok(Some(id));
    }
    let is_upgraded = |pool: &Value| {
        pool["status"]["version"] == version
            && holds(pool, "UpdatingVersion", "True").is_none()
            && holds(pool, "Ready", "True").is_some()
    };
    Ok(pools(hub, spec).await?.into_iter().find(|(_, pool)| !is_upgraded(pool)).map(|(id, _)| id))
}

/// The NodePools that the task upgrades.
async fn pools(
    hub: &mut Hub,
    spec: &OpenShiftSpec,
) -> Result<Vec<(ObjectRef, Value)>, DriverError> {
    if spec.part == Some(HostedPart::ControlPlane) {
        return Ok(Vec::new());
    }
    let mut pools = hub.node_pools().await?;
    if let Some(name) =
        spec.node_pools.iter().find(|name| pools.iter().all(|(id, _)| id.name != **name))
    {
        return Err(DriverError::fatal(format!("the cluster has no NodePool `{name}`")));
    }
    pools.retain(|(id, _)| spec.node_pools.is_empty() || spec.node_pools.contains(&id.name));
    Ok(pools)
}

/// The hub lets go of the cluster first, while that can still remove the hub's agents.
pub async fn destroy(session: &mut Session<'_>, hub: &mut Hub) -> Result<(), EarlyEnd> {
    let id = hub.hosted_cluster();
    if let Some(live) = hub.find(&id).await? {
        let platform = live["spec"]["platform"]["type"].as_str().unwrap_or("an unknown platform");
        if !DESTROYABLE.contains(&platform) {
            let message = format!(
                "deleting {id} would leave its infrastructure on {platform}: use `hcp destroy cluster`"
            );
            return Err(DriverError::fatal(message).into());
        }
    }
    let managed =
        object("cluster.open-cluster-management.io/v1", "ManagedCluster", None, &hub.cluster);
    hub.remove(session, &managed).await?;
    hub.remove(session, &id).await
}
