//! `windlass delete`.

use std::io::{self, IsTerminal};

use windlass_proto::v1::{DeleteRequest, Resource};

use super::{
    arguments::{Selection, Waiting},
    batch::Batch,
    deletions::{delete_all, dependants_first},
};
use crate::{
    client::{Connection, Destination},
    error::{Error, Exit, Result},
    key::Key,
    view::{Line, inventory, out},
};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
#[value(rename_all = "PascalCase")]
enum Kind {
    Resource,
    Secret,
    Blueprint,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// What NAME is
    #[arg(long, default_value = "Resource", ignore_case = true, conflicts_with = "selector")]
    kind: Kind,
    /// The Blueprint's version
    #[arg(long)]
    version: Option<String>,
    /// Leave all that it owns standing, and run no `cleanup`; this needs no runner
    #[arg(long)]
    orphan: bool,
    /// Do not ask, even on a terminal
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    waiting: Waiting,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        if (self.kind == Kind::Blueprint) != self.version.is_some() {
            return Err(Error::usage("give --kind Blueprint and --version together"));
        }
        let destination = connection.destination()?;
        let client = destination.open()?;
        let scope = &self.selection.scope;
        let is_resource = self.kind == Kind::Resource;
        let asks = !self.yes && io::stdin().is_terminal();
        let (keys, resources) = match &self.selection.name {
            Some(name) => {
                let key = Key::new(scope.namespace(&client), name);
                let mut resources = Vec::new();
                if asks && is_resource {
                    resources.push(client.resource(&key).await?);
                }
                (vec![key], resources)
            }
            None => {
                let resources = dependants_first(scope.matches(&client, false).await?);
                (resources.iter().map(Key::of).collect(), resources)
            }
        };
        if asks {
            self.confirm(&destination, &keys, &resources)?;
        }
        let no_wait = Waiting::default();
        let waiting = if is_resource { &self.waiting } else { &no_wait };
        let mut batch = Batch::begin(&client, &keys, waiting).await?;
        let requests = keys.iter().map(|key| self.request(key)).collect();
        delete_all(&client, requests, self.waiting.timeout, &mut batch).await?;
        batch.finish().await
    }

    fn request(&self, key: &Key) -> DeleteRequest {
        DeleteRequest {
            name: key.name.clone(),
            namespace: key.namespace.clone(),
            kind: format!("{:?}", self.kind),
            version: self.version.clone().unwrap_or_default(),
            orphan: self.orphan,
            ..Default::default()
        }
    }

    /// `resources` are those that `keys` name, if they name Resources.
    fn confirm(
        &self,
        destination: &Destination,
        keys: &[Key],
        resources: &[Resource],
    ) -> Result<()> {
        let version = self.version.as_deref().unwrap_or_default();
        let name = |key| Line::from(format!("  {:?} {key}", self.kind)).detail(" ", version);
        for (index, key) in keys.iter().enumerate() {
            out::note(name(key));
            if let Some(resource) = resources.get(index) {
                out::notes(inventory::fate(resource, self.orphan).map(|line| line.indent(4)));
            }
        }
        let scheduler =
            destination.context.clone().unwrap_or_else(|| destination.addresses.join(", "));
        out::note(match keys.len() {
            1 => format!("Delete it on {scheduler}? [y/N]"),
            count => format!("Delete these {count} on {scheduler}? [y/N]"),
        });
        let mut answer = String::new();
        let read = io::stdin().read_line(&mut answer);
        read.map_err(Error::system("read the answer"))?;
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Error::usage("nothing was deleted")),
        }
    }
}
