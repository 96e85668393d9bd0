//! `windlass diff`.

use std::time::Duration;

use tonic::Code;
use windlass_proto::v1::{
    Activity, DiffRequest, ObserveRequest, Resource, WatchResourcesRequest, apply_result::Action,
};
use windlass_spec::{format_duration, parse_duration};

use super::arguments::Files;
use crate::{
    client::{Client, Connection},
    error::{Exit, Result},
    follow::resources::ResourceWatch,
    key::Key,
    status::ResourceExt,
    view::{
        Line, Tone,
        applied::{self, Tense},
        inventory, out,
    },
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Also look now at what the resources own, and show how it differs from their stored specs
    #[arg(long)]
    live: bool,
    /// How long --live waits for its answers
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "5m", requires = "live")]
    timeout: Duration,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let manifests = self.files.load()?;
        let client = connection.open()?;
        let keys = manifests.keys();
        let apply = manifests.into_request(None).await?;
        let request = DiffRequest {
            files: apply.files,
            sources: apply.sources,
            params: apply.params,
            ..Default::default()
        };
        let mut results = client.diff(request).await?.results;
        results.retain(|result| result.action() != Action::Unchanged);
        out::report(applied::lines(&results, Tense::Would));
        let mut differs = !results.is_empty();
        if self.live {
            let looking = tokio::time::timeout(self.timeout, show_drift(&client, keys));
            differs |= looking.await.unwrap_or_else(|_| {
                out::note(Line::toned("error: ", Tone::Bad).text(format!(
                    "not all could be looked at in {}: a look waits for the active run, and needs a runner",
                    format_duration(self.timeout)
                )));
                Ok(true)
            })?;
        }
        Ok(if differs { Exit::Failed } else { Exit::Done })
    }
}

/// Has all that the resources own looked at, shows what is amiss, and says whether anything is.
async fn show_drift(client: &Client, keys: Vec<Key>) -> Result<bool> {
    let mut asked = Vec::new();
    for key in keys {
        let request = ObserveRequest {
            name: key.name.clone(),
            namespace: key.namespace.clone(),
            ..Default::default()
        };
        match client.observe(request).await {
            Err(error) if error.is(Code::NotFound) => {}
            answer => asked.extend((!answer?.inventory().is_empty()).then_some(key)),
        }
    }
    let mut differs = false;
    for key in asked {
        let resource = at_rest(client, &key).await?;
        let lines = resource.as_ref().map(inventory::drift).unwrap_or_default();
        if !lines.is_empty() {
            differs = true;
            out::report([
                Line::from(format!("Resource {key} is ")).with("not as declared", Tone::Wary)
            ]);
            out::report(lines);
        }
    }
    Ok(differs)
}

/// The resource once it has nothing outstanding, or `None` if it goes first.
async fn at_rest(client: &Client, key: &Key) -> Result<Option<Resource>> {
    let request = WatchResourcesRequest {
        name: key.name.clone(),
        namespace: key.namespace.clone(),
        omit_spec: true,
        ..Default::default()
    };
    let mut watch = ResourceWatch::new(client.clone(), request);
    loop {
        let mut moment = watch.next().await?;
        match moment.changes.remove(key) {
            Some(Some(resource)) if resource.activity() == Activity::Working => {}
            None if !moment.complete => {}
            resource => return Ok(resource.flatten()),
        }
    }
}
