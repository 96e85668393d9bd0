use std::{fs, os::unix::fs::PermissionsExt, sync::atomic::Ordering};

use base64::{Engine, prelude::BASE64_STANDARD};
use tempfile::{TempDir, tempdir};
use windlass_proto::v1::attempt_result::Done;

use super::{ledger::Budgets, *};

/// A journal of version 1 with every sort of record, whose key is 32 bytes of 7. Runners in the
/// field hold such files, so it is never changed: a new format gets a sample of its own.
const VERSION_1: &str = "\
    d2luZGxhc3Mtam91cm5hbAEAAABtAQAAAAAAALdhu4gLAAAAq/NxoAoHcnVubmluZxIAFQAAAHoH69sKB3J1bm5pbmca\
    CggpECoaBGJvb3QjAAAA1VaaKwoHcnVubmluZyoNEAIYgID5wMHEggMgAaIGCG9uZQp0d28KIwAAAGUnBcAKB3J1bm5p\
    bmcqDwgCEAEYgID5wMHEggMgAaIGBnRocmVlCgsAAACn1M3pCgdydW5uaW5nMAIJAAAAawA/6QoFZW5kZWQSADUAAACQ\
    hT28CgVlbmRlZCIsdk/kefSARd0ik7mHHSsM0pBEjXwfx1XsXnkwdPIMETQBAQEBAQEBAQEBAQE4AAAAYrx8gwoFZW5k\
    ZWQ6L48X+jkxVGR/c9PF+qZ5IlwCICWHMqpBiQ4tcxas5FqLePkDAgICAgICAgICAgICCwAAAJaC9bcKB3NldHRsZWQS\
    AAsAAADC304NCgdzZXR0bGVkQgA=";

fn fresh() -> (Journal, TempDir) {
    let dir = tempdir().unwrap();
    Journal::create(dir.path()).unwrap();
    (Journal::open(dir.path()).unwrap(), dir)
}

async fn started(journal: &Journal, name: &str) -> AttemptId {
    let id = AttemptId::from(name);
    journal.accept(&id);
    assert!(journal.start(&id, true).await);
    id
}

fn done(outputs: &str) -> Outcome {
    Outcome::Done(Done { outputs_json: outputs.into(), ..Done::default() })
}

/// The lines that would be sent for `id`, with the number of each chunk's first.
fn backlog(journal: &Journal, id: &AttemptId) -> Vec<(u64, String)> {
    let (mut chunks, mut sent) = (Vec::new(), 0);
    while let Some((_, chunk)) = journal.next_chunk(id, |other| (other == id).then_some(sent)) {
        chunks.push((
            chunk.span.first_line,
            String::from_utf8(chunk.text().unwrap().into()).unwrap(),
        ));
        sent = chunk.end_line();
    }
    chunks
}

fn first_lines(journal: &Journal, id: &AttemptId) -> Vec<u64> {
    backlog(journal, id).into_iter().map(|(first, _)| first).collect()
}

fn edit(dir: &TempDir, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(dir.path().join(FILE)).unwrap();
    change(&mut bytes);
    fs::write(dir.path().join(FILE), bytes).unwrap();
}

#[tokio::test]
async fn what_was_not_acknowledged_is_there_after_a_restart() {
    let (journal, dir) = fresh();
    let (running, ended) = (started(&journal, "a").await, started(&journal, "b").await);
    journal.log(&running, "one\ntwo\n".into()).await;
    journal.log(&running, "three\n".into()).await;
    journal.log_stored(&running, 2);
    let result = journal.end(&ended, done("{}"));
    let settled = started(&journal, "c").await;
    journal.end(&settled, done(""));
    assert!(journal.settle(&settled));
    drop(journal);

    let journal = Journal::open(dir.path()).unwrap();
    assert_eq!(journal.reports(), [Body::Result(result)]);
    assert_eq!(
        journal.unfinished().into_iter().map(|(id, _)| id).collect::<Vec<_>>(),
        ["a".into()]
    );
    assert_eq!(backlog(&journal, &running), [(2, "three\n".into())]);
    assert_eq!(journal.end(&running, done("")).log_lines, 3);
    assert!(!journal.holds(&settled));
}

#[test]
fn a_journal_of_version_1_still_opens() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("journal"), BASE64_STANDARD.decode(VERSION_1).unwrap()).unwrap();
    fs::write(dir.path().join("journal.key"), [7; 32]).unwrap();
    let journal = Journal::open(dir.path()).unwrap();

    let [(running, Some(process))] = &journal.unfinished()[..] else { panic!("one is running") };
    assert_eq!(format!("{process:?}"), r#"Root { pid: 41, start_ticks: 42, boot_id: "boot" }"#);
    assert_eq!(backlog(&journal, running), [(2, "three\n".into())]);
    let (_, chunk) = journal.next_chunk(running, |_| Some(0)).unwrap();
    assert_eq!((chunk.span.unix_micros, chunk.span.head), (1_700_000_000_000_000, true));

    let attempt_id = String::from("ended");
    let checkpoint = Checkpoint {
        attempt_id: attempt_id.clone(),
        sequence: 1,
        data: "job-7".into(),
        ..Checkpoint::default()
    };
    let result = AttemptResult { attempt_id, log_lines: 0, outcome: Some(done(r#"{"id":7}"#)) };
    assert_eq!(journal.reports(), [Body::Checkpoint(checkpoint), Body::Result(result)]);
    assert!(!journal.holds(&"settled".into()));
}

#[tokio::test]
async fn a_record_of_any_size_that_was_written_can_be_read() {
    let (journal, dir) = fresh();
    let id = started(&journal, "a").await;
    let text = "x".repeat(17 << 20) + "\n";
    journal.log(&id, text.clone()).await;
    drop(journal);
    assert!(backlog(&Journal::open(dir.path()).unwrap(), &id) == [(0, text)]);
}

#[tokio::test]
async fn a_repeatable_attempt_that_leaves_no_trace_writes_nothing() {
    let (journal, dir) = fresh();
    let id = AttemptId::from("dummy");
    journal.accept(&id);
    journal.end(&id, done(""));
    assert_eq!(journal.unsettled(), std::slice::from_ref(&id));
    assert!(journal.settle(&id) && journal.written(false).await);
    assert_eq!(fs::read(dir.path().join(FILE)).unwrap(), frames::header(frames::HEADER_BYTES));
}

#[tokio::test]
async fn a_tail_torn_anywhere_keeps_what_was_synced_and_can_be_appended_to() {
    let (journal, dir) = fresh();
    let id = started(&journal, "a").await;
    let synced = fs::metadata(dir.path().join(FILE)).unwrap().len() as usize;
    journal.log(&id, "line\n".into()).await;
    assert!(journal.written(false).await);
    let whole = fs::read(dir.path().join(FILE)).unwrap();
    drop(journal);

    for length in synced..whole.len() {
        for zeroes in [0, 64] {
            edit(&dir, |bytes| *bytes = [&whole[..length], &vec![0; zeroes]].concat());
            let journal = Journal::open(dir.path()).unwrap();
            journal.end(&id, done(""));
            drop(journal);
            assert_eq!(Journal::open(dir.path()).unwrap().reports().len(), 1, "{length}");
        }
    }
}

#[tokio::test]
async fn damage_to_any_synced_byte_is_an_error() {
    let (journal, dir) = fresh();
    started(&journal, "a").await;
    let whole = fs::read(dir.path().join(FILE)).unwrap();
    drop(journal);
    for offset in 0..whole.len() {
        edit(&dir, |bytes| {
            bytes.clone_from(&whole);
            bytes[offset] ^= 1;
        });
        let refused = Journal::open(dir.path()).err();
        assert!(
            matches!(refused, Some(RunnerError::Damaged { .. } | RunnerError::Newer { .. })),
            "{offset}"
        );
    }
}

#[tokio::test]
async fn the_loss_of_any_synced_byte_is_an_error() {
    let (journal, dir) = fresh();
    started(&journal, "a").await;
    started(&journal, "b").await;
    let whole = fs::read(dir.path().join(FILE)).unwrap();
    drop(journal);
    for length in 0..whole.len() {
        for padded in [length, whole.len()] {
            let mut cut = whole[..length].to_vec();
            cut.resize(padded, 0xff);
            edit(&dir, |bytes| bytes.clone_from(&cut));
            let refused = Journal::open(dir.path()).is_err();
            assert_eq!(refused, cut != whole, "{length}");
        }
    }
}

#[test]
fn an_emptied_journal_and_a_newer_one_are_refused() {
    let (_, dir) = fresh();
    edit(&dir, |bytes| bytes[16] = 2);
    assert!(matches!(Journal::open(dir.path()), Err(RunnerError::Newer { version: 2, .. })));
    edit(&dir, Vec::clear);
    assert!(matches!(Journal::open(dir.path()), Err(RunnerError::Damaged { .. })));
}

#[tokio::test]
async fn outputs_and_checkpoints_cannot_be_read_without_the_key() {
    let (journal, dir) = fresh();
    let id = started(&journal, "a").await;
    journal.checkpoint(&id, Checkpoint { data: "hunter2".into(), ..Checkpoint::default() });
    journal.end(&id, done("hunter2"));
    drop(journal);
    edit(&dir, |bytes| assert!(memchr::memmem::find(bytes, b"hunter2").is_none()));
    let reports = Journal::open(dir.path()).unwrap().reports();
    assert!(
        matches!(&reports[..], [Body::Checkpoint(saved), Body::Result(_)] if saved.data == "hunter2")
    );

    let key = dir.path().join(KEY_FILE);
    assert_eq!(fs::metadata(&key).unwrap().permissions().mode() & 0o777, 0o600);
    Seal::create(&key).unwrap();
    assert!(matches!(Journal::open(dir.path()), Err(RunnerError::Damaged { .. })));
}

#[tokio::test]
async fn the_file_levels_off_and_compaction_keeps_what_is_held() {
    let (journal, dir) = fresh();
    let (quiet, loud) = (started(&journal, "quiet").await, started(&journal, "loud").await);
    journal.log(&quiet, "kept\n".into()).await;
    for line in 1..=400 {
        journal.log(&loud, "x".repeat(64 << 10) + "\n").await;
        journal.log_stored(&loud, line);
        assert!(journal.written(false).await);
        assert!(fs::metadata(dir.path().join(FILE)).unwrap().len() < 5 << 20);
    }
    assert_eq!(backlog(&journal, &quiet), [(0, "kept\n".into())]);
    assert_eq!(journal.unwritten.load(Ordering::Relaxed), 0);
    drop(journal);
    let journal = Journal::open(dir.path()).unwrap();
    assert_eq!(backlog(&journal, &quiet), [(0, "kept\n".into())]);
    assert_eq!(journal.end(&loud, done("")).log_lines, 400);
}

#[tokio::test]
async fn a_long_backlog_keeps_its_head_and_its_tail() {
    let (journal, _dir) = fresh();
    journal.shared.state.lock().ledger.budgets = Budgets { each_end: 30_000, total: u64::MAX };
    let id = started(&journal, "a").await;
    for _ in 0..20 {
        journal.log(&id, "x".repeat(9_999) + "\n").await;
    }
    assert_eq!(first_lines(&journal, &id), [0, 1, 2, 18, 19]);
}

#[tokio::test]
async fn over_the_total_budget_the_loudest_attempt_gives_way_but_keeps_its_last_line() {
    let (journal, _dir) = fresh();
    journal.shared.state.lock().ledger.budgets = Budgets { each_end: 1 << 20, total: 25_000 };
    let (quiet, loud) = (started(&journal, "quiet").await, started(&journal, "loud").await);
    for _ in 0..5 {
        journal.log(&quiet, "x\n".into()).await;
        journal.log(&loud, "x".repeat(9_999) + "\n").await;
    }
    assert_eq!(first_lines(&journal, &quiet), [0, 1, 2, 3, 4]);
    assert_eq!(first_lines(&journal, &loud), [0, 4]);
}

#[tokio::test]
async fn while_the_disk_fails_nothing_starts_and_nothing_is_lost() {
    let (journal, dir) = fresh();
    let id = started(&journal, "a").await;
    // The next write is a rewrite, whose draft cannot be created.
    let draft = dir.path().join("journal.new");
    fs::create_dir(&draft).unwrap();
    journal.shared.state.lock().stale = true;
    assert!(!journal.written(true).await && journal.is_failing());

    let refused = AttemptId::from("b");
    journal.accept(&refused);
    assert!(!journal.start(&refused, true).await);
    journal.withdraw(&refused);
    journal.log(&id, "line\n".into()).await;
    let result = journal.end(&id, done("{}"));

    fs::remove_dir(draft).unwrap();
    while journal.is_failing() {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    drop(journal);
    let journal = Journal::open(dir.path()).unwrap();
    assert_eq!(journal.reports(), [Body::Result(result)]);
    assert_eq!(backlog(&journal, &id), [(0, "line\n".into())]);
    assert!(!journal.holds(&refused));
}

#[tokio::test]
async fn a_journal_with_nothing_to_hold_recovers_without_free_space() {
    let (journal, dir) = fresh();
    let id = started(&journal, "a").await;
    fs::create_dir(dir.path().join("journal.new")).unwrap();
    journal.shared.state.lock().stale = true;
    assert!(!journal.written(true).await);
    journal.end(&id, done(""));
    assert!(journal.settle(&id));
    while journal.is_failing() {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    let next = started(&journal, "b").await;
    drop(journal);
    assert_eq!(Journal::open(dir.path()).unwrap().unsettled(), [next]);
}
