//! The pod of a `Pipe`: an init container writes files, and a second container idles while they
//! are read out of it.

use std::{path::Path, slice, sync::Arc};

use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachParams;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use windlass_spec::PipeSpec;

use super::{
    api::Api,
    connection::Connection,
    error::ApiError,
    marks::Marks,
    object::{Object, ObjectRef, derived_name},
    pipe::path,
    readiness::{self, Readiness},
    removal::{self, DeleteScope},
    session::ClusterSession,
    templates,
    waiter::EarlyEnd,
    writing,
};
use crate::attempt::DriverError;

/// Tells the pod of this run from one that an earlier run has left.
const RUN: &str = "windlass/run";

pub struct PipePod {
    object: Object,
    /// The container that the files are read from.
    reader: String,
}

impl PipePod {
    pub async fn render(
        session: &mut ClusterSession<'_>,
        template: &str,
        spec: &PipeSpec,
    ) -> Result<Self, DriverError> {
        let refuse = |why: &str| DriverError::fatal(format!("{template}: {why}"));
        let documents =
            templates::render(session.context, &session.api, &[template.into()], &spec.rendering)
                .await?;
        let Ok([(_, document)]) = <[_; 1]>::try_from(documents) else {
            return Err(refuse("expected one Pod"));
        };
        let mut body = Value::Object(document);
        let assignment = &session.context.assignment;
        if body["kind"] != "Pod" || !matches!(body["metadata"], Value::Null | Value::Object(_)) {
            return Err(refuse("expected one Pod"));
        }
        body["metadata"]["name"] = derived_name(&[&assignment.resource, &assignment.task]).into();
        let reader = complete(&mut body["spec"], spec).map_err(|why| refuse(&why))?;
        let mut object = Object::new(body).map_err(|why| refuse(&why))?;
        object.body["metadata"]["annotations"][RUN] = assignment.run.to_string().into();
        object.place(true, session.api.namespace());
        object.label(&spec.rendering.labels);
        Ok(Self { object, reader })
    }

    pub fn id(&self) -> &ObjectRef {
        &self.object.id
    }

    /// Returns once the files have been written.
    pub async fn run(&self, session: &mut ClusterSession<'_>) -> Result<(), EarlyEnd> {
        let id = self.id();
        let run = |pod: &Value| pod["metadata"]["annotations"][RUN].clone();
        let mut live = session.api.get(id).await.map_err(|error| error.error("read", id))?;
        if let Some(old) = live.take_if(|live| {
            run(live) != run(&self.object.body) || !Marks::of(live).is_held_by(&session.holder)
        }) {
            let scope = DeleteScope::Resource { adopt: false };
            if !Marks::of(&old).is_owned()
                || removal::remove(session, vec![id.clone()], scope).await?.deleted_parts.is_empty()
            {
                return Err(DriverError::fatal(format!(
                    "{id} is not this resource's: delete it, or rename the task"
                ))
                .into());
            }
        }
        if live.is_none() {
            session.waiter.state.finished.clear();
            writing::put(session, &self.object, false).await?;
        }
        let judge = |id: &ObjectRef, live: &Value| match live["status"]["phase"] == "Succeeded" {
            true => Readiness::Failed("it ended before its files were read".into()),
            false => readiness::judge(id, live),
        };
        session.await_ready(slice::from_ref(&self.object), Arc::new(judge)).await
    }

    /// Up to `limit` bytes of a file.
    pub async fn read(&self, api: &Api, path: &str, limit: u64) -> Result<Vec<u8>, DriverError> {
        let content = self.cat(&api.connection, path, limit).await;
        content.map_err(|error| error.error(&format!("read `{path}` from"), self.id()))
    }

    async fn cat(
        &self,
        connection: &Connection,
        path: &str,
        limit: u64,
    ) -> Result<Vec<u8>, ApiError> {
        let ObjectRef { namespace, name, .. } = self.id();
        let namespace = namespace.as_deref().unwrap_or_default();
        let pods = kube::Api::<Pod>::namespaced(connection.client.clone(), namespace);
        let options = AttachParams::default().container(&self.reader).stderr(false);
        let mut process = connection.bounded(pods.exec(name, ["cat", path], &options)).await?;
        let broken = || ApiError::Unreachable("the connection to the pod broke".into());
        let (output, status) = process.stdout().zip(process.take_status()).ok_or_else(broken)?;
        let mut content = Vec::new();
        let read = async {
            output.take(limit).read_to_end(&mut content).await.map_err(kube::Error::ReadEvents)
        };
        if connection.bounded(read).await? as u64 == limit {
            return Ok(content);
        }
        let status = connection.bounded(async { Ok(status.await) }).await?.ok_or_else(broken)?;
        match (status.status.as_deref(), status.reason.as_deref()) {
            (Some("Success"), _) => Ok(content),
            (_, Some("NonZeroExitCode")) => Err(ApiError::Refused {
                code: 404,
                message: "the pod has not written that file".into(),
            }),
            _ => Err(ApiError::Unreachable(status.message.unwrap_or_default())),
        }
    }
}

/// Checks a pod's spec, adds the container that idles unless it has one, and gives that one's name.
fn complete(pod: &mut Value, spec: &PipeSpec) -> Result<String, String> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let [writer] = &list(&pod["initContainers"])[..] else {
        return Err("the pod needs exactly one init container, which writes the files".into());
    };
    let volumes = list(&pod["volumes"]);
    let is_shared = |mount: &Value| {
        volumes.iter().any(|it| it["name"] == mount["name"] && it.get("emptyDir").is_some())
    };
    let mounts: Vec<_> = list(&writer["volumeMounts"]).into_iter().filter(is_shared).collect();
    for file in spec.pipe.iter().map(path) {
        let holds = |mount: &Value| {
            mount["mountPath"].as_str().is_some_and(|it| Path::new(file).starts_with(it))
        };
        if !mounts.iter().any(holds) {
            return Err(format!("`{file}` is in no `emptyDir` that the init container mounts"));
        }
    }
    // The server writes `{}` for a bare `emptyDir:`, but an apply takes null for "leave it out".
    for volume in pod["volumes"].as_array_mut().into_iter().flatten() {
        if let Some(bare @ Value::Null) = volume.get_mut("emptyDir") {
            *bare = json!({});
        }
    }
    if pod["restartPolicy"].is_null() {
        pod["restartPolicy"] = "OnFailure".into();
    }
    if list(&pod["containers"]).is_empty() {
        let idle = ["sh", "-c", "trap exit TERM; sleep 86400 & wait"];
        pod["containers"] = json!([{"name": "reader", "image": "busybox:1.37", "command": idle, "volumeMounts": mounts}]);
    }
    Ok(pod["containers"][0]["name"].as_str().unwrap_or_default().to_owned())
}
