//! `windlass diff`.

use windlass_proto::v1::{DiffRequest, apply_result::Action};

use super::arguments::Files;
use crate::{
    client::Connection,
    error::{Exit, Result},
    view::{
        applied::{self, Tense},
        out,
    },
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let manifests = self.files.load()?;
        let client = connection.open()?;
        let apply = manifests.into_request(None).await?;
        let request = DiffRequest {
            files: apply.files,
            sources: apply.sources,
            params: apply.params,
            ..Default::default()
        };
        let mut results = client.diff(request).await?.results;
        results.retain(|result| result.action() != Action::Unchanged);
        if results.is_empty() {
            return Ok(Exit::Done);
        }
        out::report(applied::lines(&results, Tense::Would));
        Ok(Exit::Failed)
    }
}
