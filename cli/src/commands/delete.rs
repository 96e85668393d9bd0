//! `windlass delete`.

use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    time::Duration,
};

use tonic::Code;
use windlass_proto::{
    json::from_value,
    v1::{DeleteRequest, Resource},
};

use super::{
    arguments::{Selection, Waiting},
    batch::{Accepted, Batch},
};
use crate::{
    client::{Client, Connection},
    error::{Error, Exit, Result},
    key::Key,
    view::{Line, inventory, out},
    wait::{Goal, Wait},
};

/// How long dependants get to go before what they depend on is tried again, with no `--timeout`.
const DEPENDANTS_PATIENCE: Duration = Duration::from_secs(60);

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
        let client = connection.open()?;
        let scope = &self.selection.scope;
        let is_resource = self.kind == Kind::Resource;
        let asks = !self.yes && io::stdin().is_terminal();
        let (keys, resources) = match &self.selection.name {
            Some(name) => {
                let key = Key::new(&scope.namespace, name);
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
            self.confirm(&keys, &resources)?;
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
    fn confirm(&self, keys: &[Key], resources: &[Resource]) -> Result<()> {
        let version = self.version.as_deref().unwrap_or_default();
        let name = |key| Line::from(format!("  {:?} {key}", self.kind)).detail(" ", version);
        for (index, key) in keys.iter().enumerate() {
            out::note(name(key));
            if let Some(resource) = resources.get(index) {
                out::notes(inventory::fate(resource, self.orphan).map(|line| line.indent(4)));
            }
        }
        out::note(match keys.len() {
            1 => "Delete it? [y/N]".to_owned(),
            count => format!("Delete these {count}? [y/N]"),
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

/// Goes round again after a refusal while others are going: a dependant may take a while to go,
/// and one that has its `dependsOn` from a Blueprint cannot be put in order here.
pub(super) async fn delete_all(
    client: &Client,
    mut requests: Vec<DeleteRequest>,
    timeout: Option<Duration>,
    batch: &mut Batch<'_>,
) -> Result<()> {
    let key_of = |request: &DeleteRequest| Key::new(&request.namespace, &request.name);
    loop {
        let (mut refused, mut going, tried) = (Vec::new(), Wait::new(client), requests.len());
        for request in requests {
            let key = key_of(&request);
            match client.delete(request.clone()).await {
                Err(error) if error.is(Code::FailedPrecondition) => refused.push((request, error)),
                Err(error) => batch.record(&key, Err(error))?,
                Ok(response) => {
                    let message = match (response.gone, request.orphan) {
                        (true, false) => "deleted",
                        (true, true) => "deleted; what it owned is left standing",
                        (false, _) => "will be deleted when its runs have ended",
                    };
                    if !response.gone {
                        going.add(key.clone(), Goal::Gone);
                    }
                    let (message, goal) = (message.into(), Goal::Gone);
                    batch.record(&key, Ok(Accepted { message, goal }))?;
                }
            }
        }
        let patience = timeout.unwrap_or(DEPENDANTS_PATIENCE);
        if refused.is_empty()
            || refused.len() == tried
            || going.finish(Some(patience)).await? != Exit::Done
        {
            let mut refused = refused.into_iter();
            return refused
                .try_for_each(|(request, error)| batch.record(&key_of(&request), Err(error)));
        }
        requests = refused.into_iter().map(|(request, _)| request).collect();
    }
}

fn dependencies(resource: &Resource) -> Vec<Key> {
    let listed = resource.spec.as_ref().and_then(|it| it.fields.get("dependsOn"));
    let names = listed.map(from_value).unwrap_or_default();
    let namespace = Key::of(resource).namespace;
    let names = names.as_array().into_iter().flatten();
    names.filter_map(|name| Some(Key::new(&namespace, name.as_str()?))).collect()
}

/// Orders resources so that each comes before all that it depends on.
pub(super) fn dependants_first(resources: Vec<Resource>) -> Vec<Resource> {
    let mut unvisited: BTreeMap<Key, Vec<Key>> =
        resources.iter().map(|resource| (Key::of(resource), dependencies(resource))).collect();
    let mut order = Vec::new();
    while let Some(start) = unvisited.pop_last() {
        let mut path = vec![start];
        while let Some((_, dependencies)) = path.last_mut() {
            match dependencies.pop() {
                Some(dependency) => path.extend(unvisited.remove_entry(&dependency)),
                None => order.extend(path.pop().map(|(key, _)| key)),
            }
        }
    }
    let mut by_key: BTreeMap<_, _> = resources.into_iter().map(|it| (Key::of(&it), it)).collect();
    (order.iter().rev().filter_map(|key| by_key.remove(key))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_proto::{json::to_struct, v1::Metadata};

    use super::*;

    #[test]
    fn a_resource_goes_before_all_that_it_depends_on() {
        let resource = |name: &str, on: &[&str]| Resource {
            metadata: Some(Metadata { name: name.into(), ..Default::default() }),
            spec: json!({"dependsOn": on}).as_object().map(to_struct),
            ..Default::default()
        };
        let resources = [
            resource("app", &["db", "unselected"]),
            resource("db", &["net"]),
            resource("net", &[]),
            resource("web", &["net", "app"]),
        ];
        let order = dependants_first(resources.into()).into_iter().map(|it| Key::of(&it).name);
        assert_eq!(order.collect::<Vec<_>>(), ["web", "app", "db", "net"]);
    }
}
