//! Runners' streams: the `Work` service.

mod claims;
mod intake;
mod orders;
mod predictions;
mod reports;

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Request, Response, Status, Streaming, codegen::BoxStream};
use windlass_proto::v1::{self, runner_message::Body, work_server};

pub(crate) use self::orders::verb;
use self::{
    intake::{Accepted, Intake},
    reports::Malformed,
};
use crate::{
    access::{self, Caller},
    engine::{Engine, Health, Order, Outbox, RunnerEvent, Session},
    refusal,
};

/// The most memory that lines waiting to be stored may take, for all runners together.
const LOG_WINDOW: usize = 16 << 20;
const HELLO_TIME: Duration = Duration::from_secs(30);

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
        Ok(Response::new(Box::pin(orders.map(orders::message))))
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
            let mut intake = Intake::new(session.clone());
            while let Some(message) = inbound.message().await? {
                if let Some(accepted) = intake.take(message) {
                    self.engine.hear(session, self.event(&caller, accepted).await?);
                }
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

    async fn event(&self, caller: &Arc<Caller>, accepted: Accepted) -> Result<RunnerEvent, Status> {
        Ok(match accepted {
            Accepted::Heartbeat(sequence) => RunnerEvent::Heartbeat(sequence),
            Accepted::Progress(attempt, message) => RunnerEvent::Progress(attempt, message),
            Accepted::Log(write) => {
                let lines = write.chunk.lines.iter().map(|line| line.len() + size_of::<String>());
                let bytes = (lines.sum::<usize>() + size_of::<RunnerEvent>()).min(LOG_WINDOW);
                let permit = self.log_window.clone().acquire_many_owned(bytes as u32).await;
                RunnerEvent::Log(write, permit.map_err(|_| self.engine.unavailable())?)
            }
            Accepted::Report(report) => {
                let report = claims::without_foreign_archive(&self.engine, caller, *report);
                RunnerEvent::Report(Box::new(report.await?))
            }
        })
    }
}

impl From<Malformed> for Status {
    fn from(error: Malformed) -> Self {
        let status = refusal::status(Code::InvalidArgument, error.to_string());
        tracing::warn!(cause = ?status.message(), "refusing a runner's stream");
        status
    }
}
