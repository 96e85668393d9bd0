use tonic::Code;
use windlass_proto::v1::{
    self, apply_result::Action, runner_message::Body as Up, scheduler_message::Body as Down,
};

use super::rig::{Fault, Rig, soon};
use crate::engine::Health;

#[tokio::test]
async fn a_failed_commit_sends_no_effect_and_ends_every_stream() {
    let rig = Rig::start().await;
    let mut runner = rig.attach().await;
    let watch = rig.resources().watch(v1::WatchResourcesRequest::default()).await;
    let mut watch = watch.unwrap().into_inner();
    soon(watch.message()).await.unwrap();

    rig.disk.lock().unwrap().fault = Some(Fault::Unwritten);
    let refused = rig.apply("x").await.unwrap_err();
    let ended = [runner.next().await.unwrap_err(), soon(watch.message()).await.unwrap_err()];
    for status in ended.into_iter().chain([refused]) {
        assert_eq!(status.code(), Code::Unavailable);
        assert!(status.message().contains("the disk hiccuped"), "{status}");
    }

    rig.serving().await;
    let listed = rig.resources().list(v1::ListResourcesRequest::default()).await;
    assert_eq!(listed.unwrap().into_inner().resources, []);
}

#[tokio::test]
async fn a_commit_that_succeeded_but_reported_an_error_takes_effect_once() {
    let rig = Rig::start().await;
    let _before = rig.attach().await;
    rig.disk.lock().unwrap().fault = Some(Fault::WrittenAnyway);
    assert_eq!(rig.apply("x").await.unwrap_err().code(), Code::Unavailable);

    rig.serving().await;
    assert_eq!(rig.apply("x").await.unwrap().action(), Action::Created);
    let attempt = rig.attach().await.assigned().await;
    let run = rig.runs().get(v1::GetRunRequest { name: "x".into(), ..Default::default() }).await;
    let run = run.unwrap().into_inner();
    let attempts: Vec<_> = run.tasks[0].attempts.iter().map(|it| &it.id).collect();
    assert_eq!((run.number, attempts), (1, vec![&attempt]));
}

#[tokio::test]
async fn a_scheduler_that_lost_the_lead_renews_no_lease_and_stands_by() {
    let rig = Rig::start().await;
    let mut runner = rig.attach().await;
    rig.disk.lock().unwrap().deposed = true;
    // The stream may have ended already.
    runner.try_to_say(Up::Heartbeat(v1::Heartbeat { sequence: 1 }));
    assert_eq!(runner.next().await.unwrap_err().code(), Code::Unavailable);
    soon(rig.engine.health().wait_for(|it| matches!(it, Health::Standby))).await.unwrap();
    let refused = rig.apply("x").await.unwrap_err();
    assert!(refused.code() == Code::Unavailable && refused.message().contains("standby"));

    rig.disk.lock().unwrap().deposed = false;
    rig.serving().await;
    assert_eq!(rig.apply("x").await.unwrap().action(), Action::Created);
}

#[tokio::test]
async fn a_panic_of_the_engine_is_made_known() {
    let rig = Rig::start().await;
    rig.disk.lock().unwrap().fault = Some(Fault::Panic);
    assert_eq!(rig.apply("x").await.unwrap_err().code(), Code::Unavailable);
    let mut health = rig.engine.health();
    soon(health.wait_for(|it| matches!(it, Health::Panicked))).await.unwrap();
}

#[tokio::test]
async fn a_newer_stream_ends_the_older_one_and_outlives_it() {
    let rig = Rig::start().await;
    let mut older = rig.attach().await;
    let mut newer = rig.attach().await;
    assert_eq!(older.next().await.unwrap_err().code(), Code::Aborted);
    drop(older);

    let heartbeat = v1::Heartbeat { sequence: 7 };
    newer.say(Up::Heartbeat(heartbeat));
    assert_eq!(newer.next().await.unwrap(), Down::Heartbeat(heartbeat));
    rig.apply("x").await.unwrap();
    assert!(matches!(newer.next().await.unwrap(), Down::Assignment(_)));
}

#[tokio::test]
async fn copies_of_a_runner_are_refused_while_it_answers_and_one_takes_over_when_it_does_not() {
    let rig = Rig::start().await;
    let mut first = rig.attach().await;
    let mut copy = rig.dial(2).await;
    assert!(matches!(first.next().await.unwrap(), Down::Ping(_)));
    first.say(Up::Heartbeat(v1::Heartbeat { sequence: 1 }));
    assert_eq!(copy.next().await.unwrap_err().code(), Code::AlreadyExists);
    assert!(matches!(first.next().await.unwrap(), Down::Heartbeat(_)));

    let mut copies = Vec::new();
    for instance in [2, 3] {
        copies.push(rig.dial(instance).await);
        assert!(matches!(first.next().await.unwrap(), Down::Ping(_)));
    }
    assert!(matches!(copies[0].next().await.unwrap(), Down::Welcome(_)));
    assert_eq!(copies[1].next().await.unwrap_err().code(), Code::AlreadyExists);
    assert_eq!(first.next().await.unwrap_err().code(), Code::Aborted);
}

#[tokio::test]
async fn after_a_reload_the_instance_that_has_work_keeps_the_identity_though_it_dials_last() {
    let rig = Rig::start().await;
    let mut first = rig.attach().await;
    rig.apply("x").await.unwrap();
    let attempt = first.assigned().await;
    rig.disk.lock().unwrap().fault = Some(Fault::Unwritten);
    rig.apply("y").await.unwrap_err();
    rig.serving().await;

    let mut copy = rig.dial(2).await;
    let mut first = rig.attach().await;
    assert_eq!(first.assigned().await, attempt);
    first.say(Up::Heartbeat(v1::Heartbeat { sequence: 1 }));
    // Had the copy's hello been the slower one, it would need the answer to a ping.
    let answer_pings = async {
        loop {
            if let Down::Ping(_) = first.next().await.unwrap() {
                first.say(Up::Heartbeat(v1::Heartbeat { sequence: 2 }));
            }
        }
    };
    tokio::select! {
        refused = copy.next() => assert_eq!(refused.unwrap_err().code(), Code::AlreadyExists),
        () = answer_pings => {}
    }
}
