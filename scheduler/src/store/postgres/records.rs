//! The core's records and the Terraform states: one row each.

use std::collections::{BTreeMap, HashMap};

use tokio_postgres::Row;
use windlass_core::{Change, Generation, Name, Record, RunNumber, Uid};

use super::{
    connection::{Connection, query},
    transaction::{Transaction, array},
};
use crate::{
    states::StatesByTask,
    store::{
        Batch, Seal, StoreError,
        row::{
            Address, ITEM, RESEALED_RECORDS, RESOURCE, REVISION, RUN, RUN_SPEC, RecordRow, SPEC,
            STATES, TASK, column,
        },
        seal::KeyId,
    },
};

/// For how many resources a load reads runs at once.
const READ_AHEAD: i64 = 500;

/// A resource's rows of one kind whose number is below a bound, but for one.
struct Span {
    kind: i64,
    resource: i64,
    below: i64,
    except: Option<i64>,
}

/// What a batch's changes come to, if all removals are made before all puts.
#[derive(Default)]
struct Net {
    deletes: Vec<Address>,
    spans: Vec<Span>,
    puts: BTreeMap<Address, RecordRow>,
}

impl Net {
    fn put(&mut self, row: RecordRow) {
        self.puts.insert(row.address.clone(), row);
    }

    fn delete(&mut self, address: Address) {
        self.puts.remove(&address);
        self.deletes.push(address);
    }

    fn clear(&mut self, kinds: &[i64], uid: Uid, below: i64, except: Option<i64>) {
        let resource = column(uid);
        for &kind in kinds {
            let at = |number| Address { kind, resource, number, ..Address::default() };
            let undone = self.puts.extract_if(at(0)..at(below), |it, _| Some(it.number) != except);
            undone.for_each(drop);
            self.spans.push(Span { kind, resource, below, except });
        }
    }
}

/// Queues a batch's changes and states, in a number of statements that does not grow with them.
pub(super) fn write(db: &mut Transaction, seal: &Seal, batch: &Batch) -> Result<(), StoreError> {
    let mut net = Net::default();
    for change in &batch.changes {
        match *change {
            Change::Put(ref record) => net.put(RecordRow::of_record(record, seal)?),
            Change::Delete(ref key) => net.delete(Address::of(key)),
            Change::PruneRuns { uid, below, except } => {
                net.clear(
                    &[RUN, TASK, RUN_SPEC],
                    uid,
                    below.0.into(),
                    except.map(|run| run.0.into()),
                );
            }
            Change::DeleteResource(uid) => {
                net.clear(
                    &[RESOURCE, SPEC, ITEM, REVISION, RUN, TASK, RUN_SPEC],
                    uid,
                    i64::MAX,
                    None,
                );
            }
        }
    }
    for shelf in &batch.states {
        net.put(RecordRow::of_states(shelf, seal)?);
    }
    if !net.deletes.is_empty() {
        delete(db, &net.deletes);
    }
    if !net.spans.is_empty() {
        clear(db, net.spans);
    }
    put(db, net.puts.into_values().collect());
    Ok(())
}

fn delete(db: &mut Transaction, rows: &[Address]) {
    db.write(query!(
        "DELETE FROM records r USING
         unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bytea[], $6::bytea[])
             AS d (kind, resource, number, task, scope, name)
         WHERE (r.kind, r.resource, r.number, r.task, r.label)
             = (d.kind, d.resource, d.number, d.task, label(d.scope, d.name))",
        array(rows, |it| it.kind),
        array(rows, |it| it.resource),
        array(rows, |it| it.number),
        array(rows, |it| it.task),
        array(rows, |it| it.scope.clone()),
        array(rows, |it| it.name.clone()),
    ));
}

fn clear(db: &mut Transaction, mut spans: Vec<Span>) {
    db.write(query!(
        "DELETE FROM records r USING unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[])
             AS s (kind, resource, below, kept)
         WHERE r.kind = s.kind AND r.resource = s.resource AND r.number < s.below
             AND r.number IS DISTINCT FROM s.kept",
        array(&spans, |it| it.kind),
        array(&spans, |it| it.resource),
        array(&spans, |it| it.below),
        array(&spans, |it| it.except),
    ));
    spans.retain(|span| span.kind == RUN);
    db.drop_logs(query!(
        "DELETE FROM logs l USING unnest($1::bigint[], $2::bigint[], $3::bigint[])
             AS s (resource, below, kept)
         WHERE l.resource = s.resource AND l.run < s.below AND l.run IS DISTINCT FROM s.kept
         RETURNING l.bytes",
        array(&spans, |it| it.resource),
        array(&spans, |it| it.below),
        array(&spans, |it| it.except),
    ));
}

fn put(db: &mut Transaction, rows: Vec<RecordRow>) {
    if rows.is_empty() {
        return;
    }
    db.write(query!(
        "INSERT INTO records (kind, resource, number, task, scope, name, key, checksum, body)
         SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bytea[],
             $6::bytea[], $7::bigint[], $8::bigint[], $9::bytea[])
         ON CONFLICT ON CONSTRAINT records_pkey DO UPDATE
         SET key = excluded.key, checksum = excluded.checksum, body = excluded.body",
        array(&rows, |it| it.address.kind),
        array(&rows, |it| it.address.resource),
        array(&rows, |it| it.address.number),
        array(&rows, |it| it.address.task),
        array(&rows, |it| it.address.scope.clone()),
        array(&rows, |it| it.address.name.clone()),
        array(&rows, |it| it.key.0),
        array(&rows, |it| it.checksum),
        rows.into_iter().map(|it| it.body).collect::<Vec<_>>(),
    ));
}

/// Encrypts some of the rows that `key` sealed again, and says whether there were any.
pub(super) fn reseal(db: &mut Transaction, seal: &Seal, key: KeyId) -> Result<bool, StoreError> {
    let sql = "SELECT * FROM records WHERE key <> 0 AND key = $1 LIMIT $2";
    let rows = db.read(query!(sql, key.0, RESEALED_RECORDS))?;
    put(db, rows.iter().map(|row| read(row)?.resealed(seal)).collect::<Result<_, _>>()?);
    Ok(!rows.is_empty())
}

pub(super) fn all_but_runs(db: &mut Connection, seal: &Seal) -> Result<Vec<Record>, StoreError> {
    let sql = "SELECT * FROM records WHERE kind < $1 ORDER BY kind, resource";
    db.collect(query!(sql, RUN), |row| read(&row)?.into_record(seal))
}

pub(super) fn states(
    db: &mut Connection,
    seal: &Seal,
) -> Result<Vec<(Name, StatesByTask)>, StoreError> {
    let sql = "SELECT * FROM records WHERE kind = $1";
    db.collect(query!(sql, STATES), |row| read(&row)?.into_states(seal))
}

pub(super) fn run(
    db: &mut Connection,
    seal: &Seal,
    uid: Uid,
    number: RunNumber,
) -> Result<Vec<Record>, StoreError> {
    let sql = "SELECT * FROM records WHERE kind IN ($1, $2) AND resource = $3 AND number = $4
               ORDER BY kind, task";
    let select = query!(sql, RUN, TASK, column(uid), i64::from(number.0));
    db.collect(select, |row| read(&row)?.into_record(seal))
}

pub(super) fn run_headers(
    db: &mut Connection,
    seal: &Seal,
    uid: Uid,
    below: RunNumber,
    limit: u32,
) -> Result<Vec<Record>, StoreError> {
    let sql = "SELECT * FROM records WHERE kind = $1 AND resource = $2 AND number < $3
               ORDER BY number DESC LIMIT $4";
    let select = query!(sql, RUN, column(uid), i64::from(below.0), i64::from(limit));
    db.collect(select, |row| read(&row)?.into_record(seal))
}

pub(super) fn run_spec(
    db: &mut Connection,
    seal: &Seal,
    uid: Uid,
    generation: Generation,
) -> Result<Option<Record>, StoreError> {
    let sql = "SELECT * FROM records WHERE kind = $1 AND resource = $2 AND task = $3 LIMIT 1";
    let select = query!(sql, RUN_SPEC, column(uid), i64::from(generation.0));
    let mut found: Vec<_> = db.collect(select, |row| read(&row)?.into_record(seal))?;
    Ok(found.pop())
}

/// A load asks for the latest run of one resource after another. This fetches those of the next
/// few hundred in one round trip. Any write makes it stale.
#[derive(Default)]
pub(super) struct ReadAhead {
    /// The last resource that was fetched.
    through: Option<i64>,
    /// By resource and number.
    runs: HashMap<(i64, i64), Vec<RecordRow>>,
}

impl ReadAhead {
    pub fn run(
        &mut self,
        db: &mut Connection,
        seal: &Seal,
        uid: Uid,
        number: RunNumber,
    ) -> Result<Vec<Record>, StoreError> {
        if self.through < Some(column(uid)) {
            self.fetch(db, column(uid))?;
        }
        match self.runs.remove(&(column(uid), number.0.into())) {
            Some(rows) => rows.into_iter().map(|row| row.into_record(seal)).collect(),
            None => run(db, seal, uid, number),
        }
    }

    fn fetch(&mut self, db: &mut Connection, first: i64) -> Result<(), StoreError> {
        *self = Self { through: Some(first), runs: HashMap::new() };
        let sql = "
            SELECT r.* FROM
                (SELECT resource FROM records WHERE kind = $1 AND resource >= $4
                 ORDER BY resource LIMIT $5) AS owner,
                LATERAL (SELECT number FROM records WHERE kind = $2 AND resource = owner.resource
                         ORDER BY number DESC LIMIT 1) AS latest,
                LATERAL (SELECT * FROM records WHERE kind IN ($2, $3)
                         AND resource = owner.resource AND number = latest.number
                         ORDER BY kind, task) AS r";
        db.each(query!(sql, RESOURCE, RUN, TASK, first, READ_AHEAD), |row| {
            let row = read(&row)?;
            let Address { resource, number, .. } = row.address;
            self.through = self.through.max(Some(resource));
            self.runs.entry((resource, number)).or_default().push(row);
            Ok(())
        })
    }
}

fn read(row: &Row) -> Result<RecordRow, StoreError> {
    Ok(RecordRow {
        address: Address {
            kind: row.try_get(0)?,
            resource: row.try_get(1)?,
            number: row.try_get(2)?,
            task: row.try_get(3)?,
            scope: row.try_get(4)?,
            name: row.try_get(5)?,
        },
        key: KeyId(row.try_get(6)?),
        checksum: row.try_get(7)?,
        body: row.try_get(8)?,
    })
}
