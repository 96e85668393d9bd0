//! What the journal records, and its encoding as the body of a frame.

use std::{fs::File, io, sync::Arc};

use bytes::Bytes;
use prost::Message;
use windlass_proto::v1::{AttemptResult, Checkpoint};

use super::{
    chunk::{Chunk, Span},
    seal::Seal,
};
use crate::{ids::AttemptId, process::Root};

/// One thing that happened to an attempt.
#[derive(Clone)]
pub enum Event {
    Started,
    Spawned(Root),
    Checkpoint(Checkpoint),
    Log(Arc<Chunk>),
    /// The scheduler has every line below this one.
    LogStored(u64),
    Ended(Box<AttemptResult>),
    /// The scheduler has the result.
    Settled,
}

#[derive(Message)]
struct Record {
    #[prost(string, tag = "1")]
    attempt: String,
    #[prost(oneof = "Body", tags = "2, 3, 4, 5, 6, 7, 8")]
    body: Option<Body>,
    /// A chunk's lines. It has the highest tag, so it ends the frame and can be read back alone.
    #[prost(bytes = "bytes", tag = "100")]
    text: Bytes,
}

#[derive(prost::Oneof)]
enum Body {
    #[prost(message, tag = "2")]
    Started(()),
    #[prost(message, tag = "3")]
    Spawned(Root),
    #[prost(bytes = "vec", tag = "4")]
    SealedCheckpoint(Vec<u8>),
    #[prost(message, tag = "5")]
    Log(Span),
    #[prost(uint64, tag = "6")]
    LogStored(u64),
    #[prost(bytes = "vec", tag = "7")]
    SealedResult(Vec<u8>),
    #[prost(message, tag = "8")]
    Settled(()),
}

pub fn encode(attempt: &AttemptId, event: &Event, seal: &Seal) -> io::Result<Vec<u8>> {
    let mut text = Bytes::new();
    let body = match event {
        Event::Started => Body::Started(()),
        Event::Spawned(root) => Body::Spawned(root.clone()),
        Event::Checkpoint(saved) => Body::SealedCheckpoint(seal.seal(saved.encode_to_vec())?),
        Event::Log(chunk) => {
            text = chunk.text()?;
            Body::Log(chunk.span.clone())
        }
        Event::LogStored(next_line) => Body::LogStored(*next_line),
        Event::Ended(result) => Body::SealedResult(seal.seal(result.encode_to_vec())?),
        Event::Settled => Body::Settled(()),
    };
    Ok(Record { attempt: attempt.to_string(), body: Some(body), text }.encode_to_vec())
}

/// Reads the body of the frame that ends at offset `end` of `file`.
pub fn decode(
    body: Vec<u8>,
    file: &Arc<File>,
    end: u64,
    seal: &Seal,
) -> Result<(AttemptId, Event), &'static str> {
    const UNREADABLE: &str = "is not one that a runner writes";
    let record = Record::decode(Bytes::from(body)).map_err(|_| UNREADABLE)?;
    let event = match record.body.ok_or(UNREADABLE)? {
        Body::Started(()) => Event::Started,
        Body::Spawned(root) => Event::Spawned(root),
        Body::SealedCheckpoint(sealed) => Event::Checkpoint(unseal(sealed, seal)?),
        Body::Log(span) => Event::Log(Arc::new(Chunk::on_disk(span, record.text.len(), file, end))),
        Body::LogStored(next_line) => Event::LogStored(next_line),
        Body::SealedResult(sealed) => Event::Ended(unseal(sealed, seal)?),
        Body::Settled(()) => Event::Settled,
    };
    Ok((record.attempt.as_str().into(), event))
}

fn unseal<M: Message + Default>(mut sealed: Vec<u8>, seal: &Seal) -> Result<M, &'static str> {
    let message = seal.open(&mut sealed).and_then(|bytes| M::decode(bytes).ok());
    message.ok_or("was not sealed with journal.key")
}
