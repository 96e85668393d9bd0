//! A cluster's objects on its hub.

use serde_json::Value;
use windlass_spec::ClusterAction;

use super::{Session, Topology, holds, items, object};
use crate::{
    attempt::DriverError,
    drivers::kubernetes::{
        api::Api, error::ApiError, object::ObjectRef, waiter::EarlyEnd, writing::is_terminating,
    },
};

const HYPERSHIFT: &str = "hypershift.openshift.io/v1beta1";

pub struct Hub {
    pub api: Api,
    pub cluster: String,
    pub namespace: String,
}

impl Hub {
    pub fn deployment(&self) -> ObjectRef {
        object("hive.openshift.io/v1", "ClusterDeployment", Some(&self.namespace), &self.cluster)
    }

    pub fn hosted_cluster(&self) -> ObjectRef {
        object(HYPERSHIFT, "HostedCluster", Some(&self.namespace), &self.cluster)
    }

    pub fn info(&self) -> ObjectRef {
        object(
            "internal.open-cluster-management.io/v1beta1",
            "ManagedClusterInfo",
            Some(&self.cluster),
            &self.cluster,
        )
    }

    /// Only a hosted cluster can be in a namespace of another name. A cluster that was imported has
    /// neither object, and can only be upgraded.
    pub async fn topology(&mut self, action: ClusterAction) -> Result<Topology, DriverError> {
        let (deployment, hosted) = (self.deployment(), self.hosted_cluster());
        if self.cluster == self.namespace && self.find(&deployment).await?.is_some() {
            return Ok(Topology::Standalone);
        }
        match self.api.get(&hosted).await {
            Ok(Some(_)) => Ok(Topology::Hosted),
            Err(error) if !error.has_code(403) || self.cluster != self.namespace => {
                Err(error.error("read", &hosted))
            }
            _ if self.cluster != self.namespace => Err(DriverError::fatal(format!(
                "the hub has no {hosted}; a cluster in a namespace of another name is a hosted one"
            ))),
            _ if action == ClusterAction::Upgrade => Ok(Topology::Standalone),
            _ => Err(DriverError::fatal(format!("the hub has no {deployment} and no {hosted}"))),
        }
    }

    pub async fn serves(&mut self, id: &ObjectRef) -> Result<bool, DriverError> {
        Ok(self.api.discover(id).await.map_err(|error| error.error("look up", id))?.is_some())
    }

    pub async fn find(&mut self, id: &ObjectRef) -> Result<Option<Value>, DriverError> {
        self.api.get(id).await.map_err(|error| error.error("read", id))
    }

    pub async fn read(&mut self, id: &ObjectRef) -> Result<Value, DriverError> {
        self.find(id).await?.ok_or_else(|| DriverError::fatal(format!("{id} is gone")))
    }

    pub async fn patch(
        &mut self,
        session: &mut Session<'_>,
        id: &ObjectRef,
        patch: &Value,
    ) -> Result<(), DriverError> {
        self.api.merge(id, patch).await.map_err(|error| error.error("patch", id))?;
        session.say(&format!("{id} patched with {patch}")).await;
        Ok(())
    }

    /// The NodePools of the hosted cluster.
    pub async fn node_pools(&mut self) -> Result<Vec<(ObjectRef, Value)>, DriverError> {
        let path = format!("/apis/{HYPERSHIFT}/namespaces/{}/nodepools", self.namespace);
        let list: Value = self
            .api
            .connection
            .get(&path)
            .await
            .map_err(|error| error.error("list", &"the NodePools"))?;
        let own = items(&list["items"]).filter(|it| it["spec"]["clusterName"] == *self.cluster);
        let id = |it: &Value| {
            object(
                HYPERSHIFT,
                "NodePool",
                Some(&self.namespace),
                it["metadata"]["name"].as_str().unwrap_or_default(),
            )
        };
        Ok(own.map(|it| (id(it), it.clone())).collect())
    }

    /// Deletes an object, and waits until it is gone.
    pub async fn remove(
        &mut self,
        session: &mut Session<'_>,
        id: &ObjectRef,
    ) -> Result<(), EarlyEnd> {
        while let Some(live) = self.find(id).await? {
            if is_terminating(&live) {
                session.pause(&format!("{id} to be deleted")).await?;
                continue;
            }
            match self.api.delete(id, &live).await {
                Ok(()) | Err(ApiError::Refused { code: 409, .. }) => {}
                Err(error) => return Err(error.error("delete", id).into()),
            }
        }
        Ok(())
    }

    /// Waits until the hub manages the cluster, if it manages any.
    pub async fn await_import(&mut self, session: &mut Session<'_>) -> Result<(), EarlyEnd> {
        let id = self.info();
        while self.serves(&id).await? {
            let info = self.find(&id).await?.unwrap_or_default();
            if holds(&info, "ManagedClusterConditionAvailable", "True").is_some() {
                break;
            }
            if holds(&info, "HubDeniedManagedCluster", "True").is_some() {
                return Err(
                    DriverError::fatal("the hub has denied the cluster's request to join").into()
                );
            }
            session.pause("the hub to import the cluster").await?;
        }
        Ok(())
    }
}
