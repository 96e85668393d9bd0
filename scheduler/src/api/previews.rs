//! The `Previews` service, and `Resources.Diff`, which is a preview of no task.

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;
use tonic::{Request, Response, Status, codegen::BoxStream};
use windlass_core::{PreviewEvent, PreviewRequest, Submitted};
use windlass_proto::v1::{self, preview_response::Body, previews_server::Previews};

use super::{Api, apply, blocking, documents, outlet, preview_message, request};
use crate::{
    access::{self, Caller},
    refusal::{self, invalid},
};

#[tonic::async_trait]
impl Previews for Api {
    type PreviewStream = BoxStream<v1::PreviewResponse>;

    async fn preview(
        &self,
        request: Request<v1::PreviewRequest>,
    ) -> Result<Response<Self::PreviewStream>, Status> {
        let (caller, it) = access::open(request)?;
        let change = change(self, &caller, it).await?;
        let (mut events, engine) = (begin(self, caller, change).await?, self.engine.clone());
        let message = |body| v1::PreviewResponse { body: Some(body) };
        Ok(outlet::stream(|outlet| async move {
            let documents = loop {
                match events.recv().await.ok_or_else(|| engine.unavailable())? {
                    PreviewEvent::Progress(line) => {
                        outlet.send_promptly(message(Body::Progress(line))).await?
                    }
                    PreviewEvent::Finished(documents) => break documents,
                }
            };
            for document in documents {
                outlet
                    .send_piece(message(Body::Document(preview_message::document(document))))
                    .await?;
            }
            Ok(())
        }))
    }
}

pub(super) async fn diff(
    api: &Api,
    caller: Arc<Caller>,
    request: v1::DiffRequest,
) -> Result<Vec<v1::ApplyResult>, Status> {
    let v1::DiffRequest { manifest, resources, files, sources, params, namespace } = request;
    let apply = v1::ApplyRequest {
        manifest,
        resources,
        files,
        sources,
        params,
        namespace,
        ..Default::default()
    };
    let change = PreviewRequest {
        documents: read(api, apply).await?,
        plans_only: true,
        ..Default::default()
    };
    let mut events = begin(api, caller, change).await?;
    loop {
        if let PreviewEvent::Finished(all) =
            events.recv().await.ok_or_else(|| api.engine.unavailable())?
        {
            return Ok(all
                .into_iter()
                .filter_map(|it| preview_message::document(it).result)
                .collect());
        }
    }
}

async fn change(
    api: &Api,
    caller: &Caller,
    request: v1::PreviewRequest,
) -> Result<PreviewRequest, Status> {
    let v1::PreviewRequest {
        manifest,
        resources,
        files,
        sources,
        params,
        namespace,
        pruned,
        name,
        r#ref,
        rollback,
        generation,
    } = request;
    let apply =
        v1::ApplyRequest { manifest, resources, files, sources, params, ..Default::default() };
    if name.is_empty() && r#ref.is_empty() && !rollback {
        let pruned = pruned
            .iter()
            .map(|it| caller.name(&it.namespace, &it.name))
            .collect::<Result<_, _>>()?;
        let documents = read(api, v1::ApplyRequest { namespace, ..apply }).await?;
        apply::check_uploads(api, caller, &documents).await?;
        return Ok(PreviewRequest { documents, pruned, ..Default::default() });
    }
    if apply != v1::ApplyRequest::default() || !pruned.is_empty() {
        return Err(Status::invalid_argument("give either documents, or `name` and `ref`"));
    }
    if rollback && r#ref.is_empty() {
        let rollback = Some((caller.name(&namespace, &name)?, request::revision(generation, 0)));
        return Ok(PreviewRequest { rollback, ..Default::default() });
    } else if rollback {
        return Err(invalid("ref", "cannot go with `rollback`"));
    }
    if request::identifier("ref", &r#ref)?.is_empty() {
        return Err(invalid("ref", "is required beside `name`"));
    }
    Ok(PreviewRequest {
        branch: Some((caller.name(&namespace, &name)?, r#ref)),
        ..Default::default()
    })
}

async fn read(api: &Api, request: v1::ApplyRequest) -> Result<Vec<Submitted>, Status> {
    blocking(&api.parsers, move || documents::read(&request)).await?
}

async fn begin(
    api: &Api,
    caller: Arc<Caller>,
    change: PreviewRequest,
) -> Result<UnboundedReceiver<PreviewEvent>, Status> {
    let begun = api.engine.change(move |view, clock| {
        let id = view.fleet.begin_preview(clock.now(), &caller.requester, change);
        Ok(view.previews.subscribe(id.map_err(refusal::from_core)?))
    });
    begun.await
}
