use ring::digest::{SHA256, digest};
use tonic::{Code, Status};
use windlass_proto::{
    CHUNK_BYTES,
    v1::{self, blobs_client::BlobsClient},
};

use super::rig::Rig;

async fn upload(rig: &Rig, data: &[u8]) -> Result<v1::Blob, Status> {
    let chunks = data.chunks(700_000).map(|it| v1::BlobChunk { data: it.to_vec().into() });
    let chunks = tokio_stream::iter(chunks.collect::<Vec<_>>());
    Ok(BlobsClient::new(rig.admin.clone()).upload(chunks).await?.into_inner())
}

#[tokio::test]
async fn a_blob_of_any_size_comes_back_under_its_digest() {
    let rig = Rig::start().await;
    let mut blobs = BlobsClient::new(rig.admin.clone());
    for size in [0, CHUNK_BYTES, CHUNK_BYTES + 1] {
        let data: Vec<_> = (0..size).map(|at| (at % 251) as u8).collect();
        let digest = crate::digest::of(digest(&SHA256, &data));
        let ask = v1::FindMissingRequest { digests: vec![digest.clone()] };
        assert_eq!(
            blobs.find_missing(ask.clone()).await.unwrap().into_inner().digests,
            ask.digests
        );
        assert_eq!(upload(&rig, &data).await.unwrap().digest, digest);
        assert!(blobs.find_missing(ask).await.unwrap().into_inner().digests.is_empty());

        let mut chunks = blobs.download(v1::DownloadRequest { digest }).await.unwrap().into_inner();
        let mut back = Vec::new();
        while let Some(chunk) = chunks.message().await.unwrap() {
            back.extend(chunk.data);
        }
        assert!(back == data, "{size}");
    }
}

#[tokio::test]
async fn uploads_are_refused_while_the_disk_is_short() {
    let rig = Rig::start().await;
    rig.disk.lock().unwrap().full = true;
    assert_eq!(upload(&rig, b"x").await.unwrap_err().code(), Code::ResourceExhausted);
    rig.disk.lock().unwrap().full = false;
    assert_eq!(upload(&rig, b"x").await.unwrap().size, 1);
}
