//! The `Runs` service.

use tonic::{Request, Response, Status, codegen::BoxStream};
use windlass_core::{Action, Answer, Retry};
use windlass_proto::v1::{self, runs_server::Runs};

use super::{
    Api, logs, recent_runs,
    request::{self, given, reason},
    run_message, run_reads,
};
use crate::access;

pub(super) type Started = Result<Response<v1::RunResponse>, Status>;

#[tonic::async_trait]
impl Runs for Api {
    async fn trigger(&self, request: Request<v1::TriggerRequest>) -> Started {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("Trigger", &it.request_id, &it)?;
        let action = Action::Trigger {
            name: caller.name(&it.namespace, &it.name)?,
            plan: it.plan,
            reason: reason(it.reason)?,
        };
        self.ask(&caller, id, action).await
    }

    async fn retry(&self, request: Request<v1::RetryRequest>) -> Started {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("Retry", &it.request_id, &it)?;
        let retry = Retry {
            run: request::run_number(it.run),
            from: given(it.start_from),
            skip: it.skip,
            reason: reason(it.reason)?,
            id: given(request::identifier("id", &it.id)?.to_owned()),
            abandon: it.abandon,
        };
        self.ask(&caller, id, Action::Retry(caller.name(&it.namespace, &it.name)?, retry)).await
    }

    async fn sync(&self, request: Request<v1::SyncRequest>) -> Started {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("Sync", &it.request_id, &it)?;
        let name = caller.name(&it.namespace, &it.name)?;
        self.ask(&caller, id, Action::Sync(name)).await
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Started {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("Cancel", &it.request_id, &it)?;
        let action = Action::Cancel {
            name: caller.name(&it.namespace, &it.name)?,
            run: request::run_number(it.run),
            reason: reason(it.reason)?,
            abandon: it.abandon,
            keep_finally: it.keep_finally,
        };
        self.ask(&caller, id, action).await
    }

    async fn approve(&self, request: Request<v1::ApproveRequest>) -> Started {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("Approve", &it.request_id, &it)?;
        let answer = Answer {
            granted: true,
            task: given(it.task),
            digest: given(it.digest),
            reason: reason(it.reason)?,
        };
        self.ask(&caller, id, Action::Answer(caller.name(&it.namespace, &it.name)?, answer)).await
    }

    async fn reject(&self, request: Request<v1::RejectRequest>) -> Started {
        let (caller, it) = access::open(request)?;
        let id = self.request_id("Reject", &it.request_id, &it)?;
        let answer = Answer {
            granted: false,
            task: given(it.task),
            digest: given(it.digest),
            reason: reason(it.reason)?,
        };
        self.ask(&caller, id, Action::Answer(caller.name(&it.namespace, &it.name)?, answer)).await
    }

    async fn get(&self, request: Request<v1::GetRunRequest>) -> Result<Response<v1::Run>, Status> {
        let (caller, it) = access::open(request)?;
        let (run, _) = run_reads::open(self, caller.name(&it.namespace, &it.name)?, it.run).await?;
        let spec = if it.with_spec { run_reads::spec(self, &run).await? } else { None };
        Ok(Response::new(v1::Run { spec, ..run_message::run(&run, run_message::indexes(&run)) }))
    }

    async fn list(
        &self,
        request: Request<v1::ListRunsRequest>,
    ) -> Result<Response<v1::ListRunsResponse>, Status> {
        let (caller, it) = access::open(request)?;
        if it.name.is_empty() {
            return recent_runs::list(self, &caller, it).await.map(Response::new);
        }
        run_reads::list(self, &caller, it).await.map(Response::new)
    }

    type WatchStream = BoxStream<v1::Run>;

    async fn watch(
        &self,
        request: Request<v1::WatchRunRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let (caller, it) = access::open(request)?;
        run_reads::watch(self, &caller, it).await
    }

    type LogsStream = BoxStream<v1::LogsResponse>;

    async fn logs(
        &self,
        request: Request<v1::LogsRequest>,
    ) -> Result<Response<Self::LogsStream>, Status> {
        let (caller, it) = access::open(request)?;
        logs::stream(self, &caller, it).await
    }
}
