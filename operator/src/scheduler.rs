//! The scheduler, and whether it answers.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tonic::Code;
use windlass_client::{Client, violations};
use windlass_proto::v1::{ApplyRequest, ApplyResult, DeleteRequest, WhoAmIRequest};

use crate::error::{Blocker, Result};

const PROBE_PAUSE: Duration = Duration::from_secs(2);
/// A restart or an election passes without a word in any status.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Scheduler {
    client: Client,
    /// Why it has not answered for a while.
    pub outage: watch::Receiver<Option<String>>,
}

impl Scheduler {
    /// Probes it for as long as a clone is left.
    pub fn new(client: Client) -> Self {
        let (sender, outage) = watch::channel(None);
        tokio::spawn(probe(client.clone(), sender));
        Self { client, outage }
    }

    /// Refuses at once in an outage, so that each of many objects does not wait for itself.
    pub fn client(&self) -> Result<&Client> {
        self.outage
            .borrow()
            .clone()
            .map_or(Ok(&self.client), |cause| Err(Blocker::Unavailable(cause).into()))
    }

    /// The result for the last document of `manifest`.
    pub async fn apply(&self, manifest: String) -> Result<ApplyResult> {
        match self.client()?.apply(ApplyRequest { manifest, ..Default::default() }).await {
            Ok(mut answer) => Ok(answer.results.pop().unwrap_or_default()),
            Err(windlass_client::Error::Server(status)) if is_refusal(&status) => {
                let found =
                    violations(&status).into_iter().map(|it| without_position(&it).to_owned());
                let errors = Some(found.collect::<Vec<_>>()).filter(|it| !it.is_empty());
                Err(errors
                    .map_or_else(|| Blocker::invalid(status.message()), Blocker::Invalid)
                    .into())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Whether it is gone.
    pub async fn delete(&self, request: DeleteRequest) -> Result<bool> {
        match self.client()?.delete(request).await {
            Ok(answer) => Ok(answer.gone),
            Err(error) if error.is(Code::NotFound) => Ok(true),
            Err(windlass_client::Error::Server(status)) if is_refusal(&status) => {
                Err(Blocker::DeleteRefused(status.message().into()).into())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// A client that sits out any outage.
    pub fn patient(&self) -> Client {
        self.client.patient()
    }
}

fn is_refusal(status: &tonic::Status) -> bool {
    matches!(
        status.code(),
        Code::InvalidArgument
            | Code::FailedPrecondition
            | Code::AlreadyExists
            | Code::ResourceExhausted
    )
}

/// A position would point into JSON that the user never saw.
fn without_position(violation: &str) -> &str {
    let is_position = |text: &str| text.rsplit(':').take(2).all(|it| it.parse::<u32>().is_ok());
    violation
        .split_once(": ")
        .filter(|(head, _)| is_position(head))
        .map_or(violation, |(_, rest)| rest)
}

async fn probe(client: Client, outage: watch::Sender<Option<String>>) {
    let mut answered = Instant::now();
    while !outage.is_closed() {
        let failure = client.who_am_i(WhoAmIRequest {}).await.err();
        if failure.is_none() {
            answered = Instant::now();
        }
        let cause = failure.filter(|_| answered.elapsed() >= GRACE).map(|it| it.to_string());
        if cause.is_some() != outage.borrow().is_some() {
            match &cause {
                Some(cause) => tracing::warn!("{cause}"),
                None => tracing::info!("the scheduler answers again"),
            }
            outage.send_replace(cause);
        }
        sleep(PROBE_PAUSE).await;
    }
}
