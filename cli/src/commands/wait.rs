//! `windlass wait`.

use std::time::Duration;

use windlass_spec::parse_duration;

use super::arguments::Selection;
use crate::{
    client::Connection,
    error::{Exit, Result},
    wait::{Goal, Wait},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Wait no longer than this, such as 90s or 15m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let client = connection.open()?;
        let mut wait = Wait::new(&client);
        for key in self.selection.keys(&client).await? {
            if self.selection.name.is_some() {
                // A name that is unknown is bad input, and not a resource that was deleted.
                client.resource(&key).await?;
            }
            wait.add(key, Goal::Ready);
        }
        wait.finish(self.timeout).await
    }
}
