//! The `Resources` service.

use tonic::{Request, Response, Status, codegen::BoxStream};
use windlass_core::{Action, Name, Patch, Reply, RequestId, Role};
use windlass_proto::v1::{self, resources_server::Resources};

use super::{
    Api, apply, list, previews,
    request::{self, given},
    resource_message::{Draft, Omit},
    resource_wait, resource_watch,
};
use crate::{
    access::{self, Caller},
    engine::View,
    refusal::{self, invalid},
};

#[tonic::async_trait]
impl Resources for Api {
    async fn apply(
        &self,
        request: Request<v1::ApplyRequest>,
    ) -> Result<Response<v1::ApplyResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let results = apply::apply(self, &caller, it).await?;
        Ok(Response::new(v1::ApplyResponse { results }))
    }

    async fn diff(
        &self,
        request: Request<v1::DiffRequest>,
    ) -> Result<Response<v1::DiffResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let results = previews::diff(self, caller, it).await?;
        Ok(Response::new(v1::DiffResponse { results }))
    }

    async fn get(
        &self,
        request: Request<v1::GetResourceRequest>,
    ) -> Result<Response<v1::Resource>, Status> {
        let (caller, it) = access::open(request)?;
        let name = caller.name(&it.namespace, &it.name)?;
        let draft = self.engine.read(move |view| draft(view, &name)).await?;
        draft.finish().map(Response::new)
    }

    async fn list(
        &self,
        request: Request<v1::ListResourcesRequest>,
    ) -> Result<Response<v1::ListResourcesResponse>, Status> {
        let (caller, it) = access::open(request)?;
        list::list(self, &caller, it).await.map(Response::new)
    }

    type WatchStream = BoxStream<v1::WatchResourcesResponse>;

    async fn watch(
        &self,
        request: Request<v1::WatchResourcesRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let (caller, it) = access::open(request)?;
        resource_watch::watch(self, &caller, it).await
    }

    async fn wait(
        &self,
        request: Request<v1::WaitRequest>,
    ) -> Result<Response<v1::Resource>, Status> {
        let (caller, it) = access::open(request)?;
        let name = caller.name(&it.namespace, &it.name)?;
        // The gate guards only an answer that has begun.
        tokio::select! {
            biased;
            ended = caller.clone().end(self.engine.clock) => Err(ended),
            ready = resource_wait::wait(self, &caller, name, &it) => ready.map(Response::new),
        }
    }

    async fn patch(
        &self,
        request: Request<v1::PatchResourceRequest>,
    ) -> Result<Response<v1::PatchResourceResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("Patch", &it.request_id, &it)?;
        let name = caller.name(&it.namespace, &it.name)?;
        let operation = it.operation.and_then(request::operation);
        if operation.as_ref().is_some_and(|it| it.retry_posthook.is_none()) {
            return Err(invalid("operation.retry_posthook", "is required beside an `id`"));
        }
        let patch = Patch {
            labels: it.labels,
            annotations: it.annotations,
            remove_labels: it.remove_labels,
            remove_annotations: it.remove_annotations,
            operation,
            etag: given(it.etag),
        };
        let caller = match patch.key_beyond_marks() {
            None => caller,
            Some(key) => caller.as_any_of(&[Role::Deployer]).ok_or_else(|| {
                caller.denied(format!(
                    "may set retry marks and `operation`; changing `{key}` takes the role deployer"
                ))
            })?,
        };
        let action = Action::Patch(name.clone(), patch);
        let (resource, message) = act_on(self, &caller, name, id, action).await?;
        Ok(Response::new(v1::PatchResourceResponse { resource: Some(resource), message }))
    }

    async fn observe(
        &self,
        request: Request<v1::ObserveRequest>,
    ) -> Result<Response<v1::Resource>, Status> {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("Observe", &it.request_id, &it)?;
        let name = caller.name(&it.namespace, &it.name)?;
        let (resource, _) = act_on(self, &caller, name.clone(), id, Action::Observe(name)).await?;
        Ok(Response::new(resource))
    }

    async fn delete(
        &self,
        request: Request<v1::DeleteRequest>,
    ) -> Result<Response<v1::DeleteResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("Delete", &it.request_id, &it)?;
        let name = caller.name(&it.namespace, &it.name)?;
        let action = match (&*it.kind.to_ascii_lowercase(), given(it.version), given(it.etag)) {
            ("" | "resource", None, etag) => Action::Delete { name, etag, orphan: it.orphan },
            ("secret" | "blueprint", ..) if it.orphan => {
                return Err(invalid("orphan", "only a Resource owns anything"));
            }
            ("secret", None, None) => Action::DeleteSecret(name),
            ("blueprint", Some(version), None) => {
                Action::DeleteBlueprint(Name::new(&it.namespace, &name.name), version)
            }
            ("blueprint", None, _) => {
                return Err(invalid("version", "is required for a Blueprint"));
            }
            ("" | "resource" | "secret", Some(_), _) => {
                return Err(invalid("version", "only a Blueprint has one"));
            }
            ("secret" | "blueprint", _, Some(_)) => {
                return Err(invalid("etag", "only a Resource has one"));
            }
            _ => return Err(invalid("kind", "must be Resource, Secret or Blueprint")),
        };
        match self.act(&caller, id, action).await? {
            Reply::Deleted { gone } => Ok(Response::new(v1::DeleteResponse { gone })),
            _ => Err(request::mismatched()),
        }
    }

    async fn suspend(
        &self,
        request: Request<v1::SuspendRequest>,
    ) -> Result<Response<v1::Resource>, Status> {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("Suspend", &it.request_id, &it)?;
        let name = caller.name(&it.namespace, &it.name)?;
        let (resource, _) = act_on(self, &caller, name.clone(), id, Action::Suspend(name)).await?;
        Ok(Response::new(resource))
    }

    async fn resume(
        &self,
        request: Request<v1::ResumeRequest>,
    ) -> Result<Response<v1::ResumeResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("Resume", &it.request_id, &it)?;
        let action = match (given(it.name), given(it.group), it.all) {
            (Some(name), None, false) => Action::Resume(caller.name(&it.namespace, &name)?),
            (None, Some(group), false) => Action::ResumeGroup(group),
            (None, None, true) => Action::ResumeAll,
            _ => {
                return Err(Status::invalid_argument(
                    "give exactly one of `name`, `group` and `all`",
                ));
            }
        };
        let (_, message) = request::done(self.act(&caller, id, action).await?)?;
        Ok(Response::new(v1::ResumeResponse { message }))
    }
}

/// Carries out an action, and returns the resource as it was committed with the reply's sentence.
async fn act_on(
    api: &Api,
    caller: &Caller,
    name: Name,
    id: Option<RequestId>,
    action: Action,
) -> Result<(v1::Resource, String), Status> {
    let then = move |view: &View, reply| Ok((draft(view, &name)?, reply));
    let (draft, reply) = api.engine.command(request::command(caller, id, action), then).await?;
    Ok((draft.finish()?, request::done(reply)?.1))
}

fn draft(view: &View, name: &Name) -> Result<Draft, Status> {
    let resource = view.fleet.resource(name).map_err(refusal::from_core)?;
    Ok(Draft::new(&view.fleet, resource, Omit::default()))
}
