//! `windlass sync`.

use windlass_proto::v1::SyncRequest;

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
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let sync = async |client: &Client, Key { namespace, name }| {
            let request = SyncRequest { name, namespace, ..Default::default() };
            Ok(Accepted { message: client.sync(request).await?.message, goal: Goal::InSync })
        };
        self.targets.each(connection, sync).await
    }
}
