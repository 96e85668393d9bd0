//! What every store must do, through the traits; what the SQLite one does with its files; and how
//! the PostgreSQL one is shared.

mod blobs;
mod files;
mod keys;
mod leading;
mod logs;
mod records;

use std::iter;

use tempfile::TempDir;
use windlass_core::{Change, Key, Record, RunNumber, Uid};
use windlass_tests::Postgres;

use super::{Batch, LogLimits, Seal, Store, StoreError, postgres, sqlite};
use crate::data_dir::DataDir;

const ROOMY: LogLimits = LogLimits { attempt: u64::MAX, total: u64::MAX };
const KEY: [u8; 32] = [7; 32];

/// A data directory.
struct Folder {
    dir: DataDir,
    _root: TempDir,
}

impl Folder {
    fn vacant() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self { dir: DataDir::lock(root.path()).unwrap(), _root: root }
    }

    fn new() -> Self {
        let folder = Self::vacant();
        sqlite::create(&folder.dir, &seal()).unwrap();
        folder
    }

    fn open(&self, limits: LogLimits) -> Result<impl Store + use<>, StoreError> {
        sqlite::open(&self.dir, seal(), limits)
    }
}

/// An empty database.
enum Place {
    Sqlite(Folder),
    Postgres(Postgres, String),
}

impl Place {
    /// One of each kind. A test that fails has named the kind last.
    fn each() -> impl Iterator<Item = Self> {
        let places = iter::once(Self::Sqlite(Folder::new())).chain(Self::postgres());
        places.zip(["SQLite", "PostgreSQL"]).map(|(place, kind)| {
            println!("on {kind}");
            place
        })
    }

    fn postgres() -> Option<Self> {
        let server = Postgres::shared("the PostgreSQL store")?;
        let name = server.create_database();
        postgres::create(&address(&server, &name), &seal()).unwrap();
        Some(Self::Postgres(server, name))
    }

    fn open(&self, limits: LogLimits) -> Result<Box<dyn Store>, StoreError> {
        self.open_with(&[KEY], limits)
    }

    fn open_with(
        &self,
        keys: &[[u8; 32]],
        limits: LogLimits,
    ) -> Result<Box<dyn Store>, StoreError> {
        let seal = Seal::new(keys).unwrap();
        Ok(match self {
            Self::Sqlite(folder) => Box::new(sqlite::open(&folder.dir, seal, limits)?),
            Self::Postgres(server, name) => {
                Box::new(postgres::open(address(server, name), seal, limits)?)
            }
        })
    }

    /// Whether `text` is stored anywhere.
    fn holds(&self, text: &[u8]) -> bool {
        match self {
            Self::Postgres(server, name) => server.holds(name, text),
            Self::Sqlite(folder) => {
                let files = std::fs::read_dir(folder.dir.path()).unwrap();
                let mut contents =
                    files.filter_map(|file| std::fs::read(file.unwrap().path()).ok());
                contents.any(|bytes| bytes.windows(text.len()).any(|window| window == text))
            }
        }
    }
}

fn address(server: &Postgres, name: &str) -> postgres::Server {
    postgres::Server::parse(&server.url(name), None).unwrap()
}

fn seal() -> Seal {
    Seal::new(&[KEY]).unwrap()
}

fn sorted(mut records: Vec<Record>) -> Vec<Record> {
    records.sort_by(|a, b| a.key.cmp(&b.key));
    records
}

fn record(key: Key, body: &str) -> Record {
    Record { key, body: body.into(), sensitive: false }
}

fn run(uid: u64, number: u32) -> Change {
    Change::Put(record(Key::Run(Uid(uid), RunNumber(number)), "run"))
}

fn change(store: &mut dyn Store, changes: impl IntoIterator<Item = Change>) {
    let changes = changes.into_iter().collect();
    store.commit(&Batch { changes, ..Batch::default() }).unwrap();
}
