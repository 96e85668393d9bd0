//! `kind: DatabricksCluster`, through the Clusters API 2.1.

mod api;
mod cluster;
mod comparison;
mod reply;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_proto::v1::ThingState;
use windlass_spec::{DatabricksClusterSpec, JsonMap};

use super::lifecycle::{self, Answer, ManagedObject, Observation, Tracked};
use crate::attempt::{Context, DriverError};
use api::Api;
use comparison::{Comparison, SIZE_FIELDS};

/// The tag by which a cluster is found when the answer to its `create` was lost.
const OWNER_TAG: &str = "windlass-owner";
/// A running cluster that turns a resize down this often cannot be resized, and is edited.
const RESIZE_TRIES: u32 = 3;

pub struct DatabricksCluster;

impl lifecycle::Kind for DatabricksCluster {
    type Object = Cluster;

    fn object(&self, context: &mut Context) -> Result<Cluster, DriverError> {
        let spec: DatabricksClusterSpec = context.spec()?;
        Ok(Cluster {
            api: Api::new(&spec.host, spec.credential, &mut context.log.masks)?,
            declared: cluster::declared(spec.cluster)?,
            resizes_left: RESIZE_TRIES,
            resize_suffices: false,
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    /// The workspace that `id` belongs to.
    host: String,
    id: Option<String>,
    /// How many of the task's clusters were removed by hand. It is part of the tag, so that a
    /// clone of one of those, which has its tags, is never adopted.
    predecessors: u32,
    /// The fields that were last sent.
    applied: JsonMap,
}

type Tracking<'a> = Tracked<'a, Checkpoint>;

pub struct Cluster {
    api: Api,
    declared: JsonMap,
    resizes_left: u32,
    /// By the last observation, it runs and only its size differs.
    resize_suffices: bool,
}

fn owner(tracked: &Tracking) -> String {
    let key = &tracked.context.assignment.idempotency_key;
    format!("{key}-{}", tracked.record.checkpoint.predecessors)
}

impl Cluster {
    async fn find(&mut self, tracked: &mut Tracking<'_>) -> Result<Option<Value>, DriverError> {
        if tracked.record.checkpoint.id.is_none() {
            let owner = owner(tracked);
            let is_ours = |cluster: &Value| cluster["custom_tags"][OWNER_TAG] == owner;
            if let Some(found) = self.api.find(tracked.context, is_ours).await? {
                self.remember(tracked, &found)?;
            }
        }
        let Checkpoint { host, id, .. } = &tracked.record.checkpoint;
        let Some(id) = id else {
            return Ok(None);
        };
        if host != self.api.host() {
            return Err(DriverError::fatal(format!(
                "the cluster {id} is in the workspace {host}, and cannot move: put `host` back, \
                 or give the task a new name and list the old one under `removed`"
            )));
        }
        self.api.get(tracked.context, id).await
    }

    fn remember(&self, tracked: &mut Tracking, cluster: &Value) -> Result<(), DriverError> {
        let id = (cluster["cluster_id"].as_str())
            .ok_or_else(|| DriverError::transient("Databricks answered with no `cluster_id`"))?;
        tracked.record.checkpoint.id = Some(id.to_owned());
        tracked.record.checkpoint.host = self.api.host().to_owned();
        tracked.outputs.insert("cluster_id".into(), id.into());
        Ok(())
    }

    /// The whole of what `create` and `edit` are given.
    fn request(&self, tracked: &Tracking) -> JsonMap {
        let mut request = Value::Object(self.declared.clone());
        request["custom_tags"][OWNER_TAG] = owner(tracked).into();
        let mut request = request.as_object().cloned().unwrap_or_default();
        if !SIZE_FIELDS.iter().any(|field| request.contains_key(*field)) {
            request.insert("num_workers".into(), json!(0));
        }
        request
    }

    async fn command(
        &mut self,
        tracked: &mut Tracking<'_>,
        call: &str,
        mut body: JsonMap,
    ) -> Result<Answer, DriverError> {
        body.insert("cluster_id".into(), json!(tracked.record.checkpoint.id));
        self.api.command(tracked.context, call, body).await
    }
}

#[tonic::async_trait]
impl ManagedObject for Cluster {
    type Checkpoint = Checkpoint;

    const NOUN: &'static str = "the cluster";

    async fn observe(&mut self, tracked: &mut Tracking<'_>) -> Result<Observation, DriverError> {
        let Some(found) = self.find(tracked).await? else {
            return Ok(Observation {
                state: ThingState::Absent,
                detail: "absent".into(),
                ..Observation::default()
            });
        };
        let (state, detail) = cluster::state(&found);
        let (applied, masks) = (&tracked.record.checkpoint.applied, &tracked.context.log.masks);
        let comparison = Comparison::of(&self.declared, applied, &found, masks);
        self.resize_suffices = state == ThingState::Running && !comparison.beyond_size;
        Ok(Observation {
            state,
            detail,
            differences: comparison.differences,
            outdated: comparison.outdated,
        })
    }

    fn intend(&self, checkpoint: &mut Checkpoint) {
        checkpoint.predecessors += u32::from(checkpoint.id.take().is_some());
        self.confirm(checkpoint);
    }

    async fn create(&mut self, tracked: &mut Tracking<'_>) -> Result<Answer, DriverError> {
        let request = self.request(tracked);
        match self.api.create(tracked.context, request).await? {
            Ok(created) => self.remember(tracked, &created).map(|()| Answer::Accepted),
            Err(why) => Ok(Answer::NotNow(why)),
        }
    }

    async fn update(&mut self, tracked: &mut Tracking<'_>) -> Result<Answer, DriverError> {
        let mut request = self.request(tracked);
        if self.resize_suffices && self.resizes_left > 0 {
            self.resizes_left -= 1;
            request.retain(|field, _| SIZE_FIELDS.contains(&field.as_str()));
            return self.command(tracked, "resize", request).await;
        }
        self.command(tracked, "edit", request).await
    }

    fn confirm(&self, checkpoint: &mut Checkpoint) {
        checkpoint.applied.clone_from(&self.declared);
    }

    fn can_start(&self) -> bool {
        true
    }

    async fn start(&mut self, tracked: &mut Tracking<'_>) -> Result<Answer, DriverError> {
        self.command(tracked, "start", JsonMap::new()).await
    }

    async fn stop(&mut self, tracked: &mut Tracking<'_>) -> Result<Answer, DriverError> {
        // The API's `delete` only terminates.
        self.command(tracked, "delete", JsonMap::new()).await
    }

    async fn destroy(&mut self, tracked: &mut Tracking<'_>) -> Result<Answer, DriverError> {
        self.command(tracked, "permanent-delete", JsonMap::new()).await
    }
}
