//! Becoming the leader, and staying it.

use std::{
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use super::{
    Server,
    connection::{AnswerTimeout, BEGIN, COMMIT, Connection, Query, query},
    pace::{Pace, SHORTEST_TERM, SLOWEST_WRITE},
    tenure::Tenure,
};
use crate::{random, store::StoreError};

const BEAT: Duration = Duration::from_millis(500);
const RESIGNING: Duration = Duration::from_millis(400);

/// A leader that froze or was cut off within a transaction would hold its locks for ever.
const EVICT: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_locks, leader
    WHERE epoch = $1 AND (beats = $2 OR holder = $3)
      AND relation = 'leader'::regclass AND mode = 'RowShareLock' AND pid <> pg_backend_pid()
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

const TAKE: &str = "
    UPDATE leader SET epoch = epoch + 1, holder = $3, term = $4
    WHERE epoch = $1 AND (beats = $2 OR holder = $3) RETURNING epoch";

const RENEW: &str = "
    UPDATE leader SET beats = beats + 1, term = $3
    WHERE epoch = $1 AND holder = $2 RETURNING epoch";

const RESIGN: &str =
    "UPDATE leader SET holder = NULL WHERE epoch = $1 AND holder = $2 RETURNING epoch";

/// One scheduler's part in the elections.
pub(super) struct Candidate {
    pub pace: Arc<Pace>,
    id: i64,
    /// The leader's epoch and beats, and since when they have been so.
    seen: Option<((i64, i64), Instant)>,
}

impl Candidate {
    pub fn new() -> Result<Self, StoreError> {
        let pace = Arc::new(Pace::new(Instant::now()));
        Ok(Self { pace, id: i64::from_le_bytes(random::bytes()?), seen: None })
    }

    /// Starts a new epoch, unless another scheduler may still be leading. By then every
    /// transaction of an earlier one has ended or will fail, this scheduler's own included.
    pub fn stand(&mut self, db: &mut Connection) -> Result<Option<Tenure>, StoreError> {
        let leader =
            db.collect(query!("SELECT epoch, beats, holder, term FROM leader"), |row| {
                let term = Duration::from_millis(row.try_get::<_, i64>(3)?.unsigned_abs());
                Ok(((row.try_get(0)?, row.try_get(1)?), row.try_get::<_, Option<i64>>(2)?, term))
            })?;
        let &[(pulse @ (epoch, beats), holder, held_for)] = &leader[..] else {
            return Err(StoreError::Damaged("the table `leader` must have one row".into()));
        };
        self.seen.take_if(|(seen, _)| *seen != pulse);
        let (_, since) = *self.seen.get_or_insert((pulse, Instant::now()));
        if holder.is_some_and(|holder| holder != self.id) && since.elapsed() < held_for {
            return Ok(None);
        }

        let asked = Instant::now();
        let term = self.pace.term(asked);
        let evict = query!(EVICT, epoch, beats, self.id);
        let take = query!(TAKE, epoch, beats, self.id, millis(term));
        let won = update_leader(db, &self.pace, [evict, take])?;
        Ok(won.map(|epoch| Tenure::new(epoch, self.id, asked, term)))
    }
}

/// Renews a tenure, on a thread and a connection of its own, so that no long commit or load costs
/// the lead. Dropping it ends the tenure.
pub(super) struct Pulse {
    pub tenure: Arc<Tenure>,
    resign: mpsc::Sender<()>,
    stopped: mpsc::Receiver<()>,
}

impl Pulse {
    pub fn start(server: Server, tenure: Tenure, pace: Arc<Pace>) -> Result<Self, StoreError> {
        let (tenure, (resign, resigned)) = (Arc::new(tenure), mpsc::channel());
        let (held, (stop, stopped)) = (tenure.clone(), mpsc::channel());
        thread::Builder::new().name("pulse".into()).spawn(move || {
            if let Err(error) = beat(&server, &held, &pace, &resigned) {
                tracing::warn!(%error, epoch = held.epoch, "the term as the leader is over");
            }
            held.end();
            let _ = stop.send(());
        })?;
        Ok(Self { tenure, resign, stopped })
    }

    /// Lets a standby take over at once, if the database answers soon.
    pub fn resign(self) {
        let _ = self.resign.send(());
        let _ = self.stopped.recv_timeout(RESIGNING);
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        self.tenure.end();
    }
}

fn beat(
    server: &Server,
    tenure: &Tenure,
    pace: &Pace,
    resigned: &mpsc::Receiver<()>,
) -> Result<(), StoreError> {
    let mut db = Connection::open(server, AnswerTimeout::For(SLOWEST_WRITE))?;
    loop {
        let asked = Instant::now();
        let term = pace.term(asked);
        tenure.limit(asked, term);
        tenure.check()?;
        let renew = query!(RENEW, tenure.epoch, tenure.holder, millis(term));
        update_leader(&mut db, pace, [renew])?.ok_or(StoreError::Deposed)?;
        tenure.renew(asked, term);
        match resigned.recv_timeout(BEAT.saturating_sub(asked.elapsed())) {
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Ok(()) => break,
        }
    }
    tenure.end();
    update_leader(&mut db, pace, [query!(RESIGN, tenure.epoch, tenure.holder)]).map(drop)
}

/// Commits some statements, and gives the epoch that the last returns, if it does.
///
/// The answer is awaited even once the term is over, to learn how long the next must be. The server
/// times the write, so that a frozen scheduler or a cut network lengthens no term.
fn update_leader<const N: usize>(
    db: &mut Connection,
    pace: &Pace,
    statements: [Query; N],
) -> Result<Option<i64>, StoreError> {
    const CLOCK: &str = "SELECT extract(epoch FROM clock_timestamp())::float8";
    // If the COMMIT never arrived, the row would stay locked against every election.
    const DEADLINE: &str = "SET LOCAL idle_in_transaction_session_timeout = '1s'";

    let mut queries = vec![query!(CLOCK), query!(BEGIN), query!(DEADLINE)];
    queries.extend(statements.into_iter().chain([query!(COMMIT), query!(CLOCK)]));
    db.answer_timeout = AnswerTimeout::For(SLOWEST_WRITE);
    let answers = db.pipeline(&queries)?;
    let [began, .., updated, _, ended] = &answers[..] else {
        unreachable!("each query has an answer")
    };
    if let Some((began, ended)) = began.first().zip(ended.first()) {
        let seconds = ended.try_get::<_, f64>(0)? - began.try_get::<_, f64>(0)?;
        let took = Duration::try_from_secs_f64(seconds).unwrap_or_default();
        pace.note(took, Instant::now());
        if took > SHORTEST_TERM / 2 {
            let term = pace.term(Instant::now());
            tracing::warn!(?took, ?term, "the database is slow to write; the term is longer now");
        }
    }
    Ok(updated.first().map(|row| row.try_get(0)).transpose()?)
}

/// Rounded up, so that a standby never waits less than the leader counts on.
fn millis(term: Duration) -> i64 {
    term.as_millis() as i64 + 1
}
