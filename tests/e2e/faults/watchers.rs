//! Readers that stop reading.

use serde_json::json;
use tonic::{Code, Status, Streaming};
use windlass_proto::v1::{ApplyRequest, WatchResourcesRequest, WatchResourcesResponse};
use windlass_tests::{PATIENCE, Signal, block_on, resource};

use super::{READY, exec, numbered::Account, one_runner, serial};

/// Reads until the resource has `generation`, and returns how many states that took.
fn read_up_to(
    watch: &mut Streaming<WatchResourcesResponse>,
    generation: u32,
) -> Result<u32, Status> {
    let reading = async {
        let mut states = 0;
        loop {
            for resource in watch.message().await?.unwrap().resources {
                states += 1;
                if resource.metadata.unwrap().generation == generation {
                    return Ok(states);
                }
            }
        }
    };
    block_on(async { tokio::time::timeout(PATIENCE, reading).await }).unwrap()
}

#[test]
fn a_watcher_that_reads_nothing_holds_nobody_up_and_is_owed_no_backlog() {
    const CHANGES: u32 = 40;
    let cluster = one_runner(&[]);
    let watch = || {
        let mut client = cluster.scheduler.api().resources();
        let watch = block_on(client.watch(WatchResourcesRequest::default()));
        watch.unwrap().into_inner()
    };
    let (mut stalled, mut eager) = (watch(), watch());
    let mut client = cluster.scheduler.api().resources();
    // Together far more than the connection's buffers hold.
    let ballast = "x".repeat(256 << 10);
    for version in 1..=CHANGES {
        let spec = json!({
            "suspend": true,
            "params": {"version": version, "ballast": ballast},
            "tasks": [exec("work", "true")],
        });
        let request = ApplyRequest {
            manifest: resource("app", &spec.to_string()),
            ..ApplyRequest::default()
        };
        block_on(client.apply(request)).unwrap();
        read_up_to(&mut eager, version).unwrap();
    }

    match read_up_to(&mut stalled, CHANGES) {
        Ok(states) => assert!(states < CHANGES, "all {states} states were queued"),
        // This took so long that it was cut off.
        Err(status) => assert_eq!(status.code(), Code::ResourceExhausted),
    }
}

#[test]
fn a_frozen_log_reader_does_not_hold_up_the_task_and_misses_nothing() {
    const LINES: u64 = 20_000;
    let cluster = one_runner(&[]);
    let script = format!("echo 1 ready; pass-gate go; seq -f '%g {}' 2 {LINES}", "x".repeat(1000));
    cluster.apply(&serial("app", &[exec("work", &script)]));
    let mut frozen = cluster.spawn("logs app work -f");
    frozen.wait_for("ready");
    frozen.signal(Signal::SIGSTOP);
    cluster.sandbox.open("go");

    assert_eq!(cluster.settled("app").ready(), READY);
    let other = cluster.run("logs app work -f");
    frozen.signal(Signal::SIGCONT);
    for log in [other, frozen.finish()] {
        assert_eq!(Account::of(log.lines(), Some(LINES)), Account::whole(LINES));
    }
}
