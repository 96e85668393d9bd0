//! What an attempt stores for the task's later attempts: the envelope around a driver's state, and
//! its way to the scheduler.

use std::{
    io::{self, Read},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use flate2::{
    Compression,
    bufread::{DeflateDecoder, DeflateEncoder},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use tokio::sync::watch;
use windlass_proto::v1::{Checkpoint, runner_message::Body};

use super::{DriverError, Stop};
use crate::{ids::AttemptId, services::Services};

/// A new field of a driver's state needs a default. Any other change raises this.
const VERSION: u32 = 1;
/// Up to this size a checkpoint stays plain, which runners of every release can read.
const PLAIN_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    #[serde(flatten)]
    state: T,
}

/// Set in place of the state, if the whole envelope is compressed within another.
#[derive(Serialize, Deserialize)]
struct Compressed {
    /// In base64.
    deflated: Option<String>,
}

/// Why a stored checkpoint is of no use to this runner.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("the task's checkpoint was written by a newer runner; upgrade this one")]
    Newer,
    #[error(
        "the task's checkpoint is damaged, or was written for another kind; give the task its \
         former kind"
    )]
    Foreign,
}

impl From<Unreadable> for DriverError {
    fn from(error: Unreadable) -> Self {
        match error {
            // The next attempt may reach a newer runner.
            Unreadable::Newer => Self::transient(error),
            Unreadable::Foreign => Self::fatal(error),
        }
    }
}

/// The stored form of `state`, which is a struct.
pub fn encode(state: &impl Serialize) -> Bytes {
    let plain = json!(Envelope { version: VERSION, state }).to_string();
    let deflated = (plain.len() > PLAIN_BYTES).then(|| deflate(&plain).ok()).flatten();
    if deflated.is_none() {
        return plain.into();
    }
    // The version tells a runner that knows no compression to ask for an upgrade.
    json!(Envelope { version: VERSION + 1, state: Compressed { deflated } }).to_string().into()
}

fn deflate(plain: &str) -> io::Result<String> {
    let mut deflated = Vec::new();
    DeflateEncoder::new(plain.as_bytes(), Compression::fast()).read_to_end(&mut deflated)?;
    Ok(BASE64_STANDARD.encode(deflated))
}

fn inflate(text: &str) -> Option<Vec<u8>> {
    let (deflated, mut plain) = (BASE64_STANDARD.decode(text).ok()?, Vec::new());
    DeflateDecoder::new(&deflated[..]).read_to_end(&mut plain).ok()?;
    Some(plain)
}

/// `None` if the task has stored nothing.
pub fn decode<T: DeserializeOwned>(stored: &[u8]) -> Result<Option<T>, Unreadable> {
    if stored.is_empty() {
        return Ok(None);
    }
    let header: Envelope<Compressed> =
        serde_json::from_slice(stored).map_err(|_| Unreadable::Foreign)?;
    if let Some(deflated) = header.state.deflated {
        return decode(&inflate(&deflated).ok_or(Unreadable::Foreign)?);
    }
    if header.version > VERSION {
        return Err(Unreadable::Newer);
    }
    serde_json::from_slice(stored).map(Some).map_err(|_| Unreadable::Foreign)
}

/// Numbers and sends the checkpoints of one attempt.
pub struct Checkpoints {
    services: Arc<Services>,
    id: AttemptId,
    /// An attempt that only looks stores nothing.
    is_kept: bool,
    sent: u64,
    stored: watch::Sender<u64>,
}

impl Checkpoints {
    pub(super) fn new(
        services: Arc<Services>,
        id: AttemptId,
        stored: watch::Sender<u64>,
        is_kept: bool,
    ) -> Self {
        Self { services, id, is_kept, sent: 0, stored }
    }

    /// As [`Self::send`], for a checkpoint that has no outputs.
    pub fn send_state(&mut self, state: &impl Serialize) {
        self.send(Checkpoint { data: encode(state), ..Checkpoint::default() });
    }

    /// Journals and sends `content`. It reaches the scheduler ahead of the attempt's result.
    pub fn send(&mut self, content: Checkpoint) {
        if !self.is_kept {
            return;
        }
        self.sent += 1;
        let checkpoint =
            Checkpoint { attempt_id: self.id.to_string(), sequence: self.sent, ..content };
        self.services.journal.checkpoint(&self.id, checkpoint.clone());
        self.services.link.send(Body::Checkpoint(checkpoint));
    }

    /// Waits until the scheduler has stored all that were sent.
    pub async fn stored(&self, stop: &Stop) -> Result<(), DriverError> {
        let mut stored = self.stored.subscribe();
        let acknowledged = async { stored.wait_for(|&stored| stored >= self.sent).await.is_ok() };
        stop.unless_requested(acknowledged).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Job {
        id: u64,
    }

    #[test]
    fn a_state_is_stored_beside_the_version() {
        assert_eq!(encode(&Job { id: 7 }), r#"{"id":7,"version":1}"#);
        assert_eq!(decode(br#"{"version":1,"id":7}"#).unwrap(), Some(Job { id: 7 }));
        assert_eq!(decode::<Job>(b"").unwrap(), None);
    }

    #[test]
    fn a_large_state_is_compressed() {
        let names: Vec<_> = (0..100_000).map(|number| format!("team/settings-{number}")).collect();
        let stored = encode(&json!({"names": names}));
        assert!(stored.len() < PLAIN_BYTES);
        let read: serde_json::Value = decode(&stored).unwrap().unwrap();
        assert_eq!(read["names"], json!(names));
        let damaged = br#"{"version":2,"deflated":"AAAA"}"#;
        assert!(matches!(decode::<Job>(damaged), Err(Unreadable::Foreign)));
    }

    #[test]
    fn a_checkpoint_that_cannot_be_read_is_not_taken_for_none() {
        assert!(matches!(decode::<Job>(br#"{"version":2,"id":7}"#), Err(Unreadable::Newer)));
        for stored in [r#"{"version":1,"other":7}"#, r#"{"id":7}"#, "{"] {
            assert!(matches!(decode::<Job>(stored.as_bytes()), Err(Unreadable::Foreign)));
        }
    }
}
