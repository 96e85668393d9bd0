//! The `WorkChildren` service.

use std::sync::Arc;

use tonic::{Code, Request, Response, Status};
use windlass_core::{ChildrenCall, ChildrenReport, Name};
use windlass_proto::v1::{self, work_children_server::WorkChildren};

use super::{Api, apply, blocking, documents, request};
use crate::access::{self, Caller};

type Answer = Result<Response<v1::ChildrenReport>, Status>;

#[tonic::async_trait]
impl WorkChildren for Api {
    async fn apply(&self, request: Request<v1::ApplyChildrenRequest>) -> Answer {
        let (caller, it) = access::open(request)?;
        let given = it.documents.unwrap_or_default();
        let documents = match blocking(&self.parsers, move || documents::read(&given)).await? {
            Err(status) if status.code() == Code::InvalidArgument => {
                return Ok(Response::new(refused(status.message())));
            }
            read => read?,
        };
        apply::check_uploads(self, &caller, &documents).await?;
        let doubt = request::given(it.doubt);
        call(self, caller, &it.attempt_id, ChildrenCall::Apply { documents, doubt }).await
    }

    async fn inspect(&self, request: Request<v1::ChildrenRequest>) -> Answer {
        let (caller, it) = access::open(request)?;
        call(self, caller, &it.attempt_id, ChildrenCall::Inspect).await
    }

    async fn remove(&self, request: Request<v1::ChildrenRequest>) -> Answer {
        let (caller, it) = access::open(request)?;
        call(self, caller, &it.attempt_id, ChildrenCall::Remove).await
    }
}

async fn call(api: &Api, caller: Arc<Caller>, attempt: &str, call: ChildrenCall) -> Answer {
    let id = request::attempt(attempt)?;
    let called = api.engine.change(move |view, clock| {
        if !view.fleet.attempts().is_of_token(&caller.token.name, id) {
            return Err(Status::failed_precondition("this token has no such attempt under way"));
        }
        Ok(view.fleet.children(clock.now(), (&caller.token.name, id), call))
    });
    Ok(Response::new(match called.await? {
        Ok(it) => report(it),
        Err(refusal) => refused(&refusal.to_string()),
    }))
}

fn refused(message: &str) -> v1::ChildrenReport {
    v1::ChildrenReport { refusal: message.to_owned(), ..Default::default() }
}

fn report(it: ChildrenReport) -> v1::ChildrenReport {
    v1::ChildrenReport {
        changed: it.changed.into_iter().map(apply::result).collect(),
        count: u32::try_from(it.count).unwrap_or(u32::MAX),
        dropped: it.dropped.iter().map(Name::to_string).collect(),
        differences: it.differences,
        failures: it.failures,
        awaited: it.awaited.unwrap_or_default(),
        question: it.question.unwrap_or_default(),
        refusal: String::new(),
    }
}
