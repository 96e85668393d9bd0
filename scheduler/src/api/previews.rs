//! The `Previews` service, and `Resources.Diff`, which is a preview of no task.

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;
use tonic::{Request, Response, Status, codegen::BoxStream};
use windlass_core::{Namespaces, PreviewEvent, PreviewRequest, Requester, Role, Submitted};
use windlass_proto::v1::{self, preview_response::Body, previews_server::Previews};
use windlass_spec::Document;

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
        let (mut events, engine) =
            (begin(self, caller.requester.clone(), change).await?, self.engine.clone());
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
    let mut documents = read(api, apply).await?;
    let namespaces = documents.iter().map(|it| it.document.namespace()).filter(|it| !it.is_empty());
    let namespaces = Namespaces::Only(namespaces.map(String::from).collect());
    let deployer =
        caller.as_any_of(&[Role::Deployer]).filter(|it| it.namespaces().covers_all(&namespaces));
    let requester = deployer.map_or_else(
        || Requester { only_reads: true, ..caller.requester.clone() },
        |it| it.requester.clone(),
    );
    let is_withheld =
        |it: &Submitted| requester.only_reads && matches!(it.document, Document::Secret(_));
    let withheld = documents.iter().enumerate().filter(|(_, it)| is_withheld(it));
    let withheld = Vec::from_iter(withheld.map(|(at, it)| (at, not_compared(&it.document))));
    documents.retain(|it| !is_withheld(it));

    let mut events =
        begin(api, requester, PreviewRequest { documents, plans_only: true, ..Default::default() })
            .await?;
    loop {
        if let PreviewEvent::Finished(all) =
            events.recv().await.ok_or_else(|| api.engine.unavailable())?
        {
            let mut results = Vec::from_iter(
                all.into_iter().filter_map(|it| preview_message::document(it).result),
            );
            withheld.into_iter().for_each(|(at, it)| results.insert(at.min(results.len()), it));
            return Ok(results);
        }
    }
}

/// To compare a Secret is to say whether a guess at it is right.
fn not_compared(secret: &Document) -> v1::ApplyResult {
    v1::ApplyResult {
        kind: secret.kind().into(),
        namespace: secret.namespace().into(),
        name: secret.metadata().name.clone(),
        error: "to compare a Secret takes the role deployer".into(),
        ..Default::default()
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
        let pruned = apply::pruned(caller, &pruned)?;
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
    requester: Requester,
    change: PreviewRequest,
) -> Result<UnboundedReceiver<PreviewEvent>, Status> {
    let begun = api.engine.change(move |view, clock| {
        let id = view.fleet.begin_preview(clock.now(), &requester, change);
        Ok(view.previews.subscribe(id.map_err(refusal::from_core)?))
    });
    begun.await
}
