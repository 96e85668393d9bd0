//! The `Secrets` service.

use tonic::{Request, Response, Status};
use windlass_core::{Name, SecretOutline};
use windlass_proto::v1::{self, secrets_server::Secrets};

use super::{Api, paging, request};
use crate::access;

#[tonic::async_trait]
impl Secrets for Api {
    async fn list(
        &self,
        request: Request<v1::ListSecretsRequest>,
    ) -> Result<Response<v1::ListSecretsResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let scope = caller.scope(&it.namespace)?;
        let selector = request::selector(&it.selector)?;
        let size = paging::size(it.page_size)?;
        let (namespace, name) = paging::after(&it.page_token)?;
        let read = self.engine.read(move |view| {
            let matching = (view.fleet.catalog().secrets(&Name::new(&namespace, &name)))
                .filter(|it| scope.covers(&it.name.namespace) && selector.matches(it.labels));
            let token = |last: &v1::Secret| paging::token(&last.namespace, &last.name);
            Ok(paging::page(matching.map(message), size, token))
        });
        let (secrets, next_page_token) = read.await?;
        Ok(Response::new(v1::ListSecretsResponse { secrets, next_page_token }))
    }
}

fn message(secret: SecretOutline) -> v1::Secret {
    v1::Secret {
        name: secret.name.name.clone(),
        namespace: secret.name.namespace.clone(),
        labels: secret.labels.clone(),
        keys: secret.keys.into_iter().map(Into::into).collect(),
        from: secret.from.unwrap_or_default(),
    }
}
