//! Reading and changing objects on a standalone cluster itself.

use serde_json::{Value, json};

use super::{Session, condition, holds, hub::Hub, object};
use crate::{
    attempt::DriverError,
    drivers::kubernetes::{api::Api, object::ObjectRef, waiter::EarlyEnd},
};

/// The kinds that are read and changed.
const KINDS: [&str; 2] = ["ClusterVersion", "ConfigMap"];

pub enum Spoke {
    Direct(Api),
    /// By a ManagedClusterView and a ManagedClusterAction for each object, which the cluster's agent
    /// serves. The hub has a ClusterVersion of its own, which must not be taken for the cluster's.
    Relayed(Hub),
}

impl Spoke {
    /// A kubeconfig that leads to no hub leads to the cluster itself.
    pub async fn through(mut hub: Hub, session: &mut Session<'_>) -> Result<Self, EarlyEnd> {
        let (view, deployment) = (view(&hub, KINDS[0]), hub.deployment());
        if !hub.serves(&view).await? {
            if hub.find(&deployment).await?.is_some() {
                let message = "this is Hive's hub, which relays nothing to the cluster: give `clusterKubeconfig`";
                return Err(DriverError::fatal(message).into());
            }
            check_identity(&mut hub).await?;
            return Ok(Self::Direct(hub.api));
        }
        let info = hub.info();
        if hub.find(&info).await?.is_none() {
            return Err(DriverError::fatal(format!(
                "the hub manages no cluster `{}`",
                hub.cluster
            ))
            .into());
        }
        let mut relayed = Self::Relayed(hub);
        if session.waiter.is_first {
            relayed.clean_up(session).await?;
        }
        Ok(relayed)
    }

    pub async fn read(
        &mut self,
        session: &mut Session<'_>,
        id: &ObjectRef,
    ) -> Result<Value, EarlyEnd> {
        let hub = match self {
            Self::Direct(api) => {
                let live = api.get(id).await.map_err(|error| error.error("read", id))?;
                return Ok(
                    live.ok_or_else(|| DriverError::fatal(format!("the cluster has no {id}")))?
                );
            }
            Self::Relayed(hub) => hub,
        };
        let view = view(hub, &id.kind);
        loop {
            let Some(mut live) = hub.find(&view).await? else {
                let version = id.api_version.rsplit('/').next();
                let namespace = id.namespace.as_deref().unwrap_or_default();
                let scope = json!({"apiGroup": id.group(), "version": version, "kind": id.kind, "namespace": namespace, "name": id.name});
                create(hub, &view, json!({"scope": scope})).await?;
                continue;
            };
            let trouble = holds(&live, "Processing", "False").map(|it| format!(": {it}"));
            if live["status"]["result"].is_object() && trouble.is_none() {
                return Ok(live["status"]["result"].take());
            }
            session
                .pause(&format!("the cluster to show its {id}{}", trouble.unwrap_or_default()))
                .await?;
        }
    }

    /// Merges `patch` into an object, unless it has all of that.
    pub async fn ensure(
        &mut self,
        session: &mut Session<'_>,
        id: &ObjectRef,
        patch: &Value,
    ) -> Result<(), EarlyEnd> {
        loop {
            let live = self.read(session, id).await?;
            let mut wanted = live.clone();
            json_patch::merge(&mut wanted, patch);
            if wanted == live {
                return Ok(());
            }
            match self {
                Self::Direct(api) => {
                    drop(api.merge(id, patch).await.map_err(|error| error.error("patch", id))?)
                }
                Self::Relayed(hub) => {
                    if !update(hub, session, id, wanted).await? {
                        continue;
                    }
                }
            }
            session.say(&format!("{id} patched with {patch}")).await;
            return Ok(());
        }
    }

    /// Removes what is on the hub only to relay.
    pub async fn clean_up(&mut self, session: &mut Session<'_>) -> Result<(), EarlyEnd> {
        if let Self::Relayed(hub) = self {
            for kind in KINDS {
                forget(hub, session, kind).await?;
            }
        }
        Ok(())
    }
}

/// A kubeconfig that leads to no hub may lead to any cluster, such as the one that the runner is in.
async fn check_identity(hub: &mut Hub) -> Result<(), DriverError> {
    let id = object("config.openshift.io/v1", "Infrastructure", None, "cluster");
    let live = hub.find(&id).await?.unwrap_or_default();
    match live["status"]["apiServerURL"].as_str() {
        Some(url) if !url.starts_with(&format!("https://api.{}.", hub.cluster)) => {
            Err(DriverError::fatal(format!(
                "the kubeconfig leads to {url}, which is no hub and is not called `{}`: give the \
                 hub's, or the cluster's own as `clusterKubeconfig`",
                hub.cluster
            )))
        }
        _ => Ok(()),
    }
}

fn relay(hub: &Hub, group: &str, relay_kind: &str, kind: &str) -> ObjectRef {
    let name = format!("windlass-{}", kind.to_lowercase());
    object(
        &format!("{group}.open-cluster-management.io/v1beta1"),
        relay_kind,
        Some(&hub.cluster),
        &name,
    )
}

fn view(hub: &Hub, kind: &str) -> ObjectRef {
    relay(hub, "view", "ManagedClusterView", kind)
}

fn action(hub: &Hub, kind: &str) -> ObjectRef {
    relay(hub, "action", "ManagedClusterAction", kind)
}

async fn create(hub: &mut Hub, id: &ObjectRef, spec: Value) -> Result<(), DriverError> {
    let body = json!({"apiVersion": id.api_version, "kind": id.kind, "metadata": {"name": id.name}, "spec": spec});
    hub.api.create(id, &body, false).await.map(drop).map_err(|error| error.error("create", id))
}

async fn forget(hub: &mut Hub, session: &mut Session<'_>, kind: &str) -> Result<(), EarlyEnd> {
    for id in [view(hub, kind), action(hub, kind)] {
        hub.remove(session, &id).await?;
    }
    Ok(())
}

/// False if the object has changed since it was shown. Either way the next read is a fresh one.
async fn update(
    hub: &mut Hub,
    session: &mut Session<'_>,
    id: &ObjectRef,
    wanted: Value,
) -> Result<bool, EarlyEnd> {
    let action = action(hub, &id.kind);
    loop {
        let Some(live) = hub.find(&action).await? else {
            let (resource, namespace) = (
                format!("{}s", id.kind.to_lowercase()),
                id.namespace.as_deref().unwrap_or_default(),
            );
            let work = json!({"resource": resource, "namespace": namespace, "name": id.name, "template": wanted});
            create(hub, &action, json!({"actionType": "Update", "kube": work})).await?;
            continue;
        };
        if condition(&live, "Completed").is_null() {
            session.pause(&format!("the cluster to update its {id}")).await?;
            continue;
        }
        forget(hub, session, &id.kind).await?;
        return match holds(&live, "Completed", "False") {
            // An earlier attempt may have asked for another change.
            None => Ok(live["spec"]["kube"]["template"] == wanted),
            Some(why) if why.contains("has been modified") => Ok(false),
            Some(why) => {
                Err(DriverError::fatal(format!("the cluster did not update its {id}: {why}"))
                    .into())
            }
        };
    }
}
