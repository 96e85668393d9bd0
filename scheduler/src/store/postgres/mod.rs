//! The store in PostgreSQL, which any number of schedulers share. One leads, and each of its
//! transactions first checks that its epoch is still the latest.

mod blobs;
mod connection;
mod election;
mod hosts;
mod logs;
mod pace;
mod reader;
mod records;
mod schema;
mod server;
mod tenure;
mod tls;
mod transaction;
mod transfer;

use std::{sync::Arc, time::Duration};

use windlass_core::{Name, Record, RunNumber, Stored, Uid};

pub use self::server::DatabaseUrlError;
pub(crate) use self::server::Server;
use self::{
    connection::{AnswerTimeout, BEGIN, COMMIT, Connection, query},
    election::{Candidate, Pulse},
    pace::SHORTEST_TERM,
    reader::PostgresReader,
    records::ReadAhead,
    transaction::Transaction,
};
use super::{Batch, LogLimits, Reader, Seal, Store, StoreError, seal::KeyId, sqlite::Sqlite};
use crate::states::StatesByTask;

/// How long the server has for each step of a start.
const STARTING: AnswerTimeout = AnswerTimeout::For(Duration::from_secs(30));
/// How long it has for a statement that may touch all the data: a load, a migration, a restore.
const LONGEST_STATEMENT: Duration = Duration::from_secs(600);

pub(crate) struct Postgres {
    server: Server,
    seal: Seal,
    limits: LogLimits,
    candidate: Candidate,
    role: Role,
    reader: Arc<PostgresReader>,
}

enum Role {
    Disconnected,
    Standby(Box<Connection>),
    Leader(Box<Leader>),
}

struct Leader {
    db: Connection,
    pulse: Pulse,
    /// The size of all logs, as of the last commit.
    log_bytes: i64,
    /// The keys that rows may still be sealed with, besides the current one.
    outgoing: Vec<KeyId>,
    ahead: ReadAhead,
}

/// Whether the database has Windlass's tables.
pub(crate) fn exists(server: &Server) -> Result<bool, StoreError> {
    schema::exists(&mut Connection::open(server, STARTING)?)
}

/// Makes the tables and ties them to a key, unless another scheduler just has.
pub(crate) fn create(server: &Server, seal: &Seal) -> Result<(), StoreError> {
    let mut db = Connection::open(server, STARTING)?;
    db.script(BEGIN)?;
    if schema::create(&mut db)? {
        schema::adopt_key(&mut db, seal)?;
    }
    db.script(COMMIT)
}

/// Opens the database, as its leader if it has none.
pub(crate) fn open(server: Server, seal: Seal, limits: LogLimits) -> Result<Postgres, StoreError> {
    let mut db = Connection::open(&server, STARTING)?;
    schema::verify(&mut db, &seal)?;
    let mut store = Postgres {
        reader: Arc::new(PostgresReader::new(server.clone(), seal.clone())),
        candidate: Candidate::new()?,
        role: Role::Standby(Box::new(db)),
        server,
        seal,
        limits,
    };
    match store.recover() {
        Err(error) if error.is_lasting() => Err(error),
        // The engine stands again, and reports what keeps it from leading.
        Ok(()) | Err(_) => Ok(store),
    }
}

/// Copies all of a SQLite store into a database that has none of Windlass's tables, or nothing.
pub(crate) fn import(server: &Server, from: &Sqlite) -> Result<(), StoreError> {
    transfer::import(
        &mut Connection::open(server, AnswerTimeout::For(LONGEST_STATEMENT))?,
        &from.db,
    )
}

impl Role {
    fn leader(&mut self) -> Result<&mut Leader, StoreError> {
        match self {
            Self::Leader(leader) => Ok(leader),
            Self::Disconnected | Self::Standby(_) => Err(StoreError::Standby),
        }
    }
}

impl Leader {
    fn new(mut db: Connection, pulse: Pulse, seal: &Seal) -> Result<Self, StoreError> {
        db.answer_timeout = AnswerTimeout::While(pulse.tenure.clone(), LONGEST_STATEMENT);
        let mut opening = Transaction::begin(&mut db, &pulse.tenure, 0);
        let fenced = opening.connection()?;
        // Again, because the last leader may have changed the format or the keys at its very end.
        let outgoing = schema::verify(fenced, seal)?;
        schema::migrate(fenced)?;
        schema::adopt_key(fenced, seal)?;
        let log_bytes = logs::total(fenced)?;
        opening.commit()?;
        tracing::info!(epoch = pulse.tenure.epoch, "elected as the leader");
        Ok(Self { db, pulse, log_bytes, outgoing, ahead: ReadAhead::default() })
    }

    /// After a failure nothing more is written in this epoch.
    fn transact<T>(
        &mut self,
        body: impl FnOnce(&mut Transaction) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        self.ahead = ReadAhead::default();
        let mut db = Transaction::begin(&mut self.db, &self.pulse.tenure, self.log_bytes);
        let outcome = body(&mut db).and_then(|value| {
            self.log_bytes = db.commit()?;
            Ok(value)
        });
        outcome.inspect_err(|_| self.pulse.tenure.end())
    }
}

impl Stored for Postgres {
    type Error = StoreError;

    fn state(&mut self) -> Result<Vec<Record>, StoreError> {
        records::all_but_runs(&mut self.role.leader()?.db, &self.seal)
    }

    fn run(&mut self, uid: Uid, number: RunNumber) -> Result<Vec<Record>, StoreError> {
        let Leader { db, ahead, .. } = self.role.leader()?;
        ahead.run(db, &self.seal, uid, number)
    }
}

impl Store for Postgres {
    fn blobs(&mut self) -> Result<Vec<(String, i64)>, StoreError> {
        blobs::list(&mut self.role.leader()?.db)
    }

    fn states(&mut self) -> Result<Vec<(Name, StatesByTask)>, StoreError> {
        records::states(&mut self.role.leader()?.db, &self.seal)
    }

    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError> {
        self.role.leader()?.transact(|db| {
            records::write(db, &self.seal, batch)?;
            if !batch.logs.is_empty() {
                logs::append(db, &batch.logs, self.limits)?;
            }
            batch.blobs.iter().try_for_each(|write| blobs::write(db, &self.seal, write))
        })
    }

    fn is_rotating(&self) -> bool {
        matches!(&self.role, Role::Leader(leader) if !leader.outgoing.is_empty())
    }

    fn rotate(&mut self) -> Result<(), StoreError> {
        let (leader, seal) = (self.role.leader()?, &self.seal);
        let Some(&key) = leader.outgoing.last() else { return Ok(()) };
        let retired = leader.transact(|db| {
            let mut step = || Ok(records::reseal(db, seal, key)? || blobs::reseal(db, seal, key)?);
            match step() {
                Ok(true) => Ok(Ok(false)),
                Ok(false) => {
                    db.write(query!("DELETE FROM keys WHERE id = $1", key.0));
                    Ok(Ok(true))
                }
                // A row that does not open is no reason to end the epoch.
                Err(damage @ StoreError::Damaged(_)) => Ok(Err(damage)),
                Err(error) => Err(error),
            }
        })??;
        leader.outgoing.pop_if(|_| retired);
        Ok(())
    }

    fn check_lead(&self) -> Result<(), StoreError> {
        match &self.role {
            Role::Leader(leader) => leader.pulse.tenure.check(),
            Role::Disconnected | Role::Standby(_) => Err(StoreError::Standby),
        }
    }

    fn recover(&mut self) -> Result<(), StoreError> {
        self.reader.serve(None);
        let mut db = match std::mem::replace(&mut self.role, Role::Disconnected) {
            Role::Standby(db) => *db,
            earlier => {
                drop(earlier);
                Connection::open(&self.server, STARTING)?
            }
        };
        db.answer_timeout = AnswerTimeout::For(SHORTEST_TERM);
        // One that could not serve must not take the lead from one that could.
        schema::verify(&mut db, &self.seal)?;
        let Some(tenure) = self.candidate.stand(&mut db)? else {
            self.role = Role::Standby(Box::new(db));
            return Err(StoreError::Standby);
        };
        let pulse = Pulse::start(self.server.clone(), tenure, self.candidate.pace.clone())?;
        let leader = Leader::new(db, pulse, &self.seal)?;
        self.reader.serve(Some(leader.pulse.tenure.clone()));
        self.role = Role::Leader(Box::new(leader));
        Ok(())
    }

    fn resigner(&self) -> Box<dyn Fn() + Send> {
        let reader = self.reader.clone();
        Box::new(move || reader.tenure().iter().for_each(|tenure| tenure.end()))
    }

    fn room(&mut self) -> Result<u64, StoreError> {
        // PostgreSQL does not tell. A commit that finds no room does.
        Ok(u64::MAX)
    }

    fn reader(&self) -> Arc<dyn Reader> {
        self.reader.clone()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.reader.serve(None);
        if let Role::Leader(leader) = std::mem::replace(&mut self.role, Role::Disconnected) {
            leader.pulse.resign();
        }
    }
}
