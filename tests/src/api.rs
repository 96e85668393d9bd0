//! gRPC clients.

use std::sync::LazyLock;

use tokio::runtime::Runtime;
use windlass_proto::{
    MAX_MESSAGE_BYTES,
    connect::{Authorized, Bearer, endpoint},
    v1::{
        resources_client::ResourcesClient, runners_client::RunnersClient, runs_client::RunsClient,
    },
};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));

/// Runs a future on the runtime that all tests share.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// One connection, made on first use and again after it breaks. Make calls with [`block_on`].
#[derive(Clone)]
pub struct Api(Authorized);

impl Api {
    /// For the scheduler at `url`.
    pub fn new(url: &str, token: &str) -> Self {
        let _context = RUNTIME.enter();
        let channel = endpoint(url).expect("a scheduler's URL").connect_lazy();
        Self(Bearer::new(token).expect("a token").authorize(channel))
    }

    /// What any generated client's `new` takes.
    pub fn channel(&self) -> Authorized {
        self.0.clone()
    }

    /// The `Resources` service.
    pub fn resources(&self) -> ResourcesClient<Authorized> {
        ResourcesClient::new(self.channel()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// The `Runs` service.
    pub fn runs(&self) -> RunsClient<Authorized> {
        RunsClient::new(self.channel()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    /// The `Runners` service.
    pub fn runners(&self) -> RunnersClient<Authorized> {
        RunnersClient::new(self.channel())
    }
}
