//! `kind: DatabricksCluster`, through the Clusters API 2.1.

mod api;
mod cluster;
mod comparison;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_proto::v1::ThingState;
use windlass_spec::{DatabricksClusterSpec, JsonMap};

use super::{
    Driver,
    lifecycle::{self, Answer, Holding, Sighting, Thing},
};
use crate::attempt::{Applied, Context, Halt};
use api::Api;
use comparison::{Comparison, SIZE_FIELDS};

/// The tag by which a cluster is found when the answer to its `create` was lost.
const OWNER_TAG: &str = "windlass-owner";
/// A running cluster that turns a resize down this often cannot be resized, and is edited.
const RESIZE_TRIES: u32 = 3;

pub struct DatabricksCluster;

#[tonic::async_trait]
impl Driver for DatabricksCluster {
    async fn apply(&self, context: &mut Context) -> Result<Applied, Halt> {
        let spec: DatabricksClusterSpec = context.spec()?;
        let cluster = Cluster {
            api: Api::new(&spec.host, spec.credential, &mut context.log.masks)?,
            declared: cluster::declared(spec.cluster)?,
            resizes_left: RESIZE_TRIES,
            resize_suffices: false,
        };
        lifecycle::perform(cluster, context).await
    }

    async fn tend(&self, context: &mut Context) -> Result<Applied, Halt> {
        self.apply(context).await
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Memory {
    /// The workspace that `id` belongs to.
    host: String,
    id: Option<String>,
    /// How many of the task's clusters were removed by hand. It is part of the tag, so that a
    /// clone of one of those, which has its tags, is never adopted.
    predecessors: u32,
    /// The fields that were last sent.
    applied: JsonMap,
}

type Held<'a> = Holding<'a, Memory>;

struct Cluster {
    api: Api,
    declared: JsonMap,
    resizes_left: u32,
    /// By the last look, it runs and only its size differs.
    resize_suffices: bool,
}

fn owner(held: &Held) -> String {
    let key = &held.context.assignment.idempotency_key;
    format!("{key}-{}", held.record.memory.predecessors)
}

impl Cluster {
    async fn find(&mut self, held: &mut Held<'_>) -> Result<Option<Value>, Halt> {
        if held.record.memory.id.is_none() {
            let owner = owner(held);
            let is_ours = |cluster: &Value| cluster["custom_tags"][OWNER_TAG] == owner;
            if let Some(found) = self.api.find(held.context, is_ours).await? {
                self.remember(held, &found)?;
            }
        }
        let Memory { host, id, .. } = &held.record.memory;
        let Some(id) = id else {
            return Ok(None);
        };
        if host != self.api.host() {
            return Err(Halt::fatal(format!(
                "the cluster {id} is in the workspace {host}, and cannot move: put `host` back, \
                 or give the task a new name and list the old one under `removed`"
            )));
        }
        self.api.get(held.context, id).await
    }

    fn remember(&self, held: &mut Held, cluster: &Value) -> Result<(), Halt> {
        let id = (cluster["cluster_id"].as_str())
            .ok_or_else(|| Halt::transient("Databricks answered with no `cluster_id`"))?;
        held.record.memory.id = Some(id.to_owned());
        held.record.memory.host = self.api.host().to_owned();
        held.outputs.insert("cluster_id".into(), id.into());
        Ok(())
    }

    /// The whole of what `create` and `edit` are given.
    fn request(&self, held: &Held) -> JsonMap {
        let mut request = Value::Object(self.declared.clone());
        request["custom_tags"][OWNER_TAG] = owner(held).into();
        let mut request = request.as_object().cloned().unwrap_or_default();
        if !SIZE_FIELDS.iter().any(|field| request.contains_key(*field)) {
            request.insert("num_workers".into(), json!(0));
        }
        request
    }

    async fn command(
        &mut self,
        held: &mut Held<'_>,
        call: &str,
        mut body: JsonMap,
    ) -> Result<Answer, Halt> {
        body.insert("cluster_id".into(), json!(held.record.memory.id));
        self.api.command(held.context, call, body).await
    }
}

#[tonic::async_trait]
impl Thing for Cluster {
    type Memory = Memory;

    const NOUN: &'static str = "the cluster";

    async fn observe(&mut self, held: &mut Held<'_>) -> Result<Sighting, Halt> {
        let Some(found) = self.find(held).await? else {
            return Ok(Sighting {
                state: ThingState::Absent,
                detail: "absent".into(),
                ..Sighting::default()
            });
        };
        let (state, detail) = cluster::state(&found);
        let (applied, masks) = (&held.record.memory.applied, &held.context.log.masks);
        let comparison = Comparison::of(&self.declared, applied, &found, masks);
        self.resize_suffices = state == ThingState::Running && !comparison.beyond_size;
        Ok(Sighting {
            state,
            detail,
            differences: comparison.differences,
            outdated: comparison.outdated,
        })
    }

    fn intend(&self, memory: &mut Memory) {
        memory.predecessors += u32::from(memory.id.take().is_some());
        self.confirm(memory);
    }

    async fn create(&mut self, held: &mut Held<'_>) -> Result<Answer, Halt> {
        let request = self.request(held);
        match self.api.create(held.context, request).await? {
            Ok(created) => self.remember(held, &created).map(|()| Answer::Accepted),
            Err(why) => Ok(Answer::NotNow(why)),
        }
    }

    async fn update(&mut self, held: &mut Held<'_>) -> Result<Answer, Halt> {
        let mut request = self.request(held);
        if self.resize_suffices && self.resizes_left > 0 {
            self.resizes_left -= 1;
            request.retain(|field, _| SIZE_FIELDS.contains(&field.as_str()));
            return self.command(held, "resize", request).await;
        }
        self.command(held, "edit", request).await
    }

    fn confirm(&self, memory: &mut Memory) {
        memory.applied.clone_from(&self.declared);
    }

    fn can_start(&self) -> bool {
        true
    }

    async fn start(&mut self, held: &mut Held<'_>) -> Result<Answer, Halt> {
        self.command(held, "start", JsonMap::new()).await
    }

    async fn stop(&mut self, held: &mut Held<'_>) -> Result<Answer, Halt> {
        // The API's `delete` only terminates.
        self.command(held, "delete", JsonMap::new()).await
    }

    async fn destroy(&mut self, held: &mut Held<'_>) -> Result<Answer, Halt> {
        self.command(held, "permanent-delete", JsonMap::new()).await
    }
}
