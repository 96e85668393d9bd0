//! One stream to one scheduler, from `hello` to its end.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use tokio::{
    sync::{
        mpsc::{self, UnboundedSender},
        watch,
    },
    time::{Instant, MissedTickBehavior, interval_at, sleep_until, timeout},
};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};
use tonic::{Code, Status, Streaming};
use windlass_proto::{
    connection_failure, root_cause,
    v1::{
        Heartbeat, Hello, LogStored, SchedulerMessage, Tools, runner_message,
        scheduler_message::Body, work_client::WorkClient,
    },
};

use super::{Session, dialer::Dialer, logs::send_logs};
use crate::{
    link::{Attachment, Outbox},
    probes::run_check,
};

/// How long a scheduler has to answer `hello` before the next is tried.
const WELCOME_TIMEOUT: Duration = Duration::from_secs(10);
const HEARTBEATS_PER_LEASE: u32 = 5;
/// A transfer's pings queue behind its data, so they get more time than those of the stream. The
/// transfer ends with the stream in any case.
const TRANSFER_PING_TIME: Duration = Duration::from_secs(60);

/// Why a stream ended, or never began.
pub enum End {
    /// The token is not accepted.
    Refused(String),
    /// Another runner has this one's identity.
    Duplicate(String),
    Lost(String),
}

impl From<Status> for End {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::Unauthenticated | Code::PermissionDenied => {
                Self::Refused(status.message().into())
            }
            Code::AlreadyExists => Self::Duplicate(status.message().into()),
            _ => Self::Lost(connection_failure(&status).unwrap_or_else(|| status.message().into())),
        }
    }
}

/// A stream that a scheduler has welcomed.
pub struct Stream<'a> {
    session: &'a Session,
    inbound: Streaming<SchedulerMessage>,
    outbox: Outbox,
    lease: Duration,
    lease_end: Instant,
    /// The heartbeats that have had no echo, with when each was sent.
    unanswered: VecDeque<(u64, Instant)>,
    heartbeats: u64,
    tools: watch::Receiver<Tools>,
    logs_stored: UnboundedSender<LogStored>,
    checks: HashMap<String, DropGuard>,
    /// Ends the checks and resolutions.
    ended: CancellationToken,
    _logs: AbortOnDropHandle<()>,
}

impl<'a> Stream<'a> {
    pub async fn open(session: &'a Session, dialer: &Dialer) -> Result<Self, End> {
        let opening = timeout(WELCOME_TIMEOUT, Self::handshake(session, dialer));
        opening.await.unwrap_or_else(|_| Err(End::Lost("it did not answer in time".into())))
    }

    async fn handshake(session: &'a Session, dialer: &Dialer) -> Result<Self, End> {
        let Session { services, attempts, bearer, .. } = session;
        let endpoint = dialer.endpoint();
        let channel = endpoint.connect().await.map_err(|error| End::Lost(root_cause(&error)))?;
        let (sender, receiver) = mpsc::unbounded_channel();
        let outbox = Outbox(sender);
        attempts.deliver_states_first();
        let capacity = attempts.capacity();
        let mut tools = session.tools.subscribe();
        let greeted = Instant::now();
        outbox.send(runner_message::Body::Hello(Hello {
            capacity: Some(capacity.clone()),
            attempts: services.journal.unsettled().iter().map(ToString::to_string).collect(),
            git: session.sources.is_available(),
            tools: Some(tools.borrow_and_update().clone()),
            ..session.hello.clone()
        }));
        // An assignment that was too large would end this stream, and come again on the next.
        let mut client =
            WorkClient::new(bearer.authorize(channel)).max_decoding_message_size(usize::MAX);
        let attached = client.attach(UnboundedReceiverStream::new(receiver)).await;
        let explain = |status| match (dialer.tls_advice(&status), End::from(status)) {
            (Some(advice), End::Lost(cause)) => End::Lost(format!("{cause}. {advice}")),
            (_, end) => end,
        };
        let mut inbound = attached.map_err(explain)?.into_inner();
        let lease = match inbound.message().await?.and_then(|message| message.body) {
            Some(Body::Welcome(welcome)) => {
                welcome.lease.and_then(|lease| Duration::try_from(lease).ok())
            }
            _ => None,
        };
        let lease = lease.filter(|lease| lease.as_millis() > 0);
        let lease = lease.ok_or_else(|| End::Lost("it sent no welcome with a lease".into()))?;

        // The link comes first: a result that is recorded meanwhile is then sent twice, not never.
        let blobs =
            bearer.authorize(endpoint.keep_alive_timeout(TRANSFER_PING_TIME).connect_lazy());
        services.link.set(Some(Attachment { outbox: outbox.clone(), blobs }));
        attempts.announce_if_not(&capacity);
        for report in services.journal.reports() {
            outbox.send(report);
        }
        let (logs_stored, stored) = mpsc::unbounded_channel();
        let logs = tokio::spawn(send_logs(services.clone(), outbox.clone(), stored));
        let mut stream = Self {
            session,
            inbound,
            outbox,
            lease,
            lease_end: greeted,
            unanswered: VecDeque::new(),
            heartbeats: 0,
            tools,
            logs_stored,
            checks: HashMap::new(),
            ended: CancellationToken::new(),
            _logs: AbortOnDropHandle::new(logs),
        };
        stream.renew(greeted);
        Ok(stream)
    }

    pub async fn serve(mut self) -> End {
        let period = self.lease / HEARTBEATS_PER_LEASE;
        let mut heartbeat = interval_at(Instant::now() + period, period);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let silence = sleep_until(self.lease_end);
        tokio::pin!(silence);
        loop {
            let message = tokio::select! {
                biased;
                () = &mut silence => None,
                _ = heartbeat.tick() => { self.beat(); continue }
                () = self.session.beat_now.notified() => { self.beat(); continue }
                Ok(()) = self.tools.changed() => {
                    self.outbox.send(runner_message::Body::Tools(self.tools.borrow().clone()));
                    continue;
                }
                message = self.inbound.message() => Some(message),
            };
            // A runner that was frozen wakes to messages that are no longer meant for it.
            match message.filter(|_| Instant::now() < self.lease_end) {
                None => return End::Lost("it has been silent for a whole lease".into()),
                Some(Err(status)) => return status.into(),
                Some(Ok(None)) => return End::Lost("it closed the stream".into()),
                Some(Ok(Some(SchedulerMessage { body: Some(body) }))) => self.handle(body),
                // A message from a newer scheduler.
                Some(Ok(Some(SchedulerMessage { body: None }))) => {}
            }
            if silence.deadline() != self.lease_end {
                silence.as_mut().reset(self.lease_end);
            }
        }
    }

    fn handle(&mut self, body: Body) {
        let Session { services, attempts, sources, .. } = self.session;
        match body {
            Body::Welcome(_) => {}
            Body::Ping(_) => self.beat(),
            Body::Heartbeat(echo) => {
                while let Some((_, sent)) =
                    self.unanswered.pop_front_if(|(sequence, _)| *sequence <= echo.sequence)
                {
                    self.renew(sent);
                }
            }
            Body::Assignment(assignment) => attempts.assign(assignment),
            Body::Cancel(cancel) => attempts.cancel(&cancel.attempt_id.as_str().into()),
            Body::ResultStored(stored) => attempts.result_stored(stored.attempt_id.as_str().into()),
            Body::CheckpointStored(stored) => {
                attempts.checkpoint_stored(&stored.attempt_id.as_str().into(), stored.sequence);
            }
            Body::LogStored(stored) => _ = self.logs_stored.send(stored),
            Body::StartCheck(check) => {
                let stop = self.ended.child_token();
                self.checks.insert(check.check_id.clone(), stop.clone().drop_guard());
                let (services, outbox) = (services.clone(), self.outbox.clone());
                self.session.services.background_jobs.spawn(async move {
                    let _finished = stop.drop_guard_ref();
                    run_check(services, check, outbox, stop.clone()).await;
                });
                self.forget_finished_checks();
            }
            Body::StopCheck(check) => _ = self.checks.remove(&check.check_id),
            Body::ResolveSource(request) => {
                let (sources, outbox, stop) =
                    (sources.clone(), self.outbox.clone(), self.ended.clone());
                services.background_jobs.spawn(async move {
                    let report = sources.resolve(request, &stop).await;
                    if !stop.is_cancelled() {
                        outbox.send(runner_message::Body::Source(report));
                    }
                });
            }
        }
    }

    /// A check that has passed may never be stopped. Sweeping only when most are over keeps the
    /// cost of each start constant.
    fn forget_finished_checks(&mut self) {
        if self.checks.len() > 2 * self.session.services.background_jobs.len() + 64 {
            self.checks.retain(|_, guard| !guard.token().is_cancelled());
        }
    }

    fn beat(&mut self) {
        self.heartbeats += 1;
        self.unanswered.push_back((self.heartbeats, Instant::now()));
        self.outbox.send(runner_message::Body::Heartbeat(Heartbeat { sequence: self.heartbeats }));
    }

    fn renew(&mut self, from: Instant) {
        self.lease_end = from + self.lease;
        self.session.lease.send_replace(Some(super::Lease { from, until: self.lease_end }));
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        self.ended.cancel();
        self.session.services.link.set(None);
    }
}
