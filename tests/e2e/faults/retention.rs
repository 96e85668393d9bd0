//! What is dropped to keep the store from growing for ever.

use windlass_proto::v1::TriggerRequest;
use windlass_tests::block_on;

use super::{READY, exec, numbered::Account, one_runner, serial};

#[test]
fn a_resource_keeps_its_last_fifty_runs_and_the_one_that_applied_its_spec() {
    let mut cluster = one_runner(&[]);
    let manifest = serial("app", &[exec("work", "echo run $WINDLASS_RUN")]);
    cluster.apply_and_wait(&manifest).succeeds();
    let mut runs = cluster.scheduler.api().runs();
    for _ in 2..=60 {
        let request = TriggerRequest {
            name: "app".into(),
            plan: "deploy".into(),
            ..TriggerRequest::default()
        };
        block_on(runs.trigger(request)).unwrap();
    }
    cluster.until("app", |it| it.is_settled() && it.run()["number"] == 60);
    cluster.scheduler.restart();

    let runs = cluster.runs("app");
    let kept: Vec<_> = runs.iter().filter_map(|it| it["number"].as_u64()).collect();
    assert_eq!(kept, [1].into_iter().chain(11..=60).collect::<Vec<_>>());
    assert_eq!(cluster.run("logs app work --run 11").lines(), ["run 11"]);
    cluster.run("logs app work --run 10").is_refused();
    assert_eq!(cluster.describe("app").ready(), READY);
}

#[test]
fn over_the_log_budget_the_oldest_lines_go_and_are_marked() {
    const LINES: u64 = 3000;
    let cluster = one_runner(&["--log-budget", "4MiB"]);
    let names = ["oldest", "middle", "newest"];
    let script = format!("seq -f '%g {}' 1 {LINES}", "x".repeat(1000));
    for name in names {
        cluster.apply(&serial(name, &[exec("work", &script)]));
        cluster.run(&format!("logs {name} work -f")).succeeds();
    }

    let logs = names.map(|name| cluster.run(&format!("logs {name} work")));
    assert!(logs.iter().map(|it| it.stdout.len()).sum::<usize>() <= 4 << 20);
    let [oldest, middle, newest] = logs.map(|it| Account::of(it.lines(), Some(LINES)));
    assert_eq!((oldest.marked, oldest.unmarked()), (LINES, 0));
    assert!(middle.marked > 0 && middle.unmarked() == 0, "{middle:?}");
    assert_eq!(newest, Account::whole(LINES));
}
