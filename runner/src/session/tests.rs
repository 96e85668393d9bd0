//! The protocol, against a scheduler whose part each test plays by hand.

use serde_json::json;
use tempfile::{TempDir, tempdir};
use tokio::{net::TcpListener, sync::mpsc, task::JoinHandle, time::timeout};
use tokio_stream::wrappers::{TcpListenerStream, UnboundedReceiverStream};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};
use windlass_proto::v1::{
    Assignment, AttemptResult, CancelAttempt, LogStored, ResultStored, RunnerMessage,
    SchedulerMessage, Welcome,
    attempt_result::Outcome,
    runner_message::Body as Up,
    scheduler_message::Body as Down,
    work_server::{Work, WorkServer},
};

use super::*;
use crate::testing::assignment;

const LONG_LEASE: Duration = Duration::from_secs(600);

struct Peer {
    up: Streaming<RunnerMessage>,
    down: mpsc::UnboundedSender<Result<SchedulerMessage, Status>>,
}

struct Acceptor(mpsc::UnboundedSender<Peer>);

#[tonic::async_trait]
impl Work for Acceptor {
    type AttachStream = UnboundedReceiverStream<Result<SchedulerMessage, Status>>;

    async fn attach(
        &self,
        request: Request<Streaming<RunnerMessage>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let (down, stream) = mpsc::unbounded_channel();
        let _ = self.0.send(Peer { up: request.into_inner(), down });
        Ok(Response::new(stream.into()))
    }
}

impl Peer {
    fn send(&self, body: Down) {
        self.down.send(Ok(SchedulerMessage { body: Some(body) })).unwrap();
    }

    fn assign(&self, id: &str, script: &str, repeatable: bool) {
        let assignment =
            Assignment { repeatable, ..assignment(id, "Exec", &json!({"script": script})) };
        self.send(Down::Assignment(assignment.into()));
    }

    fn store(&self, result: &AttemptResult) {
        let attempt_id = result.attempt_id.clone();
        self.send(Down::LogStored(LogStored {
            attempt_id: attempt_id.clone(),
            next_line: result.log_lines,
        }));
        self.send(Down::ResultStored(ResultStored { attempt_id }));
    }

    /// The next message that `pick` takes. Heartbeats are never echoed.
    async fn next<T>(&mut self, pick: impl Fn(Up) -> Option<T>) -> T {
        loop {
            let message = timeout(Duration::from_secs(60), self.up.message()).await.unwrap();
            if let Some(picked) = message.unwrap().unwrap().body.and_then(&pick) {
                return picked;
            }
        }
    }

    async fn result(&mut self) -> AttemptResult {
        self.next(|up| if let Up::Result(result) = up { Some(result) } else { None }).await
    }

    async fn lines(&mut self) -> Vec<String> {
        self.next(|up| if let Up::Log(chunk) = up { Some(chunk.lines) } else { None }).await
    }
}

struct Rig {
    config: Config,
    peers: mpsc::UnboundedReceiver<Peer>,
    drain: CancellationToken,
    abort: CancellationToken,
    dir: TempDir,
}

impl Rig {
    async fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, dir) = (listener.local_addr().unwrap().to_string(), tempdir().unwrap());
        let (sender, peers) = mpsc::unbounded_channel();
        let server =
            tonic::transport::Server::builder().add_service(WorkServer::new(Acceptor(sender)));
        tokio::spawn(server.serve_with_incoming(TcpListenerStream::new(listener)));
        let config = Config {
            min_free_disk: 0,
            ..Config::new(vec![address], "token".into(), dir.path().join("data"))
        };
        Self {
            config,
            peers,
            drain: CancellationToken::new(),
            abort: CancellationToken::new(),
            dir,
        }
    }

    fn start(&mut self) -> JoinHandle<Result<(), RunnerError>> {
        (self.drain, self.abort) = Default::default();
        tokio::spawn(crate::run(self.config.clone(), self.drain.clone(), self.abort.clone()))
    }

    async fn welcome(&mut self, lease: Duration) -> (Peer, Hello) {
        let mut peer = self.peers.recv().await.unwrap();
        let hello =
            peer.next(|up| if let Up::Hello(hello) = up { Some(hello) } else { None }).await;
        peer.send(Down::Welcome(Welcome { lease: lease.try_into().ok() }));
        (peer, hello)
    }

    /// A script that prints `up`, and ends after `release`.
    fn held_script(&self) -> String {
        let dir = self.dir.path().display();
        format!("echo up; while [ -d {dir} ] && [ ! -e {dir}/go ]; do sleep 0.02; done")
    }

    fn release(&self) {
        std::fs::write(self.dir.path().join("go"), "").unwrap();
    }
}

#[tokio::test]
async fn a_result_is_repeated_until_it_is_stored_and_its_task_never_is() {
    let mut rig = Rig::new().await;
    rig.start();
    let count = rig.dir.path().join("count");
    let script = format!("echo x >> {}; echo hi", count.display());
    let (mut peer, _) = rig.welcome(LONG_LEASE).await;
    peer.send(Down::Cancel(CancelAttempt { attempt_id: "unknown".into() }));
    peer.assign("a", &script, false);
    let result = peer.result().await;
    drop(peer);

    let (mut peer, hello) = rig.welcome(LONG_LEASE).await;
    assert_eq!(hello.attempts, ["a"]);
    assert_eq!((peer.result().await, peer.lines().await), (result.clone(), vec!["hi".into()]));
    peer.assign("a", &script, false);
    peer.store(&result);
    peer.assign("a", &script, false);
    peer.assign("b", "sleep 0.1", false);
    assert_eq!(peer.result().await.attempt_id, "b");
    drop(peer);
    assert_eq!(rig.welcome(LONG_LEASE).await.1.attempts, ["b"]);
    assert_eq!(std::fs::read_to_string(count).unwrap(), "x\n");
}

#[tokio::test]
async fn when_the_lease_ends_only_repeatable_attempts_stop() {
    let mut rig = Rig::new().await;
    rig.start();
    let (mut silent, _) = rig.welcome(Duration::from_secs(2)).await;
    silent.assign("stays", &rig.held_script(), false);
    silent.assign("moves", &rig.held_script(), true);
    silent.lines().await;

    let (mut peer, _) = rig.welcome(LONG_LEASE).await;
    let moved = peer.result().await;
    assert!(moved.attempt_id == "moves" && matches!(moved.outcome, Some(Outcome::Interrupted(_))));
    rig.release();
    let other = |up| {
        if let Up::Result(result) = up { (result != moved).then_some(result) } else { None }
    };
    assert!(matches!(peer.next(other).await.outcome, Some(Outcome::Done(_))));
}

#[tokio::test]
async fn a_draining_runner_declines_new_work_and_finishes_the_old() {
    let mut rig = Rig::new().await;
    let runner = rig.start();
    let (mut peer, _) = rig.welcome(LONG_LEASE).await;
    peer.assign("old", &rig.held_script(), false);
    peer.lines().await;
    rig.drain.cancel();
    let paused = |up| {
        if let Up::Capacity(capacity) = up { Some(capacity.pause_reason) } else { None }
    };
    assert_eq!(peer.next(paused).await, "draining");
    peer.assign("old", "true", false);
    peer.assign("new", "true", false);
    let declined = peer.result().await;
    assert!(declined.attempt_id == "new" && matches!(declined.outcome, Some(Outcome::Declined(_))));

    rig.release();
    let result = peer.result().await;
    assert!(matches!(result.outcome, Some(Outcome::Done(_))));
    peer.store(&result);
    runner.await.unwrap().unwrap();
}

#[tokio::test]
async fn what_an_abort_could_not_deliver_comes_at_the_next_start() {
    let mut rig = Rig::new().await;
    let runner = rig.start();
    let (mut peer, first) = rig.welcome(LONG_LEASE).await;
    peer.assign("a", &rig.held_script(), false);
    peer.lines().await;
    rig.abort.cancel();
    runner.await.unwrap().unwrap();

    rig.start();
    let (mut peer, second) = rig.welcome(LONG_LEASE).await;
    assert_eq!(first.runner_id, second.runner_id);
    let result = peer.result().await;
    assert!(result.log_lines >= 1 && matches!(result.outcome, Some(Outcome::Interrupted(_))));
    assert_eq!(peer.lines().await, ["up"]);
}

#[tokio::test]
async fn a_result_does_not_wait_for_a_log_that_nobody_acknowledges() {
    let mut rig = Rig::new().await;
    rig.start();
    let (mut peer, _) = rig.welcome(LONG_LEASE).await;
    peer.assign("a", "head -c 8388608 /dev/zero", false);
    let sent = std::cell::Cell::new(0);
    let result = peer.next(|up| match up {
        Up::Log(chunk) => {
            sent.set(sent.get() + chunk.lines.concat().len());
            None
        }
        Up::Result(result) => Some(result),
        _ => None,
    });
    assert_eq!(result.await.log_lines, 512);
    assert!(sent.get() < 2 << 20);
}

#[tokio::test]
async fn a_runner_that_is_short_of_disk_says_so_at_once() {
    let mut rig = Rig::new().await;
    rig.config.min_free_disk = u64::MAX;
    rig.start();
    assert_eq!(rig.welcome(LONG_LEASE).await.1.capacity.unwrap().pause_reason, "short of disk");
}

#[tokio::test]
async fn a_refused_token_ends_the_runner() {
    let mut rig = Rig::new().await;
    let runner = rig.start();
    let peer = rig.peers.recv().await.unwrap();
    peer.down.send(Err(Status::unauthenticated("no such token"))).unwrap();
    assert!(matches!(runner.await.unwrap(), Err(RunnerError::Refused { .. })));
}
