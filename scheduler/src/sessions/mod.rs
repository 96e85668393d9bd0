//! Runners' streams: the `Work` service.

mod claims;
mod orders;
mod registry;
mod reports;

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Request, Response, Status, Streaming, codegen::BoxStream};
use windlass_proto::v1::{self, runner_message::Body, work_server};

pub(crate) use self::orders::verb;
pub(crate) use self::{
    orders::Order,
    registry::{Registry, Session},
};
use self::{registry::Outbox, reports::Malformed};
use crate::{
    access::{self, Caller},
    engine::{Engine, Health, RunnerEvent},
    refusal,
};

/// The most memory that lines waiting to be stored may take, for all runners together.
const LOG_WINDOW: usize = 16 << 20;
const HELLO_TIME: Duration = Duration::from_secs(30);
const PROGRESS_CHARS: usize = 500;

#[derive(Clone)]
pub(crate) struct Work {
    engine: Engine,
    log_window: Arc<Semaphore>,
}

#[tonic::async_trait]
impl work_server::Work for Work {
    type AttachStream = BoxStream<v1::SchedulerMessage>;

    async fn attach(
        &self,
        request: Request<Streaming<v1::RunnerMessage>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let (caller, inbound) = access::open(request)?;
        // Any change of health after this look ends the stream, so it spans no reload.
        let mut health = self.engine.health();
        if !matches!(*health.borrow_and_update(), Health::Serving) {
            return Err(self.engine.unavailable());
        }
        let (outbox, parcels) = mpsc::unbounded_channel();
        tokio::spawn(self.clone().attend(caller, inbound, outbox, health));
        let orders = UnboundedReceiverStream::new(parcels).flat_map(stream::iter);
        Ok(Response::new(Box::pin(orders.map(Order::into_message))))
    }
}

impl Work {
    pub fn new(engine: Engine) -> Self {
        Self { engine, log_window: Arc::new(Semaphore::new(LOG_WINDOW)) }
    }

    async fn attend(
        self,
        caller: Arc<Caller>,
        mut inbound: Streaming<v1::RunnerMessage>,
        outbox: Outbox,
        mut health: watch::Receiver<Health>,
    ) {
        let mut session = None;
        let listen = async {
            let first = tokio::time::timeout(HELLO_TIME, inbound.message()).await;
            let first = first.map_err(|_| Malformed::Hello)??;
            let Some(Body::Hello(hello)) = first.and_then(|message| message.body) else {
                return Err(Malformed::Hello.into());
            };
            claims::check_labels(&caller, &hello.labels)?;
            let (runner, hello) = reports::hello(hello, &caller.token)?;
            let session = session.insert(Session::new(runner, outbox.clone()));
            self.engine.hear(session, RunnerEvent::Hello(Box::new(hello)));
            while let Some(message) = inbound.message().await? {
                self.engine.hear(session, self.translate(&caller, message).await?);
            }
            Ok(())
        };
        let outcome = tokio::select! {
            outcome = listen => outcome,
            _ = health.changed() => Err(self.engine.unavailable()),
            () = outbox.closed() => Ok(()),
        };
        if let Err(status) = outcome {
            let _ = outbox.send(vec![Order::End(status)]);
        }
        if let Some(session) = session {
            self.engine.hear(&session, RunnerEvent::Closed);
        }
    }

    async fn translate(
        &self,
        caller: &Arc<Caller>,
        message: v1::RunnerMessage,
    ) -> Result<RunnerEvent, Status> {
        let report = match message.body.ok_or(Malformed::Missing("a message's body"))? {
            Body::Hello(_) => return Err(Malformed::Hello.into()),
            Body::Heartbeat(heartbeat) => return Ok(RunnerEvent::Heartbeat(heartbeat.sequence)),
            Body::Progress(progress) => {
                let attempt = progress.attempt_id.parse().map_err(Malformed::Id)?;
                let message = progress.message.chars().take(PROGRESS_CHARS).collect();
                return Ok(RunnerEvent::Progress(attempt, message));
            }
            Body::Log(log) => {
                let lines = log.lines.iter().map(|line| line.len() + size_of::<String>());
                let bytes = (lines.sum::<usize>() + size_of::<RunnerEvent>()).min(LOG_WINDOW);
                let write = reports::log(log)?;
                let permit = self.log_window.clone().acquire_many_owned(bytes as u32).await;
                return Ok(RunnerEvent::Log(write, permit.map_err(|_| self.engine.unavailable())?));
            }
            Body::Capacity(capacity) => reports::capacity(capacity),
            Body::Tools(tools) => windlass_core::Report::Tools(tools.versions),
            Body::Result(result) => reports::result(result)?,
            Body::Checkpoint(checkpoint) => reports::checkpoint(checkpoint)?,
            Body::Check(check) => reports::check(check)?,
            Body::Source(source) => reports::source(source)?,
        };
        let report = claims::without_foreign_archive(&self.engine, caller, report).await?;
        Ok(RunnerEvent::Report(Box::new(report)))
    }
}

impl From<Malformed> for Status {
    fn from(error: Malformed) -> Self {
        let status = refusal::status(Code::InvalidArgument, error.to_string());
        tracing::warn!(cause = ?status.message(), "ending a runner's stream");
        status
    }
}
