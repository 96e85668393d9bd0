//! `windlass get`.

use std::collections::BTreeMap;

use windlass_proto::v1::{ListResourcesRequest, Resource, WatchResourcesRequest};

use super::arguments::{Output, Scope, parse_name};
use crate::{
    client::{Client, Connection},
    error::{Exit, Result},
    follow::resources::ResourceWatch,
    key::Key,
    view::{
        format::Format,
        json, out,
        resources::Columns,
        table::{self, Table},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// One resource; all if left out
    #[arg(value_parser = parse_name, conflicts_with_all = ["selector", "all_namespaces", "condition"])]
    name: Option<String>,
    #[command(flatten)]
    scope: Scope,
    /// Only those with this condition: Ready, Ready=False, or a reason as in Ready=TaskFailed
    #[arg(long, conflicts_with = "watch")]
    condition: Option<String>,
    #[command(flatten)]
    output: Output,
    /// Go on, and print each change
    #[arg(short, long)]
    watch: bool,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let client = connection.open()?;
        if self.watch {
            return out::while_read(self.watch(client)).await;
        }
        let resources = match &self.name {
            Some(name) => {
                vec![client.resource(&Key::new(self.scope.namespace(&client), name)).await?]
            }
            None => client.list(self.request(&client)).await?,
        };
        let mut documents = resources.iter().map(json::resource);
        match self.output.format {
            Some(format) if self.name.is_some() => {
                documents.try_for_each(|it| format.print(&it))?
            }
            // Its kind lets `apply` take it back.
            Some(Format::Json) => Format::Json.print(&serde_json::json!({
                "apiVersion": windlass_spec::API_VERSION,
                "kind": "List",
                "items": Vec::from_iter(documents),
            }))?,
            Some(format) => documents.try_for_each(|it| format.print_next(&it))?,
            None if resources.is_empty() => {
                out::note(format!("Found no resources in {}.", self.scope.place(&client)));
            }
            None => {
                let columns = Columns::new(self.scope.all_namespaces, &resources);
                let rows = resources.iter().map(|it| columns.row(&Key::of(it), Some(it)));
                out::print(table::align([columns.heading()].into_iter().chain(rows)))?;
            }
        }
        Ok(Exit::Done)
    }

    fn request(&self, client: &Client) -> ListResourcesRequest {
        ListResourcesRequest {
            condition: self.condition.clone().unwrap_or_default(),
            omit_spec: self.output.format.is_none(),
            ..self.scope.request(client)
        }
    }

    async fn watch(&self, client: Client) -> Result<Exit> {
        let list = self.request(&client);
        let request = WatchResourcesRequest {
            name: self.name.clone().unwrap_or_default(),
            namespace: list.namespace,
            selector: list.selector,
            omit_spec: list.omit_spec,
            ..Default::default()
        };
        let mut watch = ResourceWatch::new(client, request);
        let mut known = BTreeMap::<Key, Resource>::new();
        let mut moment = watch.next().await?;
        let columns = Columns::new(self.scope.all_namespaces, moment.changes.values().flatten());
        let (mut table, mut rows) = (Table::default(), vec![columns.heading()]);
        loop {
            if moment.complete {
                for key in known.keys() {
                    moment.changes.entry(key.clone()).or_default();
                }
            }
            for (key, now) in moment.changes {
                let before = known.remove(&key);
                let row = |resource: &Option<Resource>| columns.row(&key, resource.as_ref());
                match (self.output.format, &now) {
                    _ if before == now => {}
                    (Some(format), Some(now)) => format.print_next(&json::resource(now))?,
                    (Some(format), None) => format.print_next(&json::removal(&key))?,
                    (None, _) if row(&before) == row(&now) => {}
                    (None, _) => rows.push(row(&now)),
                }
                known.extend(now.map(|now| (key, now)));
            }
            if self.output.format.is_none() {
                out::print(table.lines(std::mem::take(&mut rows)))?;
            }
            moment = watch.next().await?;
        }
    }
}
