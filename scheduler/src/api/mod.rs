//! The clients' side of the gRPC API.

mod admin;
mod apply;
mod audit;
mod blobs;
mod blueprints;
mod children;
mod documents;
mod freezes;
mod issuers;
mod list;
mod logs;
mod outlet;
mod paging;
mod preface;
mod preview_message;
mod previews;
mod recent_runs;
mod releases;
mod request;
mod resource_message;
mod resource_wait;
mod resource_watch;
mod resources;
mod run_message;
mod run_reads;
mod runners;
mod runs;
mod secrets;
mod server;
mod states;
mod tokens;

use std::sync::Arc;

use base64::{Engine as _, prelude::BASE64_STANDARD_NO_PAD};
use prost::Message;
use ring::hmac;
use tokio::{sync::Semaphore, task::spawn_blocking};
use tonic::{Code, Response, Status};
use windlass_core::{Action, Reply, RequestId, Token};
use windlass_proto::v1;

pub(crate) use self::server::Listener;
use crate::{
    access::{self, Caller, Keyring},
    data_dir::Tokens,
    engine::Engine,
    refusal,
    store::{Reader, StoreError},
};

/// How many calls may read the store at once, and how many may parse manifests. Each holds a
/// thread and memory meanwhile.
const READERS: usize = 4;
const PARSERS: usize = 4;

/// What every service but `Work` is implemented on.
#[derive(Clone)]
struct Api {
    engine: Engine,
    keyring: Keyring,
    /// Keys the stored fingerprints of requests, which may be those of Secrets.
    fingerprint_key: Arc<hmac::Key>,
    file_tokens: Arc<[Token]>,
    readers: Arc<Semaphore>,
    parsers: Arc<Semaphore>,
}

impl Api {
    fn new(engine: Engine, keyring: Keyring, tokens: &Tokens) -> Self {
        let file_tokens = access::file_tokens(tokens);
        keyring.add(&file_tokens);
        Self {
            engine,
            keyring,
            file_tokens: file_tokens.into(),
            fingerprint_key: Arc::new(hmac::Key::new(hmac::HMAC_SHA256, tokens.admin.as_bytes())),
            readers: Arc::new(Semaphore::new(READERS)),
            parsers: Arc::new(Semaphore::new(PARSERS)),
        }
    }

    /// The `request_id` of a call, tied to all that the call asks for.
    fn request_id(
        &self,
        call: &str,
        id: &str,
        message: &impl Message,
    ) -> Result<Option<RequestId>, Status> {
        let id = request::identifier("request_id", id)?;
        Ok((!id.is_empty()).then(|| {
            let mut content = hmac::Context::with_key(&self.fingerprint_key);
            content.update(call.as_bytes());
            content.update(&message.encode_to_vec());
            RequestId {
                id: id.to_owned(),
                fingerprint: BASE64_STANDARD_NO_PAD.encode(content.sign()),
            }
        }))
    }

    /// Carries out an action whose reply is all that the caller needs.
    async fn act(
        &self,
        caller: &Caller,
        request: Option<RequestId>,
        action: Action,
    ) -> Result<Reply, Status> {
        self.engine.command(request::command(caller, request, action), |_, reply| Ok(reply)).await
    }

    /// Those of some archives that the caller must upload before it refers to them.
    async fn missing_blobs(
        &self,
        caller: &Caller,
        digests: Vec<String>,
    ) -> Result<Vec<String>, Status> {
        let (known, mut missing): (Vec<_>, Vec<_>) =
            digests.into_iter().partition(|digest| caller.has_content(digest));
        missing.extend(self.engine.missing_blobs(known).await?);
        Ok(missing)
    }

    async fn ask(
        &self,
        caller: &Caller,
        id: Option<RequestId>,
        action: Action,
    ) -> Result<Response<v1::RunResponse>, Status> {
        let (run, message) = request::done(self.act(caller, id, action).await?)?;
        let run = run.unwrap_or_default().0;
        Ok(Response::new(v1::RunResponse { run, message }))
    }

    /// Reads committed data, on neither the engine's thread nor the runtime's.
    async fn stored<T: Send + 'static>(
        &self,
        read: impl FnOnce(&dyn Reader) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Status> {
        let reader = self.engine.reader.clone();
        let outcome = blocking(&self.readers, move || read(&*reader)).await?;
        outcome.map_err(|error| {
            let code = match error {
                StoreError::Damaged(_) => Code::DataLoss,
                StoreError::Full(_) => Code::ResourceExhausted,
                _ => Code::Unavailable,
            };
            refusal::status(code, error.to_string())
        })
    }
}

/// Does slow work on a thread of its own, once one of `turns` is free.
async fn blocking<T: Send + 'static>(
    turns: &Arc<Semaphore>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Status> {
    let turn = turns.clone().acquire_owned().await;
    let done = spawn_blocking(move || (work(), turn).0).await;
    done.map_err(|_| Status::internal("the call ran into a bug; the scheduler's log has more"))
}
