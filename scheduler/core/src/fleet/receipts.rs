//! The answers to recent requests, so that a repeated one takes effect once.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::{
    dispatch::Timers,
    model::{Change, Key, Receipt, Record, Refusal, Reply, RequestId, Time, Timer},
    stored::receipt_record,
};

const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// The most answers that are kept, counting an apply's once for each document. Past it the oldest
/// go early, so that a loop that applies a large fleet cannot fill the memory.
const MAX_WEIGHT: usize = 200_000;

const MAX_ID_BYTES: usize = 256;

fn weight(receipt: &Receipt) -> usize {
    match &receipt.reply {
        Reply::Applied(documents) => documents.len().max(1),
        _ => 1,
    }
}

/// Each requester has ids of their own, and so can neither read nor block another's answers.
fn key(requester: &str, request: &RequestId) -> String {
    format!("{requester}/{}", request.id)
}

#[derive(Default)]
pub(super) struct Receipts {
    by_id: BTreeMap<String, Receipt>,
    by_age: BTreeSet<(Time, String)>,
    weight: usize,
    armed: Option<Time>,
}

impl Receipts {
    /// The answer that a request has had already.
    pub fn recall(&self, requester: &str, request: &RequestId) -> Result<Option<Reply>, Refusal> {
        if request.id.len() > MAX_ID_BYTES {
            return Err(Refusal::Invalid(format!(
                "a request_id may have at most {MAX_ID_BYTES} bytes"
            )));
        }
        match self.by_id.get(&key(requester, request)) {
            Some(receipt) if receipt.fingerprint != request.fingerprint => {
                Err(Refusal::Invalid(format!(
                    "request_id `{}` has been used for another request; choose a new one",
                    request.id
                )))
            }
            receipt => Ok(receipt.map(|receipt| receipt.reply.clone())),
        }
    }

    /// Keeps an answer. [`Self::expire`] must follow.
    pub fn remember(
        &mut self,
        requester: &str,
        request: RequestId,
        reply: Reply,
        now: Time,
        changes: &mut Vec<Change>,
    ) {
        let key = key(requester, &request);
        let receipt = Receipt { time: now, fingerprint: request.fingerprint, reply };
        changes.push(Change::Put(receipt_record(&key, &receipt)));
        self.insert(key, receipt);
    }

    pub fn insert(&mut self, id: String, receipt: Receipt) {
        self.weight += weight(&receipt);
        self.by_age.insert((receipt.time, id.clone()));
        self.by_id.insert(id, receipt);
    }

    /// Forgets the answers that are too old or too many, and sets the timer for the next.
    pub fn expire(&mut self, now: Time, timers: &mut Timers, changes: &mut Vec<Change>) {
        while self
            .by_age
            .first()
            .is_some_and(|(time, _)| *time + KEPT_FOR <= now || self.weight > MAX_WEIGHT)
        {
            let Some((_, id)) = self.by_age.pop_first() else {
                break;
            };
            self.weight -= self.by_id.remove(&id).map_or(0, |receipt| weight(&receipt));
            changes.push(Change::Delete(Key::Receipt(id)));
        }
        if let Some(at) = self.armed.take() {
            timers.clear(at, Timer::Receipts);
        }
        self.armed = self.by_age.first().map(|(time, _)| *time + KEPT_FOR);
        if let Some(at) = self.armed {
            timers.set(at, Timer::Receipts);
        }
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.by_id.iter().map(|(id, receipt)| receipt_record(id, receipt))
    }
}
