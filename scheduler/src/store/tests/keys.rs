use windlass_core::Name;

use super::*;
use crate::{
    states::StatesByTask,
    store::{BlobWrite, UploadId},
};

const OLD: [u8; 32] = KEY;
const NEW: [u8; 32] = [8; 32];

fn secrets() -> Vec<Record> {
    let secret = |number| Key::Secret(Name::new("a", &format!("{number:03}")));
    (0..300).map(|number| Record { sensitive: true, ..record(secret(number), "hunter2") }).collect()
}

fn fill(store: &mut dyn Store) {
    let upload = UploadId(1);
    let part = |index| BlobWrite::Part { upload, index, data: "part".into(), time: 1 };
    let finish = BlobWrite::Finish { upload, digest: "d".into(), time: 1 };
    let batch = Batch {
        changes: secrets().into_iter().map(Change::Put).collect(),
        blobs: (0..5).map(part).chain([finish]).collect(),
        states: vec![(Name::new("a", "b"), StatesByTask::default())],
        ..Batch::default()
    };
    store.commit(&batch).unwrap();
}

fn assert_whole(store: &mut dyn Store) {
    assert_eq!(sorted(store.state().unwrap()), secrets());
    assert_eq!(store.states().unwrap()[0].0, Name::new("a", "b"));
    for index in 0..5 {
        assert_eq!(store.reader().blob_part("d", index).unwrap().unwrap().data, b"part");
    }
}

#[test]
fn a_wrong_key_is_refused_and_destroys_nothing() {
    for place in Place::each() {
        fill(&mut *place.open(ROOMY).unwrap());
        assert!(matches!(place.open_with(&[NEW], ROOMY), Err(StoreError::WrongKey)));
        assert_whole(&mut *place.open(ROOMY).unwrap());
    }
}

#[test]
fn a_rotation_that_is_cut_short_at_every_step_loses_nothing_and_ends() {
    for place in Place::each() {
        fill(&mut *place.open(ROOMY).unwrap());
        let mut steps = 0;
        loop {
            let mut store = place.open_with(&[NEW, OLD], ROOMY).unwrap();
            assert_whole(&mut *store);
            store.rotate().unwrap();
            if !store.is_rotating() {
                break;
            }
            drop(store);
            for key in [OLD, NEW] {
                assert!(matches!(place.open_with(&[key], ROOMY), Err(StoreError::LackingKey)));
            }
            steps += 1;
        }
        assert!(steps > 2);
        assert!(matches!(place.open_with(&[OLD], ROOMY), Err(StoreError::WrongKey)));
        assert_whole(&mut *place.open_with(&[NEW], ROOMY).unwrap());
    }
}

#[test]
fn a_rotation_can_be_turned_back_halfway() {
    for place in Place::each() {
        fill(&mut *place.open(ROOMY).unwrap());
        place.open_with(&[NEW, OLD], ROOMY).unwrap().rotate().unwrap();
        let mut store = place.open_with(&[OLD, NEW], ROOMY).unwrap();
        while store.is_rotating() {
            store.rotate().unwrap();
        }
        drop(store);
        assert_whole(&mut *place.open(ROOMY).unwrap());
    }
}
