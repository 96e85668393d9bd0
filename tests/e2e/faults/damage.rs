//! Data directories that are shared or damaged: a clear error or a recovery, never an empty start.

use std::{fs, path::Path};

use windlass_tests::{Cluster, Output, Process, binary};

use super::{READY, exec, one_runner, serial};

/// What is done to a file's bytes; `None` removes it.
type Harm = fn(Vec<u8>) -> Option<Vec<u8>>;

/// Harms a file, starts a service, and puts the file back. The service must fail, and leave the
/// file as it found it.
fn start_with(path: &Path, harm: Harm, start: impl Fn() -> Output) -> Output {
    let sound = fs::read(path).unwrap();
    let harmed = harm(sound.clone());
    match &harmed {
        Some(bytes) => fs::write(path, bytes).unwrap(),
        None => fs::remove_file(path).unwrap(),
    }
    let output = start().fails();
    assert!(fs::read(path).ok() == harmed, "it was changed by\n{output}");
    fs::write(path, sound).unwrap();
    output
}

fn start_scheduler(cluster: &Cluster) -> Output {
    Process::spawn(&cluster.sandbox, &mut cluster.scheduler.command()).finish()
}

fn start_runner(cluster: &Cluster) -> Output {
    Process::spawn(&cluster.sandbox, &mut cluster.runners[0].command()).finish()
}

fn with_one_resource() -> Cluster {
    let cluster = one_runner(&[]);
    let manifest = serial("app", &[exec("work", "record work")]);
    cluster.apply_and_wait(&manifest).succeeds();
    cluster
}

/// Two tasks were running when runner `a` was killed.
fn with_a_crashed_runner() -> Cluster {
    let mut cluster = one_runner(&[]);
    for name in ["one", "two"] {
        let script = "record $WINDLASS_RESOURCE; pass-gate never";
        cluster.apply(&serial(name, &[exec("work", script)]));
        cluster.trace.wait_for(name);
    }
    cluster.runner("a").kill();
    cluster
}

fn assert_both_are_lost_and_not_repeated(cluster: &mut Cluster) {
    cluster.runner("a").restart();
    cluster.until_task("one", "work", "Lost");
    cluster.until_task("two", "work", "Lost");
    assert_eq!(cluster.trace.lines(), ["one", "two"]);
}

#[test]
fn a_second_service_on_a_data_directory_is_refused_and_harms_nothing() {
    let cluster = with_one_resource();
    let mut second = cluster.sandbox.command(binary("windlass-scheduler"));
    second.arg("--data-dir").arg(cluster.scheduler.data_dir());
    second.args(["--listen", "127.0.0.1:0"]);
    let refused = Process::spawn(&cluster.sandbox, &mut second).finish();
    refused.fails().says("in use by another scheduler");
    start_runner(&cluster).fails().says("another runner");

    cluster.run("retry app --from work --wait").succeeds();
    assert_eq!(cluster.trace.lines(), ["work", "work"]);
}

#[test]
fn a_damaged_database_is_refused_and_left_as_it_is() {
    let mut cluster = with_one_resource();
    cluster.scheduler.terminate().succeeds();
    let cases: [(&str, Harm, &str); 8] = [
        ("windlass.db", |_| None, "missing"),
        ("windlass.db", |_| Some(Vec::new()), "damaged"),
        ("windlass.db", |it| Some(it[..it.len() / 2].into()), "damaged"),
        ("windlass.db", |it| Some(vec![b'x'; it.len()]), "damaged"),
        ("windlass.db", |it| Some(zero_after_the_first_page(it)), "damaged"),
        ("windlass.db", |it| Some(alter(it, b"record work")), "damaged"),
        ("secrets.key", |_| None, "secrets.key"),
        ("secrets.key", |_| Some(b"wrong".into()), "secrets.key"),
    ];
    for (file, harm, cause) in cases {
        let path = cluster.scheduler.data_dir().join(file);
        start_with(&path, harm, || start_scheduler(&cluster)).says(cause);
    }

    cluster.scheduler.restart();
    assert_eq!(cluster.describe("app").ready(), READY);
}

fn zero_after_the_first_page(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes[4096..].fill(0);
    bytes
}

/// Flips one bit wherever `text` is, which leaves the file's structure sound.
fn alter(mut bytes: Vec<u8>, text: &[u8]) -> Vec<u8> {
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(text) {
            bytes[at] ^= 1;
        }
    }
    bytes
}

#[test]
fn a_database_that_has_lost_acknowledged_commits_is_refused() {
    let mut cluster = with_one_resource();
    cluster.scheduler.kill();
    let log = cluster.scheduler.data_dir().join("windlass.db-wal");
    let bytes = fs::read(&log).unwrap();
    let used = bytes.iter().rposition(|&byte| byte != 0).unwrap();
    fs::write(&log, &bytes[..used / 2]).unwrap();

    start_scheduler(&cluster).fails().says("damaged");
}

#[test]
fn a_torn_journal_is_cut_off_and_its_tasks_are_not_repeated() {
    let mut cluster = with_a_crashed_runner();
    let path = cluster.runner("a").data_dir().join("journal");
    let half_a_frame = [&100_u32.to_le_bytes()[..], &[7; 54]].concat();
    fs::write(&path, [fs::read(&path).unwrap(), half_a_frame].concat()).unwrap();

    assert_both_are_lost_and_not_repeated(&mut cluster);
    assert!(cluster.runner("a").stderr().contains("unfinished write"));
}

#[test]
fn a_damaged_journal_is_refused_and_left_as_it_is() {
    let mut cluster = with_a_crashed_runner();
    let flip_a_bit_of_the_first_record: Harm = |mut bytes| {
        bytes[42] ^= 1;
        Some(bytes)
    };
    let cases: [(&str, Harm, &str); 4] = [
        ("journal", flip_a_bit_of_the_first_record, "damaged"),
        ("journal", |_| Some(Vec::new()), "damaged"),
        ("journal", |_| None, "missing"),
        ("journal.key", |_| None, "missing"),
    ];
    for (file, harm, cause) in cases {
        let path = cluster.runner("a").data_dir().join(file);
        start_with(&path, harm, || start_runner(&cluster)).says(file).says(cause);
    }

    assert_both_are_lost_and_not_repeated(&mut cluster);
}

#[test]
fn a_journal_that_has_lost_a_start_does_not_repeat_its_task() {
    let mut cluster = with_a_crashed_runner();
    let path = cluster.runner("a").data_dir().join("journal");
    let cut_short: Harm = |bytes| Some(bytes[..bytes.len() / 3].into());
    start_with(&path, cut_short, || start_runner(&cluster)).says("damaged");

    assert_both_are_lost_and_not_repeated(&mut cluster);
}
