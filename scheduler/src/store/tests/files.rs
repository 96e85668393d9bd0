use std::{
    fs::{self, File},
    path::PathBuf,
};

use windlass_core::Stored;

use super::*;

fn globals() -> Record {
    record(Key::Globals, "precious")
}

/// A closed database with one record, and its path.
fn used() -> (Folder, PathBuf) {
    let place = Folder::new();
    change(&mut place.open(ROOMY).unwrap(), [Change::Put(globals())]);
    let path = place.dir.path().join(sqlite::DATABASE);
    (place, path)
}

#[test]
fn a_damaged_database_is_an_error_and_is_left_as_it_is() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes[..100].fill(0),
        |bytes| bytes[4096..].fill(0xa5),
        |bytes| {
            let at = bytes.windows(8).position(|window| window == b"precious");
            bytes[at.unwrap()] = b'P';
        },
    ];
    for (number, damage) in damages.into_iter().enumerate() {
        let (place, path) = used();
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, &bytes).unwrap();
        let state = place.open(ROOMY).and_then(|mut store| store.state());
        assert!(matches!(state, Err(StoreError::Damaged(_))), "{number}: {state:?}");
        assert!(fs::read(&path).unwrap() == bytes, "{number}");
    }
}

#[test]
fn a_database_that_went_missing_is_not_a_first_start() {
    let (place, path) = used();
    fs::remove_file(path).unwrap();
    assert!(matches!(sqlite::exists(&place.dir), Err(StoreError::Missing(_))));
    assert!(!sqlite::exists(&Folder::vacant().dir).unwrap());
}

#[test]
fn a_database_that_lost_its_write_ahead_log_is_refused() {
    let (place, path) = used();
    let mut store = place.open(ROOMY).unwrap();
    change(&mut store, [run(1, 1)]);
    let without_log = fs::read(&path).unwrap();
    drop(store);
    fs::write(&path, without_log).unwrap();
    assert!(matches!(place.open(ROOMY), Err(StoreError::Behind { lost: 1, .. })));
}

#[test]
fn a_newer_format_is_refused() {
    let (place, path) = used();
    let mut bytes = fs::read(&path).unwrap();
    bytes[60..64].copy_from_slice(&99_u32.to_be_bytes());
    fs::write(&path, bytes).unwrap();
    assert!(matches!(place.open(ROOMY), Err(StoreError::Newer { found: 99, .. })));
}

#[test]
fn a_backup_is_restored_with_its_amendment_or_not_at_all() {
    let (source, _) = used();
    let store = source.open(ROOMY).unwrap();
    let backup = || store.reader().backup().unwrap();
    let target = Folder::vacant();
    let restore = |file: File, outcome: Result<(), StoreError>| {
        sqlite::restore(&target.dir, seal(), ROOMY, file, |store| {
            change(store, [run(1, 1)]);
            outcome
        })
    };

    let cut = backup();
    cut.set_len(8192).unwrap();
    assert!(matches!(restore(cut, Ok(())), Err(StoreError::Damaged(_))));
    restore(backup(), Err(StoreError::WrongKey)).unwrap_err();
    assert!(!sqlite::exists(&target.dir).unwrap());

    restore(backup(), Ok(())).unwrap();
    assert!(!sqlite::is_vacant(&target.dir).unwrap());
    let mut restored = target.open(ROOMY).unwrap();
    assert_eq!(restored.state().unwrap(), [globals()]);
    assert_eq!(restored.run(Uid(1), RunNumber(1)).unwrap().len(), 1);
    for place in [&source, &target] {
        assert_eq!(fs::read_dir(place.dir.scratch()).unwrap().count(), 0);
    }
}

#[test]
fn the_database_of_the_first_release_is_migrated_and_loads_whole() {
    let (place, release) =
        (Folder::vacant(), windlass_tests::repository().join("tests/e2e/formats/1"));
    for file in [sqlite::DATABASE, "secrets.key"] {
        fs::write(place.dir.path().join(file), fs::read(release.join(file)).unwrap()).unwrap();
    }
    let mut store = sqlite::open(&place.dir, place.dir.key_or_new().unwrap(), ROOMY).unwrap();
    let fleet =
        crate::engine::load_fleet(&mut store, Default::default(), Default::default()).unwrap();
    assert_eq!(fleet.unreadable().next(), None);
    assert!(fleet.resource(&windlass_core::Name::new("default", "failed")).is_ok());
    drop(store);
    let db = rusqlite::Connection::open(place.dir.path().join(sqlite::DATABASE)).unwrap();
    assert_eq!(db.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(2));
}
