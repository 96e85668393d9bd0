use tonic::{Code, Streaming};
use windlass_proto::v1::{
    self,
    attempt_result::{Failed, Outcome, Yielded},
};

use super::rig::{Rig, Runner, done, soon};

/// A rig whose runner has been given task `a` of resource `x`.
async fn started() -> (Rig, Runner, String) {
    let rig = Rig::start().await;
    let mut runner = rig.attach().await;
    rig.apply("x").await.unwrap();
    let attempt = runner.assigned().await;
    (rig, runner, attempt)
}

fn of(task: &str, follow: bool) -> v1::LogsRequest {
    v1::LogsRequest { name: "x".into(), task: task.into(), follow, ..Default::default() }
}

async fn open(rig: &Rig, request: v1::LogsRequest) -> Streaming<v1::LogsResponse> {
    rig.runs().logs(request).await.unwrap().into_inner()
}

async fn rest(mut stream: Streaming<v1::LogsResponse>) -> Vec<String> {
    let mut lines = Vec::new();
    while let Some(response) = soon(stream.message()).await.unwrap() {
        lines.extend(response.lines);
    }
    lines
}

async fn read(rig: &Rig, request: v1::LogsRequest) -> Vec<String> {
    rest(open(rig, request).await).await
}

#[tokio::test]
async fn a_follower_gets_the_lines_that_arrive_after_the_result() {
    let (rig, mut runner, attempt) = started().await;
    let mut follower = open(&rig, of("a", true)).await;
    runner.log(&attempt, 0, &["one"]).await;
    assert_eq!(soon(follower.message()).await.unwrap().unwrap().lines, ["one"]);
    runner.end(&attempt, 3, done()).await;
    runner.log(&attempt, 0, &["one", "two", "three"]).await;
    assert_eq!(rest(follower).await, ["two", "three"]);
}

#[tokio::test]
async fn each_gap_and_a_missing_end_reads_as_one_line() {
    let (rig, mut runner, attempt) = started().await;
    runner.log(&attempt, 1, &["one"]).await;
    runner.log(&attempt, 122, &["two"]).await;
    runner.end(&attempt, 125, done()).await;
    drop(runner);
    let expected = [
        "[windlass: 1 line cut]",
        "one",
        "[windlass: 120 lines cut]",
        "two",
        "[windlass: 2 lines cut]",
    ];
    assert_eq!(read(&rig, of("a", false)).await, expected);
}

#[tokio::test]
async fn short_of_disk_lines_are_dropped_and_results_are_not() {
    let (rig, mut runner, attempt) = started().await;
    runner.log(&attempt, 0, &["before"]).await;
    rig.disk.lock().unwrap().full = true;
    runner.log(&attempt, 1, &["lost"]).await;
    runner.log(&attempt, 2, &["lost too"]).await;
    runner.end(&attempt, 4, done()).await;
    rig.disk.lock().unwrap().full = false;
    runner.log(&attempt, 3, &["after"]).await;
    assert_eq!(read(&rig, of("a", true)).await, ["before", "[windlass: 2 lines cut]", "after"]);
}

#[tokio::test]
async fn tail_and_first_line_choose_where_to_start() {
    let (rig, mut runner, attempt) = started().await;
    runner.log(&attempt, 0, &["0", "1", "2", "3"]).await;
    assert_eq!(read(&rig, v1::LogsRequest { tail: 1, ..of("", false) }).await, ["3"]);
    assert_eq!(read(&rig, v1::LogsRequest { first_line: 2, ..of("a", false) }).await, ["2", "3"]);
    for request in [of("c", false), v1::LogsRequest { attempt: 2, ..of("a", false) }] {
        assert_eq!(rig.runs().logs(request).await.unwrap_err().code(), Code::NotFound);
    }
}

#[tokio::test]
async fn following_a_run_goes_through_its_attempts_and_tasks() {
    let (rig, mut runner, first) = started().await;
    let follower = open(&rig, of("", true)).await;
    runner.log(&first, 0, &["a1"]).await;
    runner.end(&first, 1, Outcome::Yielded(Yielded::default())).await;
    for line in ["a2", "b1"] {
        let attempt = runner.assigned().await;
        runner.log(&attempt, 0, &[line]).await;
        runner.end(&attempt, 1, done()).await;
    }
    assert_eq!(rest(follower).await, ["a1", "a2", "b1"]);
    assert_eq!(read(&rig, v1::LogsRequest { attempt: 1, ..of("a", false) }).await, ["a1"]);
}

#[tokio::test]
async fn a_kept_result_has_the_log_of_the_run_that_made_it() {
    let (rig, mut runner, a) = started().await;
    runner.log(&a, 0, &["kept"]).await;
    runner.end(&a, 1, done()).await;
    let b = runner.assigned().await;
    runner.end(&b, 0, Outcome::Failed(Failed { fatal: true, ..Default::default() })).await;
    let retry = v1::RetryRequest { name: "x".into(), ..Default::default() };
    assert_eq!(rig.runs().retry(retry).await.unwrap().into_inner().run, 2);

    let response = soon(open(&rig, of("a", true)).await.message()).await.unwrap().unwrap();
    assert_eq!((response.run, response.lines), (1, vec!["kept".to_owned()]));
}
