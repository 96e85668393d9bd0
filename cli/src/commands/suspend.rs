//! `windlass suspend`.

use windlass_proto::v1::SuspendRequest;

use super::{
    arguments::{Selection, Waiting},
    batch::{self, Accepted},
};
use crate::{
    client::{Client, Connection},
    error::{Exit, Result},
    key::Key,
    status::ResourceExt,
    wait::Goal,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let client = connection.open()?;
        let suspend = async |client: &Client, Key { namespace, name }| {
            let request = SuspendRequest { name, namespace, ..Default::default() };
            let message = match client.suspend(request).await?.active_run() {
                Some(run) => format!("suspended; run {} goes on to its end", run.number),
                None => "suspended".into(),
            };
            Ok(Accepted { message, goal: Goal::Ready })
        };
        let keys = self.selection.keys(&client).await?;
        batch::each(&client, keys, &Waiting::default(), suspend).await
    }
}
