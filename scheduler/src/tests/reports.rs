use windlass_proto::v1::{
    self,
    attempt_result::{Outcome, Proposed},
    runner_message::Body as Up,
    scheduler_message::Body as Down,
};
use windlass_spec::limits::CHECKPOINT_BYTES;

use super::rig::{Rig, done};

async fn failure(rig: &Rig, name: &str) -> String {
    let run = rig.runs().get(v1::GetRunRequest { name: name.into(), ..Default::default() }).await;
    run.unwrap().into_inner().failure.unwrap().message
}

#[tokio::test]
async fn a_message_that_names_nothing_is_acknowledged_and_dropped() {
    let rig = Rig::start().await;
    let mut runner = rig.attach().await;
    let id = || "nonsense".to_owned();
    runner.say(Up::Hello(Default::default()));
    runner.say(Up::Check(v1::CheckReport { check_id: id(), ..Default::default() }));
    runner.say(Up::Source(v1::SourceReport { resolution_id: id(), ..Default::default() }));
    runner.say(Up::Progress(v1::Progress { attempt_id: id(), ..Default::default() }));
    runner.say(Up::Checkpoint(v1::Checkpoint { attempt_id: id(), ..Default::default() }));
    assert_eq!(runner.next().await.unwrap(), Down::Cancel(v1::CancelAttempt { attempt_id: id() }));
    runner.log(&id(), 0, &["a line"]).await;
    runner.end(&id(), 0, done()).await;

    rig.apply("x").await.unwrap();
    let attempt = runner.assigned().await;
    runner.log(&attempt, 1 << 63, &["out of range"]).await;
    runner.end(&attempt, u64::MAX, done()).await;
}

#[tokio::test]
async fn a_result_that_cannot_be_taken_fails_its_attempt_only() {
    let rig = Rig::start().await;
    let mut runner = rig.attach().await;
    let bad_plan = Outcome::Proposed(Proposed { plan: "none".into(), ..Default::default() });
    for (name, outcome, cause) in [("x", None, "its outcome"), ("y", Some(bad_plan), "digest")] {
        rig.apply(name).await.unwrap();
        let attempt_id = runner.assigned().await;
        runner.say(Up::Result(v1::AttemptResult { attempt_id, log_lines: 0, outcome }));
        assert!(matches!(runner.next().await.unwrap(), Down::ResultStored(_)));
        assert!(failure(&rig, name).await.contains(cause));
    }
}

#[tokio::test]
async fn a_checkpoint_over_the_limit_stops_its_attempt_and_fails_it_even_if_it_succeeded() {
    let rig = Rig::start().await;
    let mut runner = rig.attach().await;
    rig.apply("x").await.unwrap();
    let attempt = runner.assigned().await;
    let checkpoint = |sequence, bytes| {
        let (attempt_id, data) = (attempt.clone(), vec![0; bytes].into());
        Up::Checkpoint(v1::Checkpoint { attempt_id, sequence, data, ..Default::default() })
    };
    runner.say(checkpoint(1, 2 << 20));
    assert!(matches!(runner.next().await.unwrap(), Down::CheckpointStored(_)));
    runner.say(checkpoint(2, CHECKPOINT_BYTES + 1));
    assert!(matches!(runner.next().await.unwrap(), Down::Cancel(_)));
    runner.end(&attempt, 0, done()).await;
    assert!(failure(&rig, "x").await.contains("32 MiB"));
}
