//! `windlass cancel`.

use windlass_proto::v1::CancelRequest;

use super::{
    arguments::{Selection, Waiting},
    batch::{self, Accepted},
};
use crate::{
    client::Connection,
    error::{Exit, Result},
    key::Key,
    wait::Goal,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Give up on Lost attempts, whose outcome is unknown
    #[arg(long)]
    abandon: bool,
    /// Why, for the record
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    waiting: Waiting,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let client = connection.open()?;
        let cancel = async |Key { namespace, name }| {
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
        let keys = self.selection.keys(&client).await?;
        batch::each(&client, keys, &self.waiting, cancel).await
    }
}
