//! Terraform state on its way to and from the scheduler.

mod spool;

use bytes::Bytes;
use serde::Deserialize;
use tonic::Status;
use windlass_proto::{
    CHUNK_BYTES,
    connect::Authorized,
    v1::{
        BlobChunk, OpenStateRequest, StateFile, WriteStateRequest, blobs_client::BlobsClient,
        work_states_client::WorkStatesClient,
    },
};

pub(crate) use self::spool::{Spool, left_over, store};
use crate::{archive::ArchiveError, ids::AttemptId, link::Link};

/// What every state file says of itself, also one that OpenTofu has encrypted.
#[derive(Clone, Debug, Deserialize)]
pub struct Header {
    /// The same in all versions of one state.
    pub lineage: String,
    /// Rises with each version.
    pub serial: u64,
}

/// Stores a state file among the scheduler's blobs. Safe to repeat.
pub async fn upload(channel: Authorized, header: Header, data: Bytes) -> Result<StateFile, Status> {
    let starts = (0..data.len()).step_by(CHUNK_BYTES);
    let chunks = starts.map(move |start| BlobChunk {
        data: data.slice(start..data.len().min(start + CHUNK_BYTES)),
    });
    let mut blobs = BlobsClient::new(channel);
    let blob = blobs.upload(tokio_stream::iter(chunks)).await?.into_inner();
    Ok(StateFile {
        digest: blob.digest,
        size: blob.size,
        lineage: header.lineage,
        serial: header.serial,
    })
}

/// Takes the lock of an attempt's state, and gives the main version. It waits through any outage,
/// so `None` is always the scheduler's own word.
pub(crate) async fn open(link: &Link, id: &AttemptId) -> Result<Option<StateFile>, ArchiveError> {
    link.transfer(|channel| async move {
        let request = OpenStateRequest { attempt_id: id.to_string() };
        let opened = WorkStatesClient::new(channel).open(request).await;
        Ok(opened.map_err(ArchiveError::Transfer)?.into_inner().file)
    })
    .await
}

/// Has the scheduler store a state, through any outage, and gives its version.
async fn deliver(
    link: &Link,
    request: &WriteStateRequest,
    data: &Bytes,
) -> Result<u32, ArchiveError> {
    let known = request.file.clone().unwrap_or_default();
    let header = &Header { lineage: known.lineage, serial: known.serial };
    link.transfer(|channel| async move {
        let file = upload(channel.clone(), header.clone(), data.clone()).await;
        let request = WriteStateRequest {
            file: Some(file.map_err(ArchiveError::Transfer)?),
            ..request.clone()
        };
        let written = WorkStatesClient::new(channel).write(request).await;
        Ok(written.map_err(ArchiveError::Transfer)?.get_ref().version)
    })
    .await
}
