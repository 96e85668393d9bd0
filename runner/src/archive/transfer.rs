//! Archives to and from the scheduler's `Blobs` service.

use std::{io, os::unix::fs::FileExt, path::Path};

use ring::digest::{Context, SHA256};
use tokio::{io::AsyncWriteExt, sync::mpsc};
use tokio_stream::wrappers::ReceiverStream;
use windlass_proto::{
    CHUNK_BYTES,
    connect::Authorized,
    v1::{BlobChunk, DownloadRequest, FindMissingRequest, blobs_client::BlobsClient},
};

use super::{Archive, ArchiveError, digest_text};
use crate::process::Reach;

/// Whether the scheduler has the archive named `digest`.
pub(crate) async fn is_stored(channel: Authorized, digest: &str) -> Result<bool, ArchiveError> {
    let request = FindMissingRequest { digests: vec![digest.to_owned()] };
    let missing = BlobsClient::new(channel).find_missing(request).await;
    Ok(missing.map_err(ArchiveError::Transfer)?.into_inner().digests.is_empty())
}

/// Stores `archive` on the scheduler, unless it is there already. Safe to repeat.
pub async fn upload(channel: Authorized, archive: &Archive) -> Result<(), ArchiveError> {
    if is_stored(channel.clone(), &archive.digest).await? {
        return Ok(());
    }

    let (chunks, stream) = mpsc::channel(2);
    let (file, size) = (archive.file.try_clone().map_err(ArchiveError::Stream)?, archive.size);
    let reading = tokio::task::spawn_blocking(move || {
        for offset in (0..size).step_by(CHUNK_BYTES) {
            let mut data = vec![0; (size - offset).min(CHUNK_BYTES as u64) as usize];
            file.read_exact_at(&mut data, offset)?;
            if chunks.blocking_send(BlobChunk { data: data.into() }).is_err() {
                break;
            }
        }
        io::Result::Ok(())
    });
    let stored = BlobsClient::new(channel).upload(ReceiverStream::new(stream)).await;
    let stored = stored.map_err(ArchiveError::Transfer)?.into_inner();
    reading.await.map_err(io::Error::other).flatten().map_err(ArchiveError::Stream)?;
    verify(&archive.digest, stored.digest)
}

/// Writes the archive named `digest` to a new file at `path`, and checks that it is that archive.
pub async fn download(channel: Authorized, digest: &str, path: &Path) -> Result<(), ArchiveError> {
    let request = DownloadRequest { digest: digest.to_owned() };
    let response = BlobsClient::new(channel).download(request).await;
    let mut chunks = response.map_err(ArchiveError::Transfer)?.into_inner();
    let file = path.parent().map_or(Reach::MACHINE, Reach::of).create(path);
    let mut file = tokio::fs::File::from(file.map_err(ArchiveError::Stream)?);
    let mut context = Context::new(&SHA256);
    while let Some(chunk) = chunks.message().await.map_err(ArchiveError::Transfer)? {
        context.update(&chunk.data);
        file.write_all(&chunk.data).await.map_err(ArchiveError::Stream)?;
    }
    file.flush().await.map_err(ArchiveError::Stream)?;
    verify(digest, digest_text(context))
}

fn verify(expected: &str, actual: String) -> Result<(), ArchiveError> {
    if expected == actual {
        return Ok(());
    }
    Err(ArchiveError::Digest { expected: expected.to_owned(), actual })
}
