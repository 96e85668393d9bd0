//! What a runner's token lets it claim and reach.

use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Streaming};
use windlass_proto::v1::{
    Assignment, AttemptResult, BlobChunk, Capacity, DownloadRequest, Hello, LogChunk,
    OpenStateRequest, RunnerMessage, SchedulerMessage, StateFile, StateKey, WriteStateRequest,
    attempt_result, blobs_client::BlobsClient, runner_message::Body, scheduler_message,
    work_client::WorkClient, work_states_client::WorkStatesClient,
};
use windlass_tests::{Api, Cluster, block_on};

use super::{code, create, resource_in, start_runner, with_token};

const SPEC: &str = "{tasks: [{name: t, kind: Exec, spec: {script: record $RUNNER}}]}";

#[test]
fn a_runner_gets_only_its_tokens_namespaces_and_labels_and_ends_with_it() {
    let cluster = Cluster::with(&[], []);
    let limits = "eu --role runner -n a --label zone=eu --label host=*";
    let token = create(&cluster, limits);
    start_runner(&cluster, "eu", &token, &["--label", "zone=us"]).finish().fails().says("zone=us");

    let mut runner = start_runner(&cluster, "eu", &token, &["--label", "zone=eu,host=one"]);
    cluster.apply(&resource_in("b", "app", SPEC));
    cluster.apply_and_wait(&resource_in("a", "app", SPEC)).succeeds();
    assert_eq!(cluster.trace.lines(), ["eu"]);
    cluster.run("describe app -n b").succeeds().says("no runner");
    assert!(with_token(&cluster, "b --role viewer -n b").items("runners").is_empty());
    assert_eq!(cluster.items("runners")[0]["tokenName"], "eu");

    // What it holds when its token is revoked is delivered under the renewed one.
    let gated = "{tasks: [{name: t, kind: Exec, spec: {script: 'record began; pass-gate end'}}]}";
    cluster.apply(&resource_in("a", "gated", gated));
    cluster.until("gated -n a", |_| cluster.trace.lines().len() == 2);
    cluster.run("token revoke eu").succeeds();
    cluster.until("gated -n a", |_| cluster.items("runners")[0]["connected"] == false);
    cluster.sandbox.open("end");
    runner.finish().fails().says("revoked");
    let _renewed = start_runner(&cluster, "eu", &create(&cluster, limits), &[]);
    cluster.run("wait gated -n a").succeeds();
    assert_eq!(cluster.trace.lines(), ["eu", "began"]);
}

/// A runner's stream, spoken by hand.
struct Stream {
    api: Api,
    outbox: mpsc::UnboundedSender<RunnerMessage>,
    inbound: Streaming<SchedulerMessage>,
}

impl Stream {
    /// Every one claims the same identity.
    fn attach(cluster: &Cluster, token: &str) -> Self {
        let api = Api::new(&cluster.scheduler.url(), &create(cluster, token));
        let (outbox, messages) = mpsc::unbounded_channel();
        let mut client = WorkClient::new(api.channel());
        let inbound = block_on(client.attach(UnboundedReceiverStream::new(messages))).unwrap();
        let mut stream = Self { api, outbox, inbound: inbound.into_inner() };
        let welcome = stream.ask(Body::Hello(Hello {
            runner_id: "same".into(),
            kinds: vec!["Exec".into()],
            capacity: Some(Capacity { slots: 1, pause_reason: String::new() }),
            ..Default::default()
        }));
        assert!(matches!(welcome, scheduler_message::Body::Welcome(_)));
        stream
    }

    fn next(&mut self) -> scheduler_message::Body {
        block_on(self.inbound.message()).unwrap().unwrap().body.unwrap()
    }

    fn ask(&mut self, body: Body) -> scheduler_message::Body {
        self.outbox.send(RunnerMessage { body: Some(body) }).unwrap();
        self.next()
    }

    fn assignment(&mut self) -> Assignment {
        match self.next() {
            scheduler_message::Body::Assignment(assignment) => *assignment,
            other => panic!("not an assignment: {other:?}"),
        }
    }

    fn log(&mut self, attempt: &str, first_line: u64, line: &str) {
        let (attempt_id, lines) = (attempt.into(), vec![line.into()]);
        self.ask(Body::Log(LogChunk { attempt_id, first_line, lines, ..Default::default() }));
    }

    fn finish(&mut self, attempt: &str, log_lines: u64, artifacts: &str) {
        let done = attempt_result::Done { artifacts: artifacts.into(), ..Default::default() };
        let (attempt_id, outcome) = (attempt.into(), Some(attempt_result::Outcome::Done(done)));
        self.ask(Body::Result(AttemptResult { attempt_id, outcome, log_lines }));
    }

    /// Writes to the namespace `a`.
    fn write_state(&self, attempt: &str, name: &str, task: &str) -> Code {
        let chunks = tokio_stream::once(BlobChunk { data: attempt.to_owned().into() });
        let blob = block_on(BlobsClient::new(self.api.channel()).upload(chunks)).unwrap();
        code(WorkStatesClient::new(self.api.channel()).write(WriteStateRequest {
            attempt_id: attempt.into(),
            key: Some(StateKey { namespace: "a".into(), name: name.into(), task: task.into() }),
            file: Some(StateFile { digest: blob.into_inner().digest, ..Default::default() }),
            rescued: false,
        }))
    }

    /// What comes of reading an archive, and of opening an attempt's state.
    fn reaches(&self, archive: &str, attempt: &str) -> [Code; 2] {
        let download = DownloadRequest { digest: archive.into() };
        let open = OpenStateRequest { attempt_id: attempt.into() };
        [
            code(BlobsClient::new(self.api.channel()).download(download)),
            code(WorkStatesClient::new(self.api.channel()).open(open)),
        ]
    }
}

#[test]
fn a_runner_reaches_nothing_of_another_tokens_attempt_even_under_its_identity() {
    let cluster = Cluster::with(&[], []);
    let mut owner = Stream::attach(&cluster, "owner --role runner -n a");
    cluster.sandbox.write("source/file", "private");
    let spec = "{source: {path: source}, tasks: [{name: t, kind: Exec, spec: {command: x}}]}";
    cluster.apply(&resource_in("a", "app", spec));
    let given = owner.assignment();
    let (attempt, archive) = (&given.attempt_id, &given.workspace.as_ref().unwrap().archives[0]);

    let mut neighbour = Stream::attach(&cluster, "neighbour --role runner -n a");
    let mut stranger = Stream::attach(&cluster, "stranger --role runner -n b");
    assert_eq!(owner.reaches(archive, attempt), [Code::Ok; 2]);
    assert_eq!(owner.write_state(attempt, "app", "t"), Code::Ok);
    assert_eq!(owner.write_state(attempt, "another", "t"), Code::PermissionDenied);
    assert_eq!(owner.write_state(attempt, "app", "another"), Code::PermissionDenied);
    for other in [&mut neighbour, &mut stranger] {
        assert_eq!(other.reaches(archive, attempt), [Code::PermissionDenied; 2]);
        assert_eq!(other.write_state(attempt, "app", "t"), Code::PermissionDenied);
        other.log(attempt, 0, "forged");
        other.finish(attempt, 1, "");
    }
    assert_eq!(cluster.describe("app -n a").state_of("t"), "Running");
    owner.log(attempt, 0, "genuine");
    owner.finish(attempt, 2, "");
    assert_eq!(owner.reaches(archive, attempt)[0], Code::PermissionDenied);

    // Lines and states may come after the end, but from nobody else.
    let unknown = "999-1-0-1";
    for other in [&mut neighbour, &mut stranger] {
        other.log(attempt, 1, "forged");
        for attempt in [attempt, unknown] {
            assert_eq!(other.write_state(attempt, "app", "t"), Code::PermissionDenied);
        }
    }
    owner.log(attempt, 1, "belated");
    cluster.run("logs app -n a").succeeds().says("genuine").says("belated").never_says("forged");
    assert_eq!(owner.write_state(attempt, "app", "t"), Code::Ok);

    cluster.apply(&resource_in("b", "app", SPEC));
    let own = stranger.assignment();
    stranger.finish(&own.attempt_id, 0, archive);
    cluster.run("wait app -n b").fails().says("had not uploaded");

    // Its state outlasts the resource, and so does the right to add to it.
    cluster.run("delete app -n a --orphan --yes --wait").succeeds();
    assert_eq!(neighbour.write_state(attempt, "app", "t"), Code::PermissionDenied);
    assert_eq!(owner.write_state(unknown, "app", "another"), Code::PermissionDenied);
    assert_eq!(owner.write_state(unknown, "app", "t"), Code::Ok);
    cluster.run("state list app -n a").succeeds().says("Side");

    for (token, code) in [
        ("zoned --role runner --label zone=eu", Code::PermissionDenied),
        ("free --role runner --label *=*", Code::Ok),
    ] {
        assert_eq!(Stream::attach(&cluster, token).write_state(unknown, "lost", "t"), code);
    }
}

#[test]
fn after_a_restore_a_state_that_the_backup_lacks_is_taken_until_work_resumes() {
    let mut cluster = Cluster::with(&[], []);
    cluster.run("backup saved").succeeds();
    cluster.scheduler.lose_the_database();
    cluster.run("restore saved --data-dir scheduler").succeeds();
    cluster.scheduler.restart();

    let runner = Stream::attach(&cluster, "team --role runner -n a");
    assert_eq!(runner.write_state("1-1-0-1", "app", "t"), Code::Ok);
    cluster.run("resume --all").succeeds();
    assert_eq!(runner.write_state("1-1-0-2", "app", "t"), Code::PermissionDenied);
}
