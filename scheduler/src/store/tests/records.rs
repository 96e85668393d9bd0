use windlass_core::{Generation, Name, RunnerId, Stored, TaskIndex};

use super::*;
use crate::store::{BlobWrite, UploadId};

#[test]
fn every_kind_of_record_comes_back_after_reopening() {
    let (uid, number) = (Uid(u64::MAX), RunNumber(3));
    let state = [
        Key::Globals,
        Key::Secret(Name::new("a", "b")),
        Key::Blueprint("a".into(), "b".into()),
        Key::Runner(RunnerId("r".into())),
        Key::Receipt("'; --\0".into()),
        Key::Resource(uid),
        Key::Spec(uid, Generation(2)),
    ];
    let state = state.map(|key| record(key, "state"));
    let run =
        [Key::Run(uid, number), Key::Task(uid, number, TaskIndex(0))].map(|key| record(key, "run"));
    let place = Place::new();
    change(&mut place.open(ROOMY).unwrap(), state.iter().chain(&run).cloned().map(Change::Put));

    let mut store = place.open(ROOMY).unwrap();
    assert_eq!(store.state().unwrap(), state);
    assert_eq!(store.run(uid, number).unwrap(), run);
    assert_eq!(store.reader().run(uid, number).unwrap(), run);
}

#[test]
fn changes_are_made_in_order() {
    let place = Place::new();
    let mut store = place.open(ROOMY).unwrap();
    let (old, new) = (record(Key::Globals, "old"), record(Key::Globals, "new"));
    let receipt = Key::Receipt("r".into());
    change(&mut store, [Change::Put(old), Change::Put(record(receipt.clone(), ""))]);
    change(&mut store, [Change::Delete(receipt), Change::Put(new.clone())]);
    assert_eq!(store.state().unwrap(), [new]);
}

#[test]
fn a_batch_that_fails_writes_nothing() {
    let place = Place::new();
    let mut store = place.open(ROOMY).unwrap();
    let part = || BlobWrite::Part { upload: UploadId(1), index: 0, data: "x".into(), time: 0 };
    let batch = Batch {
        changes: vec![Change::Put(record(Key::Globals, "x"))],
        logs: Vec::new(),
        blobs: vec![part(), part()],
        states: Vec::new(),
    };
    store.commit(&batch).unwrap_err();
    store.recover().unwrap();
    assert_eq!(store.state().unwrap(), []);
}

#[test]
fn a_sensitive_record_is_in_no_file_in_clear() {
    let place = Place::new();
    let mut store = place.open(ROOMY).unwrap();
    let secret = Record { sensitive: true, ..record(Key::Secret(Name::new("a", "b")), "hunter2") };
    change(&mut store, [record(Key::Globals, "overt"), secret.clone()].map(Change::Put));
    assert!(place.holds(b"overt") && !place.holds(b"hunter2"));
    assert!(store.state().unwrap().contains(&secret));
}

#[test]
fn pruning_and_deleting_touch_only_their_own_runs() {
    let place = Place::new();
    let mut store = place.open(ROOMY).unwrap();
    let (uid, reader) = (Uid(1), store.reader());
    let kept = |uid| -> Vec<_> {
        let headers = reader.run_headers(uid, RunNumber(99), 99).unwrap();
        headers.into_iter().map(|record| record.key).collect()
    };
    let parts = [
        Key::Resource(uid),
        Key::Spec(uid, Generation(1)),
        Key::Task(uid, RunNumber(2), TaskIndex(0)),
    ];
    change(&mut store, parts.map(|key| Change::Put(record(key, ""))));
    change(&mut store, [run(1, 1), run(1, 2), run(1, 3), run(2, 1)]);

    let (below, except) = (RunNumber(3), Some(RunNumber(1)));
    change(&mut store, [Change::PruneRuns { uid, below, except }]);
    assert_eq!(kept(uid), [3, 1].map(|number| Key::Run(uid, RunNumber(number))));
    assert_eq!(store.run(uid, RunNumber(2)).unwrap(), []);

    change(&mut store, [Change::DeleteResource(uid)]);
    assert_eq!((kept(uid), store.state().unwrap()), (vec![], vec![]));
    assert_eq!(kept(Uid(2)).len(), 1);
}
