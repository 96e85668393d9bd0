//! `windlass sync`.

use windlass_proto::v1::SyncRequest;

use super::{
    batch::{Accepted, Targets},
    exemption::ReasonedOverride,
};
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
    #[command(flatten)]
    exemption: ReasonedOverride,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let sync = async |client: &Client, key: Key| {
            let Key { namespace, name } = key.clone();
            let request = SyncRequest { name, namespace, ..Default::default() };
            let message = client.sync(request).await?.message;
            self.exemption.pass(client, &key).await?;
            Ok(Accepted { message, goal: Goal::InSync })
        };
        self.targets.each(connection, sync).await
    }
}
