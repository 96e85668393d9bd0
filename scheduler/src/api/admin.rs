//! The `Admin` service.

use tokio::{fs::File, io::AsyncReadExt};
use tonic::{Request, Response, Status, codegen::BoxStream};
use windlass_proto::{
    CHUNK_BYTES,
    v1::{self, admin_server::Admin},
};

use super::{Api, outlet};

#[tonic::async_trait]
impl Admin for Api {
    type BackupStream = BoxStream<v1::BackupChunk>;

    async fn backup(
        &self,
        _: Request<v1::BackupRequest>,
    ) -> Result<Response<Self::BackupStream>, Status> {
        let mut file = File::from_std(self.stored(|reader| reader.backup()).await?);
        let unreadable = |error| Status::unavailable(format!("cannot read the backup: {error}"));
        Ok(outlet::stream(|outlet| async move {
            loop {
                let mut data = Vec::with_capacity(CHUNK_BYTES);
                let mut chunk = (&mut file).take(CHUNK_BYTES as u64);
                if chunk.read_to_end(&mut data).await.map_err(unreadable)? == 0 {
                    return Ok(());
                }
                outlet.send_piece(v1::BackupChunk { data: data.into() }).await?;
            }
        }))
    }
}
