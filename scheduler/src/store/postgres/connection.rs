//! One connection, for a thread that blocks.

use std::{
    cell::Cell, collections::HashMap, error::Error, future::poll_fn, iter, pin::pin, sync::Arc,
    task::Poll, time::Duration,
};

use tokio::{
    runtime::{self, Runtime},
    time::{Instant, sleep_until},
};
use tokio_postgres::{
    Client, Row, Statement,
    error::SqlState,
    types::{FromSqlOwned, ToSql},
};
use tokio_stream::StreamExt;

use super::{Server, hosts, tenure::Tenure};
use crate::store::StoreError;

/// A write outside `BEGIN READ WRITE` fails, so a pipeline whose `BEGIN` was cancelled writes
/// nothing. A plan that was kept from when a table was empty would scan it for long after.
/// A time limit that was set for the role or the database would fail a large load at every try.
const SETTINGS: &str = "
    SET search_path = windlass;
    SET default_transaction_read_only = on;
    SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_custom_plan;
    SET enable_seqscan = off;
    SET jit = off;
    SET client_min_messages = error;
    SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN ('statement_timeout',
        'lock_timeout', 'transaction_timeout', 'idle_session_timeout',
        'idle_in_transaction_session_timeout');
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

/// What `fence` raises.
const FENCED: &str = "WL001";

pub(super) const BEGIN: &str = "BEGIN READ WRITE";
pub(super) const COMMIT: &str = "COMMIT";

/// A statement and its parameters.
pub(super) struct Query(pub &'static str, pub Vec<Box<dyn ToSql + Sync>>);

macro_rules! query {
    ($sql:expr $(, $parameter:expr)* $(,)?) => {
        $crate::store::postgres::connection::Query($sql, vec![$(Box::new($parameter)),*])
    };
}
pub(super) use query;

impl Query {
    fn parameters(&self) -> Vec<&(dyn ToSql + Sync)> {
        self.1.iter().map(AsRef::as_ref).collect()
    }
}

/// How long a call waits for the server's answer, or for the next row of it.
#[derive(Clone)]
pub(super) enum AnswerTimeout {
    For(Duration),
    /// And no longer than the tenure lasts.
    While(Arc<Tenure>, Duration),
}

/// After any error it may be in the middle of something, and must be dropped.
pub(super) struct Connection {
    pub answer_timeout: AnswerTimeout,
    pub client: Client,
    statements: HashMap<&'static str, Statement>,
    driver: Driver,
    /// When the call began, or last got on.
    progressed: Cell<Instant>,
}

/// Does the connection's I/O on the calling thread, so that a commit wakes no other.
struct Driver(Option<Runtime>);

impl Driver {
    fn block_on<T>(&self, call: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("only a drop takes the runtime").block_on(call)
    }
}

impl Drop for Driver {
    /// A plain drop would wait for name look-ups, and panic within another runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Connection {
    pub fn open(server: &Server, answer_timeout: AnswerTimeout) -> Result<Self, StoreError> {
        let driver = Driver(Some(runtime::Builder::new_current_thread().enable_all().build()?));
        let client = driver.block_on(hosts::connect(server, SETTINGS))?;
        let progressed = Cell::new(Instant::now());
        Ok(Self { answer_timeout, client, statements: HashMap::new(), driver, progressed })
    }

    pub fn wait<T>(
        &self,
        call: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let (AnswerTimeout::For(limit) | AnswerTimeout::While(_, limit)) = self.answer_timeout;
        self.note_progress();
        let silence = async {
            while self.progressed.get().elapsed() < limit {
                sleep_until(self.progressed.get() + limit).await;
            }
            StoreError::Database(format!("PostgreSQL gave no answer in {limit:?}").into())
        };
        let deposed = async {
            let AnswerTimeout::While(tenure, _) = &self.answer_timeout else { return None };
            Some(tenure.ended().await)
        };
        self.driver.block_on(async {
            tokio::select! {
                biased;
                Some(error) = deposed => Err(error),
                error = silence => Err(error),
                outcome = call => outcome,
            }
        })
    }

    /// Gives the call that is being waited for its whole time again.
    pub fn note_progress(&self) {
        self.progressed.set(Instant::now());
    }

    /// Runs statements that have no parameters and are not worth preparing.
    pub fn script(&self, sql: &str) -> Result<(), StoreError> {
        self.wait(async { Ok(self.client.batch_execute(sql).await?) })
    }

    /// Sends all queries before it reads any answer, and gives the rows of each.
    pub fn pipeline(&mut self, queries: &[Query]) -> Result<Vec<Vec<Row>>, StoreError> {
        let prepare = |query: &Query| self.prepare(query.0);
        let statements = queries.iter().map(prepare).collect::<Result<Vec<_>, _>>()?;
        let parameters: Vec<_> = queries.iter().map(Query::parameters).collect();
        self.wait(async {
            let mut sent = Vec::new();
            for (statement, parameters) in statements.iter().zip(&parameters) {
                // The first poll queues a query. If that fails, no later `COMMIT` may be sent.
                let mut call = Box::pin(self.client.query(statement, parameters));
                let early = poll_fn(|context| Poll::Ready(call.as_mut().poll(context))).await?;
                sent.push((early, call));
            }
            let mut answers = Vec::new();
            for (early, call) in sent {
                answers.push(match early {
                    Poll::Ready(rows) => rows,
                    Poll::Pending => call.await?,
                });
            }
            Ok(answers)
        })
    }

    /// Hands each row over as it arrives.
    pub fn each(
        &mut self,
        query: Query,
        mut take: impl FnMut(Row) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let statement = self.prepare(query.0)?;
        self.wait(async {
            let mut rows = pin!(self.client.query_raw(&statement, query.parameters()).await?);
            while let Some(row) = rows.next().await {
                take(row?)?;
                self.note_progress();
            }
            Ok(())
        })
    }

    pub fn collect<T>(
        &mut self,
        query: Query,
        read: impl Fn(Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let mut all = Vec::new();
        self.each(query, |row| read(row).map(|value| all.push(value)))?;
        Ok(all)
    }

    /// The first column of a query that has one row.
    pub fn value<T: FromSqlOwned>(&mut self, query: Query) -> Result<T, StoreError> {
        let missing = StoreError::Damaged(format!("`{}` finds nothing", query.0));
        self.collect(query, |row| Ok(row.try_get(0)?))?.pop().ok_or(missing)
    }

    fn prepare(&mut self, sql: &'static str) -> Result<Statement, StoreError> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.wait(async { Ok(self.client.prepare(sql).await?) })?;
        self.statements.insert(sql, statement.clone());
        Ok(statement)
    }
}

/// An error with its causes, without the server's details, which may quote a row.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    if let Some(refusal) = error.as_db_error() {
        return refusal.message().to_owned();
    }
    let causes = iter::successors(Some(error as &dyn Error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        let text = format!("PostgreSQL: {}", describe(&error));
        match error.code() {
            Some(code) if code.code() == FENCED => Self::Deposed,
            Some(&SqlState::DISK_FULL) => Self::Full(text),
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => Self::Damaged(text),
            _ => Self::Database(text.into()),
        }
    }
}
