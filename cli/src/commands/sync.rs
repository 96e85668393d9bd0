//! `windlass sync`.

use windlass_proto::v1::SyncRequest;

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
    #[command(flatten)]
    waiting: Waiting,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let client = connection.open()?;
        let sync = async |Key { namespace, name }| {
            let request = SyncRequest { name, namespace, ..Default::default() };
            Ok(Accepted { message: client.sync(request).await?.message, goal: Goal::InSync })
        };
        let keys = self.selection.keys(&client).await?;
        batch::each(&client, keys, &self.waiting, sync).await
    }
}
