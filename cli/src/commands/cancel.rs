//! `windlass cancel`.

use windlass_proto::v1::CancelRequest;

use super::batch::{Accepted, Targets};
use crate::{
    client::{Client, Connection},
    error::{Exit, Result},
    key::Key,
    wait::Goal,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Give up on Lost attempts, whose outcome is unknown
    #[arg(long)]
    abandon: bool,
    /// Why, for the record
    #[arg(long)]
    reason: Option<String>,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let cancel = async |client: &Client, Key { namespace, name }| {
            let request = CancelRequest {
                name,
                namespace,
                reason: self.reason.clone().unwrap_or_default(),
                abandon: self.abandon,
                ..Default::default()
            };
            let response = client.cancel(request).await?;
            Ok(Accepted { message: response.message, goal: Goal::RunEnded(response.run) })
        };
        self.targets.each(connection, cancel).await
    }
}
