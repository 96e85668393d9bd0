//! What every store must do, through the traits, and what the SQLite one does with its files.

mod blobs;
mod files;
mod logs;
mod records;

use tempfile::TempDir;
use windlass_core::{Change, Key, Record, RunNumber, Uid};

use super::{Batch, LogLimits, Seal, Store, StoreError, sqlite};
use crate::data_dir::DataDir;

const ROOMY: LogLimits = LogLimits { attempt: u64::MAX, total: u64::MAX };

struct Place {
    dir: DataDir,
    _root: TempDir,
}

impl Place {
    fn vacant() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self { dir: DataDir::lock(root.path()).unwrap(), _root: root }
    }

    fn new() -> Self {
        let place = Self::vacant();
        sqlite::create(&place.dir, &seal()).unwrap();
        place
    }

    fn open(&self, limits: LogLimits) -> Result<impl Store + use<>, StoreError> {
        sqlite::open(&self.dir, seal(), limits)
    }

    /// Whether any file holds `text`.
    fn holds(&self, text: &[u8]) -> bool {
        let files = std::fs::read_dir(self.dir.path()).unwrap();
        let mut contents = files.filter_map(|file| std::fs::read(file.unwrap().path()).ok());
        contents.any(|bytes| bytes.windows(text.len()).any(|window| window == text))
    }
}

fn seal() -> Seal {
    Seal::new(&[7; 32]).unwrap()
}

fn record(key: Key, body: &str) -> Record {
    Record { key, body: body.into(), sensitive: false }
}

fn run(uid: u64, number: u32) -> Change {
    Change::Put(record(Key::Run(Uid(uid), RunNumber(number)), "run"))
}

fn change(store: &mut impl Store, changes: impl IntoIterator<Item = Change>) {
    let changes = changes.into_iter().collect();
    store.commit(&Batch { changes, ..Batch::default() }).unwrap();
}
