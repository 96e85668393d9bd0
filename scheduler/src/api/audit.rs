//! The `Audit` service.

use prost::Message;
use tonic::{Request, Response, Status};
use windlass_core::{AuditEntry, Namespaces};
use windlass_proto::v1::{self, audit_server::Audit};

use super::{Api, request, resource_message::PAGE_BYTES, run_message::timestamp};
use crate::access;

#[tonic::async_trait]
impl Audit for Api {
    async fn list(
        &self,
        request: Request<v1::ListAuditRequest>,
    ) -> Result<Response<v1::ListAuditResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let scope = caller.scope(&it.namespace)?;
        let size = request::page_size(it.page_size, 100, 1000)? as usize;
        let below = match it.page_token.as_str() {
            "" => u64::MAX,
            token => token.parse().map_err(|_| request::bad_page_token())?,
        };
        let wanted = move |AuditEntry { requester, event, .. }: &AuditEntry| {
            let named = |target: &String| target.split_once('/').is_some_and(|(_, n)| n == it.name);
            caller.namespaces().covers_all(&event.namespaces)
                && (scope == Namespaces::All
                    || event.namespaces.listed().any(|it| scope.covers(it)))
                && (it.requester.is_empty() || it.requester == *requester)
                && (it.name.is_empty() || event.targets.iter().any(named))
        };
        let page = self.engine.read(move |view| {
            let (mut page, mut bytes, mut last) = (v1::ListAuditResponse::default(), 0, below);
            for (number, entry) in view.fleet.audit_log(below).filter(|(_, entry)| wanted(entry)) {
                if page.entries.len() == size || bytes >= PAGE_BYTES {
                    page.next_page_token = last.to_string();
                    break;
                }
                let entry = message(number, entry);
                (bytes, last) = (bytes + entry.encoded_len(), number);
                page.entries.push(entry);
            }
            Ok(page)
        });
        page.await.map(Response::new)
    }
}

fn message(number: u64, AuditEntry { time, requester, event }: &AuditEntry) -> v1::AuditEntry {
    v1::AuditEntry {
        number,
        time: Some(timestamp(*time)),
        requester: requester.clone(),
        action: event.action.clone(),
        namespaces: event.namespaces.listed().cloned().collect(),
        targets: event.targets.clone(),
        detail: event.detail.clone(),
    }
}
