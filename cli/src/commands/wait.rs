//! `windlass wait`.

use std::time::Duration;

use windlass_spec::parse_duration;

use super::arguments::Selection;
use crate::{
    client::Connection,
    error::{Exit, Result},
    wait::Wait,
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
        let keys = self.selection.keys(&client).await?;
        if let [only] = keys.as_slice() {
            // A name that is unknown is bad input, and not a resource that was deleted.
            client.resource(only).await?;
        }
        Wait::for_ready(&client, &keys).finish(self.timeout).await
    }
}
