use windlass_core::{Generation, Name, RunnerId, TaskIndex};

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
        // Too long for an entry of an index, even when compressed.
        Key::Receipt((0..9000_u64).map(|it| (it * it * it).to_string()).collect()),
        Key::Token("t".into()),
        Key::Audit(u64::MAX),
        Key::Resource(uid),
        Key::Spec(uid, Generation(2)),
        Key::Item(uid, 3),
    ];
    let state = state.map(|key| record(key, "state"));
    let run =
        [Key::Run(uid, number), Key::Task(uid, number, TaskIndex(0))].map(|key| record(key, "run"));
    for place in Place::each() {
        change(
            &mut *place.open(ROOMY).unwrap(),
            state.iter().chain(&run).cloned().map(Change::Put),
        );

        let mut store = place.open(ROOMY).unwrap();
        assert_eq!(sorted(store.state().unwrap()), state);
        assert_eq!(store.run(uid, number).unwrap(), run);
        assert_eq!(store.reader().run(uid, number).unwrap(), run);
    }
}

#[test]
fn changes_are_made_in_order() {
    for place in Place::each() {
        let mut store = place.open(ROOMY).unwrap();
        let (old, new) = (record(Key::Globals, "old"), record(Key::Globals, "new"));
        let receipt = Key::Receipt("r".into());
        change(&mut *store, [Change::Put(old), Change::Put(record(receipt.clone(), ""))]);
        change(&mut *store, [Change::Delete(receipt), Change::Put(new.clone())]);
        assert_eq!(store.state().unwrap(), [new]);
    }
}

#[test]
fn one_batch_comes_to_the_same_as_its_changes_one_by_one() {
    let (uid, receipt) = (Uid(1), || Key::Receipt("r".into()));
    let put = |key, body| Change::Put(record(key, body));
    for place in Place::each() {
        let mut store = place.open(ROOMY).unwrap();
        let (below, except) = (RunNumber(4), Some(RunNumber(2)));
        change(
            &mut *store,
            [
                put(Key::Globals, "gone"),
                Change::Delete(Key::Globals),
                Change::Delete(receipt()),
                put(receipt(), "first"),
                put(receipt(), "second"),
                run(1, 1),
                run(1, 2),
                run(1, 4),
                Change::PruneRuns { uid, below, except },
                run(1, 3),
                put(Key::Resource(Uid(2)), "gone"),
                run(2, 1),
                Change::DeleteResource(Uid(2)),
            ],
        );
        assert_eq!(store.state().unwrap(), [record(receipt(), "second")]);
        let headers = store.reader().run_headers(uid, RunNumber(9), 9).unwrap();
        let keys: Vec<_> = headers.into_iter().map(|record| record.key).collect();
        assert_eq!(keys, [4, 3, 2].map(|number| Key::Run(uid, RunNumber(number))));
        assert_eq!(store.run(Uid(2), RunNumber(1)).unwrap(), []);
    }
}

#[test]
fn a_load_finds_every_run_of_many_resources_and_never_a_stale_one() {
    let resource =
        |uid| [Change::Put(record(Key::Resource(Uid(uid)), "")), run(uid, 1), run(uid, 2)];
    for place in Place::each() {
        let mut store = place.open(ROOMY).unwrap();
        change(&mut *store, (1..=1100).flat_map(resource));
        for (uid, number) in (1..1100).map(|uid| (uid, 2)).chain([(7, 1), (7, 2)]) {
            let found = store.run(Uid(uid), RunNumber(number)).unwrap();
            assert_eq!(Vec::from_iter(found.into_iter().map(Change::Put)), [run(uid, number)]);
        }
        change(&mut *store, [Change::DeleteResource(Uid(1100))]);
        assert_eq!(store.run(Uid(1100), RunNumber(2)).unwrap(), []);
    }
}

#[test]
fn a_batch_that_fails_writes_nothing() {
    for place in Place::each() {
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
}

#[test]
fn a_sensitive_record_is_nowhere_in_clear() {
    for place in Place::each() {
        let mut store = place.open(ROOMY).unwrap();
        let secret =
            Record { sensitive: true, ..record(Key::Secret(Name::new("a", "b")), "hunter2") };
        change(&mut *store, [record(Key::Globals, "overt"), secret.clone()].map(Change::Put));
        assert!(place.holds(b"overt") && !place.holds(b"hunter2"));
        assert!(store.state().unwrap().contains(&secret));
    }
}

#[test]
fn pruning_and_deleting_touch_only_their_own_runs() {
    for place in Place::each() {
        let mut store = place.open(ROOMY).unwrap();
        let (uid, reader) = (Uid(1), store.reader());
        let kept = |uid| -> Vec<_> {
            let headers = reader.run_headers(uid, RunNumber(99), 99).unwrap();
            headers.into_iter().map(|record| record.key).collect()
        };
        let parts = [
            Key::Resource(uid),
            Key::Spec(uid, Generation(1)),
            Key::Item(uid, 0),
            Key::Task(uid, RunNumber(2), TaskIndex(0)),
        ];
        change(&mut *store, parts.map(|key| Change::Put(record(key, ""))));
        change(&mut *store, [run(1, 1), run(1, 2), run(1, 3), run(2, 1)]);
        let spec = |run| record(Key::RunSpec(uid, RunNumber(run), Generation(run + 5)), "spec");
        let specs = || [2, 3].map(|run| reader.run_spec(uid, Generation(run + 5)).unwrap());
        change(&mut *store, [spec(2), spec(3)].map(Change::Put));

        let (below, except) = (RunNumber(3), Some(RunNumber(1)));
        change(&mut *store, [Change::PruneRuns { uid, below, except }]);
        assert_eq!(kept(uid), [3, 1].map(|number| Key::Run(uid, RunNumber(number))));
        assert_eq!(store.run(uid, RunNumber(2)).unwrap(), []);
        assert_eq!(specs(), [None, Some(spec(3))]);

        change(&mut *store, [Change::DeleteResource(uid)]);
        assert_eq!((kept(uid), store.state().unwrap()), (vec![], vec![]));
        assert_eq!((kept(Uid(2)).len(), specs()), (1, [None, None]));
    }
}
