//! `windlass retry`.

use windlass_proto::v1::RetryRequest;

use super::batch::{Accepted, Targets};
use crate::{
    client::{Client, Connection, request_id},
    error::{Exit, Result},
    key::Key,
    wait::Goal,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Start at a task, or at setup, prehook, phases, posthook or finally
    #[arg(long, value_name = "TASK|SECTION")]
    from: Option<String>,
    /// A task to leave out; may be repeated
    #[arg(long, value_name = "TASK")]
    skip: Vec<String>,
    /// Why, for the record
    #[arg(long)]
    reason: Option<String>,
    /// Makes the retry fire once ever on a resource
    #[arg(long)]
    id: Option<String>,
    /// Give up on Lost attempts, whose outcome is unknown, and run their tasks again
    #[arg(long)]
    abandon: bool,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let retry = async |client: &Client, Key { namespace, name }| {
            let id = request_id()?;
            let request = RetryRequest {
                name,
                namespace,
                from: self.from.clone().unwrap_or_default(),
                skip: self.skip.clone(),
                reason: self.reason.clone().unwrap_or_default(),
                id: self.id.clone().unwrap_or_default(),
                abandon: self.abandon,
                request_id: id.clone(),
                ..Default::default()
            };
            let response = client.retry(request).await?;
            Ok(Accepted { message: response.message, goal: Goal::Retried(id) })
        };
        self.targets.each(connection, retry).await
    }
}
