//! The journal of states: each is on disk, encrypted, until the scheduler has stored it.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use prost::Message;
use tokio::sync::watch;
use windlass_proto::v1::{StateFile, WriteStateRequest};

use super::{Header, deliver};
use crate::{
    archive::ArchiveError,
    data_dir,
    journal::{self, Seal},
    process::as_runner,
    scratch::blocking,
    services::Services,
};

/// Ends the name of a file of this format: the request, length first, and then the state.
const EXTENSION: &str = "v1";

/// Why a state did not reach the scheduler.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("it is not a state file: {0}")]
    Malformed(serde_json::Error),
    #[error(transparent)]
    Refused(#[from] ArchiveError),
    #[error("the runner is stopping")]
    Stopping,
}

#[derive(Clone)]
pub struct Spool {
    dir: PathBuf,
    key: PathBuf,
    /// Has a receiver for each state that is on its way to the scheduler.
    deliveries: watch::Sender<()>,
}

impl Spool {
    pub fn new(data_dir: &Path) -> Self {
        Self {
            dir: data_dir.join("states"),
            key: data_dir.join(journal::KEY_FILE),
            deliveries: watch::Sender::default(),
        }
    }

    /// Counts a state as on its way, for as long as the result lives.
    pub fn delivery(&self) -> impl Send + use<> {
        self.deliveries.subscribe()
    }

    pub fn is_delivering(&self) -> bool {
        !self.deliveries.is_closed()
    }

    pub async fn all_delivered(&self) {
        self.deliveries.closed().await;
    }

    fn seal(&self) -> io::Result<Seal> {
        Seal::load(&self.key).map_err(io::Error::other)
    }

    /// Completes `request` from the state, and makes both durable. Blocks.
    fn put(
        &self,
        request: &mut WriteStateRequest,
        data: &[u8],
    ) -> Result<io::Result<PathBuf>, serde_json::Error> {
        let Header { lineage, serial } = serde_json::from_slice(data)?;
        request.file = Some(StateFile { lineage, serial, ..StateFile::default() });
        // Named so that they sort in the order of their writing.
        let now = jiff::Timestamp::now().as_microsecond();
        let name = format!("{now:020}-{:08x}.{EXTENSION}", fastrand::u32(..));
        let write = || {
            let mut plain = request.encode_length_delimited_to_vec();
            plain.extend_from_slice(data);
            let sealed = self.seal()?.seal(plain)?;
            fs::create_dir_all(&self.dir)?;
            data_dir::sync_parent(&self.dir)?;
            let path = self.dir.join(name);
            data_dir::replace(&path, |mut file| file.write_all(&sealed))?;
            Ok(path)
        };
        Ok(as_runner(write))
    }

    fn read(&self, path: &Path) -> io::Result<(WriteStateRequest, Bytes)> {
        if path.extension().is_none_or(|it| it != EXTENSION) {
            return Err(io::Error::other("it is unfinished, or of a newer format"));
        }
        let mut sealed = fs::read(path)?;
        let plain = self.seal()?.open(&mut sealed);
        let mut plain = plain.ok_or_else(|| io::Error::other("it was altered"))?;
        let request = WriteStateRequest::decode_length_delimited(&mut plain)?;
        Ok((request, Bytes::copy_from_slice(plain)))
    }
}

/// Journals a state, and gives its version once the scheduler has stored it. The delivery goes on
/// if the caller stops waiting.
pub async fn store(
    services: Arc<Services>,
    mut request: WriteStateRequest,
    data: Bytes,
) -> Result<u32, StoreError> {
    let counted = services.spool.delivery();
    let delivery = tokio::spawn(async move {
        let _counted = counted;
        let (spool, state) = (services.spool.clone(), data.clone());
        let (journalled, request) =
            blocking(move || (spool.put(&mut request, &state), request)).await;
        let journalled = journalled.map_err(StoreError::Malformed)?;
        // A full disk here is no reason to keep it from the scheduler.
        let path = journalled.inspect_err(|error| tracing::warn!(%error, "cannot journal a state"));
        let version = deliver(&services.link, &request, &data).await?;
        let _ = as_runner(|| path.and_then(fs::remove_file));
        Ok(version)
    });
    delivery.await.map_err(|_| StoreError::Stopping)?
}

/// For each state that an earlier life left in the journal, oldest first, a future that delivers it.
pub fn left_over(services: &Arc<Services>) -> Vec<impl Future<Output = ()> + use<>> {
    let entries = as_runner(|| fs::read_dir(&services.spool.dir)).into_iter().flatten();
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    let delivery = |path: PathBuf| {
        let services = services.clone();
        async move {
            let (spool, file) = (services.spool.clone(), path.clone());
            let delivered = async {
                let (request, data) = blocking(move || as_runner(|| spool.read(&file))).await?;
                let stored = deliver(&services.link, &request, &data).await;
                stored.map_err(io::Error::other)?;
                as_runner(|| fs::remove_file(&path))
            };
            if let Err(error) = delivered.await {
                tracing::warn!(path = %path.display(), %error, "cannot deliver a state; it is kept");
            }
        }
    };
    paths.into_iter().map(delivery).collect()
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD};

    use super::*;

    /// Sealed with 32 bytes of 7. It is never changed: a new format gets a sample of its own.
    const VERSION_1: &str = "\
        yqxMBoSHUv49Xve8voUcI/jnc9zMkaXJcpDX0VmmCK0q2H8djW9aer+ELOXe8lk3m58N27IXMMUdckYckbUf0Nuj+hfi\
        nQJVDfT/xQMDAwMDAwMDAwMDAw==";

    #[test]
    fn a_state_that_was_journalled_in_version_1_is_still_read() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("0.v1");
        fs::write(dir.path().join(journal::KEY_FILE), [7; 32]).unwrap();
        fs::write(&path, BASE64_STANDARD.decode(VERSION_1).unwrap()).unwrap();

        let (request, state) = Spool::new(dir.path()).read(&path).unwrap();
        assert_eq!(state, r#"{"lineage":"l","serial":3}"#);
        assert_eq!((request.key.unwrap().name.as_str(), request.rescued), ("shop", true));
        assert_eq!(request.file.unwrap().serial, 3);
    }
}
