//! The `Blobs` service.

use std::time::Duration;

use bytes::BytesMut;
use ring::digest::{Context, SHA256};
use tonic::{Code, Request, Response, Status, Streaming, codegen::BoxStream};
use windlass_core::Digest;
use windlass_proto::{
    CHUNK_BYTES,
    v1::{self, blobs_server::Blobs},
};
use windlass_spec::limits::SOURCE_BYTES;

use super::{Api, outlet};
use crate::{
    access, digest,
    engine::{Engine, seconds},
    random,
    refusal::{self, invalid},
    store::{BlobWrite, UploadId},
};

/// How long an upload may take over one part: well under the hour after which it is swept away.
const PART_TIME: Duration = Duration::from_secs(600);

#[tonic::async_trait]
impl Blobs for Api {
    async fn find_missing(
        &self,
        request: Request<v1::FindMissingRequest>,
    ) -> Result<Response<v1::FindMissingResponse>, Status> {
        let (caller, it) = access::open(request)?;
        let digests = it.digests.into_iter();
        let digests = digests.map(|text| checked("digests", text)).collect::<Result<_, _>>()?;
        let digests = self.missing_blobs(&caller, digests).await?;
        Ok(Response::new(v1::FindMissingResponse { digests }))
    }

    async fn upload(
        &self,
        request: Request<Streaming<v1::BlobChunk>>,
    ) -> Result<Response<v1::Blob>, Status> {
        let (caller, mut chunks) = access::open(request)?;
        let id = UploadId(i64::from_le_bytes(random::bytes()?));
        let mut unfinished = Unfinished(&self.engine, Some(id));
        let (mut hash, mut size) = (Context::new(&SHA256), 0);
        let (mut buffer, mut index) = (BytesMut::new(), 0);
        loop {
            let filled = tokio::time::timeout(PART_TIME, fill(&mut buffer, &mut chunks)).await;
            let last = filled.map_err(|_| Status::deadline_exceeded("the upload stalled"))??;
            let data = buffer.split_to(buffer.len().min(CHUNK_BYTES)).freeze();
            size += data.len() as u64;
            if size > SOURCE_BYTES {
                return Err(invalid("data", "the archive is over the limit of 256 MiB"));
            }
            hash.update(&data);
            let (upload, time) = (id, seconds(self.engine.clock.now()));
            let part = BlobWrite::Part { upload, index, data, time };
            if last {
                let blob = v1::Blob { digest: digest::of(hash.finish()), size };
                let finish = BlobWrite::Finish { upload, digest: blob.digest.clone(), time };
                self.engine.write_blobs(vec![part, finish]).await?;
                unfinished.1 = None;
                caller.note_upload(&blob.digest);
                return Ok(Response::new(blob));
            }
            self.engine.write_blobs(vec![part]).await?;
            index += 1;
        }
    }

    type DownloadStream = BoxStream<v1::BlobChunk>;

    async fn download(
        &self,
        request: Request<v1::DownloadRequest>,
    ) -> Result<Response<Self::DownloadStream>, Status> {
        let (caller, it) = access::open(request)?;
        let (api, digest) = (self.clone(), checked("digest", it.digest)?);
        let wanted = Digest(digest.clone());
        let allowed = self.engine.read(move |view| match caller.may_download(view, &wanted) {
            true => Ok(()),
            false => Err(caller.denied(format!("reaches nothing that uses the archive {wanted}"))),
        });
        allowed.await?;
        Ok(outlet::stream(|outlet| async move {
            for index in 0.. {
                let wanted = digest.clone();
                let part = api.stored(move |reader| reader.blob_part(&wanted, index)).await?;
                let part = part.ok_or_else(|| {
                    refusal::status(Code::NotFound, format!("no archive {digest} is stored"))
                })?;
                outlet.send_piece(v1::BlobChunk { data: part.data.into() }).await?;
                if part.last {
                    break;
                }
            }
            Ok(())
        }))
    }
}

/// Reads until `buffer` holds more than one part. Returns whether the stream ended first.
async fn fill(
    buffer: &mut BytesMut,
    chunks: &mut Streaming<v1::BlobChunk>,
) -> Result<bool, Status> {
    while buffer.len() <= CHUNK_BYTES {
        let Some(chunk) = chunks.message().await? else {
            return Ok(true);
        };
        buffer.extend_from_slice(&chunk.data);
    }
    Ok(false)
}

/// Drops the parts of an upload that failed or whose client left.
struct Unfinished<'a>(&'a Engine, Option<UploadId>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if let Some(upload) = self.1 {
            drop(self.0.write_blobs(vec![BlobWrite::Abandon(upload)]));
        }
    }
}

fn checked(field: &str, text: String) -> Result<String, Status> {
    let digest = digest::parse(text).map_err(|error| invalid(field, error.to_string()))?;
    Ok(digest.0)
}
