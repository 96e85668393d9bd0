//! Clusters that run their own control plane.

use serde_json::{Value, json};
use windlass_spec::{OpenShiftSpec, parse_version};

use super::{
    Session, check_channel, check_not_behind, has_completed, holds, hub::Hub, items, object,
    release_image, spoke::Spoke,
};
use crate::{
    attempt::DriverError,
    drivers::kubernetes::{object::ObjectRef, waiter::EarlyEnd},
};

const PAUSE: &str = "hive.openshift.io/reconcile-pause";

pub async fn install(session: &mut Session<'_>, hub: &mut Hub) -> Result<(), EarlyEnd> {
    let id = hub.deployment();
    loop {
        let live = hub.read(&id).await?;
        let status = &live["status"];
        if live["metadata"]["annotations"][PAUSE] == "true" {
            hub.patch(session, &id, &json!({"metadata": {"annotations": {PAUSE: null}}})).await?;
        }
        if live["spec"]["installed"] == true
            || status["installedTimestamp"].is_string()
            || status["webConsoleURL"].is_string()
        {
            return Ok(());
        }
        if let Some(why) =
            holds(&live, "ProvisionStopped", "True").or(holds(&live, "RequirementsMet", "False"))
        {
            return Err(DriverError::fatal(format!("{id} has failed: {why}")).into());
        }
        session.pause(&format!("Hive to install {id}")).await?;
    }
}

fn cluster_version() -> ObjectRef {
    object("config.openshift.io/v1", "ClusterVersion", None, "version")
}

pub async fn upgrade(
    session: &mut Session<'_>,
    cluster: &mut Spoke,
    spec: &OpenShiftSpec,
) -> Result<(), EarlyEnd> {
    if spec.part.is_some() || !spec.node_pools.is_empty() {
        return Err(DriverError::fatal(
            "only a hosted cluster has a control plane or node pools to upgrade apart",
        )
        .into());
    }
    let id = cluster_version();
    let live = cluster.read(session, &id).await?;
    let mut settings = json!({});
    for (key, value) in [("channel", &spec.channel), ("upstream", &spec.upstream)] {
        value.iter().for_each(|value| settings[key] = value.as_str().into());
    }
    match (&spec.intermediate_version, &spec.version) {
        (Some(between), Some(last)) => {
            let hops = hops(&live, between, last)?;
            if let Some(version) = parse_version(last).filter(|_| spec.channel.is_none()) {
                settings["channel"] = format!("stable-{}.{}", version.major, version.minor).into();
            }
            for (version, minor) in hops {
                // OpenShift 4.N runs Kubernetes 1.(N+13).
                let acknowledgement =
                    format!("ack-4.{}-kube-1.{}-api-removals-in-4.{minor}", minor - 1, minor + 13);
                let acknowledged =
                    object("v1", "ConfigMap", Some("openshift-config"), "admin-acks");
                cluster
                    .ensure(session, &acknowledged, &json!({"data": {acknowledgement: "true"}}))
                    .await?;
                let mut wanted = if version == last { settings.clone() } else { json!({}) };
                wanted["desiredUpdate"] = update(version, Some(release_image(version)), true);
                reach(session, cluster, version, wanted).await?;
            }
        }
        (_, version) => {
            if let Some(channel) =
                spec.channel.as_ref().filter(|it| live["spec"]["channel"] != **it)
            {
                check_channel(&live["status"]["desired"], channel)?;
            }
            match version {
                Some(version) => {
                    if !is_heading_for(&live, version) {
                        check_not_behind(&live["status"]["history"], version)?;
                        settings["desiredUpdate"] = offered(&live, version, spec)?;
                    }
                    reach(session, cluster, version, settings).await?;
                }
                None => cluster.ensure(session, &id, &json!({"spec": settings})).await?,
            }
        }
    }
    cluster.clean_up(session).await
}

fn is_heading_for(live: &Value, version: &str) -> bool {
    let asked = &live["spec"]["desiredUpdate"]["version"];
    asked == version || asked.is_null() && live["status"]["history"][0]["version"] == version
}

/// An earlier update's image would win over the version, and its `force` would stay on.
fn update(version: &str, image: Option<String>, force: bool) -> Value {
    json!({"version": version, "image": image, "force": force.then_some(true), "architecture": null})
}

/// The update to ask for, if the cluster offers it or the task insists.
fn offered(live: &Value, version: &str, spec: &OpenShiftSpec) -> Result<Value, DriverError> {
    let status = &live["status"];
    let risky =
        items(&status["conditionalUpdates"]).map(|it| &it["release"]).filter(|_| spec.force);
    let found = items(&status["availableUpdates"]).chain(risky).find(|it| it["version"] == version);
    // What another channel or upstream offers is not known yet. The cluster then decides.
    let is_same = |key: &str, wanted: &Option<String>| {
        wanted.as_ref().is_none_or(|it| live["spec"][key] == *it)
    };
    let is_known = status.get("availableUpdates").is_some()
        && is_same("channel", &spec.channel)
        && is_same("upstream", &spec.upstream);
    match found {
        Some(found) => Ok(update(version, found["image"].as_str().map(String::from), false)),
        None if spec.force => Ok(update(version, Some(release_image(version)), true)),
        None if is_known => {
            let others: Vec<_> = items(&status["availableUpdates"])
                .filter_map(|it| it["version"].as_str())
                .collect();
            let others = if others.is_empty() { "none".into() } else { others.join(", ") };
            Err(DriverError::fatal(format!(
                "the cluster offers no update to {version}; it offers {others}"
            )))
        }
        None => Ok(update(version, None, false)),
    }
}

/// The versions that are still to be reached, each with its minor number.
fn hops<'a>(
    live: &Value,
    between: &'a str,
    last: &'a str,
) -> Result<Vec<(&'a str, u64)>, DriverError> {
    let minor = |text: &str| parse_version(text).filter(|it| it.major == 4).map(|it| it.minor);
    let now = live["status"]["history"][0]["version"].as_str().unwrap_or("an unknown version");
    let has_begun = is_heading_for(live, between) || is_heading_for(live, last);
    let start = minor(between).and_then(|it| it.checked_sub(1));
    match start.filter(|it| minor(last) == Some(it + 2) && (has_begun || minor(now) == Some(*it))) {
        Some(start) if is_heading_for(live, last) => Ok(vec![(last, start + 2)]),
        Some(start) => Ok(vec![(between, start + 1), (last, start + 2)]),
        None => Err(DriverError::fatal(format!(
            "the cluster is at {now}, and {between} and {last} are not its next two minor versions"
        ))),
    }
}

/// Operators are often degraded for a while, so `Failing` ends nothing. It is only reported.
async fn reach(
    session: &mut Session<'_>,
    cluster: &mut Spoke,
    version: &str,
    wanted: Value,
) -> Result<(), EarlyEnd> {
    let id = cluster_version();
    cluster.ensure(session, &id, &json!({"spec": wanted})).await?;
    loop {
        let live = cluster.read(session, &id).await?;
        if has_completed(&live["status"]["history"], version) {
            return Ok(());
        }
        let telling = [
            ("Invalid", "True"),
            ("ReleaseAccepted", "False"),
            ("Failing", "True"),
            ("Progressing", "True"),
        ];
        let why = telling
            .into_iter()
            .find_map(|(kind, status)| holds(&live, kind, status))
            .filter(|it| !it.is_empty());
        session
            .pause(&format!(
                "the cluster to complete {version}{}",
                why.map(|it| format!(": {it}")).unwrap_or_default()
            ))
            .await?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_hops_go_on_from_where_the_cluster_is_and_skip_no_minor_version() {
        let left = |now: &str, asked: Option<&str>, last| {
            let live = json!({"spec": {"desiredUpdate": {"version": asked}}, "status": {"history": [{"version": now}]}});
            hops(&live, "4.15.3", last)
                .ok()
                .map(|hops| hops.iter().map(|(_, minor)| *minor).collect::<Vec<_>>())
        };
        assert_eq!(left("4.14.9", None, "4.16.1"), Some(vec![15, 16]));
        assert_eq!(left("4.15.3", Some("4.15.3"), "4.16.1"), Some(vec![15, 16]));
        assert_eq!(left("4.15.3", Some("4.16.1"), "4.16.1"), Some(vec![16]));
        assert_eq!(left("4.13.0", None, "4.16.1"), None);
        assert_eq!(left("4.17.0", Some("4.17.0"), "4.16.1"), None);
        assert_eq!(left("4.14.9", None, "4.17.1"), None);
    }
}
