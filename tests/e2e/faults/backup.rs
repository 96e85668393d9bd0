//! `backup`, `restore` and `resume --all`.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use serde_json::json;
use windlass_tests::{Cluster, Output, resource};

use super::{READY, exec, one_runner, serial};

fn restore(cluster: &Cluster, file: &str) -> Output {
    cluster.run(&format!("restore {file} --data-dir scheduler"))
}

fn go_back_to(cluster: &mut Cluster, file: &str) {
    cluster.scheduler.lose_the_database();
    restore(cluster, file).succeeds().says("resume --all");
    cluster.scheduler.restart();
    cluster.wait_for_runner("a");
}

#[test]
fn a_restore_brings_everything_back_and_dispatches_nothing_until_resumed() {
    let mut cluster = one_runner(&[]);
    cluster
        .apply("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {key: hunter22}}");
    cluster.sandbox.write("site/page", "hello");
    let mut task = exec("work", r#"echo logged; record "$(cat page)" "$KEY""#);
    task["spec"]["env"] = json!({"KEY": "{{ secrets.db.key }}"});
    let spec = json!({"source": {"path": "site"}, "tasks": [task]});
    cluster.apply_and_wait(&resource("app", &spec.to_string())).succeeds();
    cluster.run("logs app work -f").says("logged");
    cluster.run("backup saved").succeeds();
    cluster.apply_and_wait(&serial("later", &[exec("work", "true")])).succeeds();
    go_back_to(&mut cluster, "saved");

    assert_eq!(cluster.items("get").len(), 1);
    assert_eq!(cluster.describe("app").ready(), READY);
    cluster.run("logs app work").says("logged");
    cluster.run("retry app --from work").succeeds();
    // The hold outlasts a restart too.
    cluster.scheduler.restart();
    cluster.wait_for_runner("a");
    cluster.run("describe app").says("Next:\n    windlass resume --all");
    assert_eq!(cluster.trace.take(), ["hello hunter22"]);

    cluster.run("resume --all").succeeds();
    assert_eq!(cluster.settled("app").ready(), READY);
    assert_eq!(cluster.trace.lines(), ["hello hunter22"]);
}

#[test]
fn a_task_that_was_running_at_the_backup_is_lost_and_not_repeated() {
    let mut cluster = one_runner(&[]);
    cluster.apply(&serial("db", &[exec("migrate", "record start; pass-gate go")]));
    cluster.trace.wait_for("start");
    cluster.run("backup saved").succeeds();
    cluster.sandbox.open("go");
    cluster.settled("db");
    // A drain waits for the acknowledgement, after which the runner forgets the attempt.
    cluster.runner("a").terminate().succeeds();
    cluster.runner("a").restart();
    go_back_to(&mut cluster, "saved");
    cluster.run("resume --all").succeeds();

    cluster.until_task("db", "migrate", "Lost");
    cluster.apply_and_wait(&serial("other", &[exec("work", "true")])).succeeds();
    assert_eq!(cluster.trace.lines(), ["start"]);
}

#[test]
fn a_backup_made_during_applies_is_of_one_moment() {
    let mut cluster = one_runner(&[]);
    let apply = |version: u32| {
        let spec =
            json!({"params": {"version": version}, "tasks": [{"name": "work", "kind": "Dummy"}]});
        let document = |index| resource(&format!("r{index}"), &spec.to_string());
        cluster.apply(&(0..20).map(document).collect::<String>());
    };
    apply(1);
    let saved = AtomicBool::new(false);
    let backup = thread::scope(|scope| {
        scope.spawn(|| {
            for version in (2..1000).take_while(|_| !saved.load(Ordering::Relaxed)) {
                apply(version);
            }
        });
        cluster.until("r0", |it| it["metadata"]["generation"].as_u64() > Some(2));
        let backup = cluster.run("backup saved");
        saved.store(true, Ordering::Relaxed);
        backup
    });
    backup.succeeds();
    go_back_to(&mut cluster, "saved");

    let resources = cluster.items("get");
    let version = |it: &serde_json::Value| it["spec"]["params"]["version"].as_u64().unwrap();
    let versions: Vec<_> = resources.iter().map(version).collect();
    assert!(versions[0] > 2);
    assert_eq!(versions, [versions[0]; 20]);
    cluster.run("resume --all").succeeds();
    for index in 0..20 {
        assert_eq!(cluster.settled(&format!("r{index}")).ready(), READY);
    }
}

#[test]
fn a_restore_refuses_a_live_directory_a_cut_file_and_a_missing_key() {
    let mut cluster = one_runner(&[]);
    cluster.apply_and_wait(&serial("app", &[exec("work", "true")])).succeeds();
    cluster.run("backup saved").succeeds();
    let bytes = fs::read(cluster.sandbox.path("saved")).unwrap();
    cluster.sandbox.write("half", &bytes[..bytes.len() / 2]);

    restore(&cluster, "saved").is_refused().says("in use");
    cluster.scheduler.kill();
    restore(&cluster, "saved").is_refused().says("already holds a database");
    cluster.run("restore saved --data-dir bare").is_refused().says("secrets.key");
    cluster.scheduler.lose_the_database();
    restore(&cluster, "half").is_refused().says("damaged");

    restore(&cluster, "saved").succeeds();
    cluster.scheduler.restart();
    assert_eq!(cluster.describe("app").ready(), READY);
}
