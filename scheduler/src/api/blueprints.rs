//! The `Blueprints` service.

use std::collections::BTreeMap;

use serde_json::Value;
use tonic::{Request, Response, Status};
use windlass_proto::{
    json::to_struct,
    v1::{self, blueprints_server::Blueprints},
};
use windlass_spec::{BlueprintDocument, BlueprintRef};

use super::{Api, paging, request};
use crate::{
    access,
    refusal::{self, invalid},
};

#[tonic::async_trait]
impl Blueprints for Api {
    async fn get(
        &self,
        request: Request<v1::GetBlueprintRequest>,
    ) -> Result<Response<v1::Blueprint>, Status> {
        let (caller, it) = access::open(request)?;
        let required =
            |field, text| request::given(text).ok_or_else(|| invalid(field, "is required"));
        let (name, version) = (required("name", it.name)?, required("version", it.version)?);
        if !it.namespace.is_empty() {
            caller.name(&it.namespace, &name)?;
        }
        let read = self.engine.read(move |view| {
            let document = view
                .fleet
                .catalog()
                .blueprint(&it.namespace, &BlueprintRef { name, version })
                .map_err(refusal::from_core)?;
            let uses = view.fleet.catalog().blueprint_uses(caller.namespaces());
            Ok((outline(document, &uses), document.spec.clone()))
        });
        let (outline, spec) = read.await?;
        let Ok(Value::Object(spec)) = serde_json::to_value(spec) else {
            return Err(Status::internal("a stored spec is not a JSON object"));
        };
        Ok(Response::new(v1::Blueprint { spec: Some(to_struct(&spec)), ..outline }))
    }

    async fn list(
        &self,
        request: Request<v1::ListBlueprintsRequest>,
    ) -> Result<Response<v1::ListBlueprintsResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let only = request::given(it.name);
        let selector = request::selector(&it.selector)?;
        let size = paging::size(it.page_size)?;
        let (name, rest) = paging::after(&it.page_token)?;
        let (version, namespace) =
            rest.split_once('/').map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap_or_default();
        let read = self.engine.read(move |view| {
            let uses = view.fleet.catalog().blueprint_uses(caller.namespaces());
            let matching =
                (view.fleet.catalog().blueprints(BlueprintRef { name, version }, namespace))
                    .filter(|it| !it.is_namespaced || caller.namespaces().covers(it.namespace()))
                    .filter(|it| only.as_ref().is_none_or(|name| *name == it.metadata.name))
                    .filter(|it| selector.matches(&it.metadata.labels));
            let token = |last: &v1::Blueprint| {
                paging::token(&last.name, &format!("{}/{}", last.version, last.namespace))
            };
            Ok(paging::page(matching.map(|it| outline(it, &uses)), size, token))
        });
        let (blueprints, next_page_token) = read.await?;
        Ok(Response::new(v1::ListBlueprintsResponse { blueprints, next_page_token }))
    }
}

/// A version without its spec.
fn outline(
    document: &BlueprintDocument,
    uses: &BTreeMap<(&BlueprintRef, &str), u32>,
) -> v1::Blueprint {
    let (metadata, id) = (&document.metadata, document.reference());
    v1::Blueprint {
        resource_count: uses.get(&(&id, document.namespace())).copied().unwrap_or(0),
        namespace: document.namespace().into(),
        name: id.name,
        version: id.version,
        labels: metadata.labels.clone(),
        annotations: metadata.annotations.clone(),
        spec: None,
    }
}
