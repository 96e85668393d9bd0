//! `windlass describe`.

use windlass_proto::v1::{Resource, Run};

use super::arguments::Named;
use crate::{
    client::{Client, Connection},
    error::{Exit, Result},
    key::Key,
    status::{ResourceExt, TaskExt},
    view::{
        Line, Tone, failure,
        format::{self, Format},
        inventory, json, out, table, time, tree,
    },
};

/// A longer tree is folded around what needs attention; `-o json` has all of it.
const TREE_ROWS: usize = 200;
/// A run that never holds still is shown all the same.
const MAX_READS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    resource: Named,
    /// Print the resource with its last run's tasks, in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let (client, key) = (connection.open()?, self.resource.key());
        let resource = read(&client, &key).await?;
        match self.output {
            Some(format) => format.print(&json::resource(&resource))?,
            None => out::print(describe(&key, &resource))?,
        }
        Ok(Exit::Done)
    }
}

/// A resource with its last run's tasks. They take two calls, which are repeated if the run moves on
/// between them, since the conditions would then contradict it.
async fn read(client: &Client, key: &Key) -> Result<Resource> {
    let mut reads = 0;
    loop {
        let mut resource = client.resource(key).await?;
        let Some(run) = resource.status.as_mut().and_then(|it| it.last_run.as_mut()) else {
            return Ok(resource);
        };
        let whole = client.run(key, run.number).await?;
        let agree = whole.state == run.state && whole.message == run.message;
        *run = whole;
        reads += 1;
        if agree || reads == MAX_READS {
            return Ok(resource);
        }
    }
}

fn describe(key: &Key, resource: &Resource) -> Vec<Line> {
    let mut lines = summary(resource);
    let conditions = resource.conditions().iter().map(|it| {
        let status = match it.r#type.as_str() {
            "Drifted" | "Stalled" | "Suspended" => Line::from(&it.status),
            _ => Line::state(&it.status),
        };
        vec![(&it.r#type).into(), status, (&it.reason).into(), (&it.message).into()]
    });
    lines.extend(section("Conditions", table::align(conditions)));
    let checks = resource.checks().iter().map(tree::check);
    lines.extend(section("Health checks", checks.collect()));
    lines.extend(section("Inventory", inventory::lines(resource)));
    let outputs = format::outputs(&resource.outputs()).collect();
    lines.extend(section("Outputs", outputs));
    if let Some(run) = resource.last_run() {
        lines.extend(section("Last run", last_run(run)));
        lines.extend(section("Needs a person", requests(key, run)));
        let details = run.failure.iter().flat_map(failure::details);
        let ending = details.chain(failure::next_commands(key, run));
        let title = if run.failure.is_some() { "Failure" } else { "Stopped" };
        lines.extend(section(title, ending.collect()));
    }
    lines
}

fn section(title: &str, body: Vec<Line>) -> Vec<Line> {
    if body.is_empty() {
        return body;
    }
    let heading = [Line::default(), Line::toned(title, Tone::Strong)];
    let body = body.into_iter().map(|line| line.indent(2));
    heading.into_iter().chain(body).collect()
}

/// Aligned labels and values, without those that are empty.
fn fields<const N: usize>(fields: [(&str, Line); N]) -> Vec<Line> {
    let given = fields.into_iter().filter(|(_, value)| value.width() > 0);
    table::align(given.map(|(label, value)| vec![format!("{label}:").into(), value]))
}

fn summary(resource: &Resource) -> Vec<Line> {
    let metadata = resource.metadata.clone().unwrap_or_default();
    let status = resource.status.as_ref();
    let source = status.and_then(|it| it.source.clone()).unwrap_or_default();
    let operation = resource.operation.clone().unwrap_or_default();
    fields([
        ("Name", metadata.name.into()),
        ("Namespace", metadata.namespace.into()),
        ("Labels", table::pairs(&metadata.labels)),
        ("Annotations", table::pairs(&metadata.annotations)),
        ("Generation", metadata.generation.to_string().into()),
        ("Created", time::ago(metadata.create_time).into()),
        ("Deletion asked", time::ago(metadata.delete_time).into()),
        ("Source", source.digest.into()),
        ("Commit", source.commit.into()),
        ("Retrying posthook", operation.retry_posthook.into()),
        ("Notice", status.map_or("", |it| &it.notice).into()),
    ])
}

fn last_run(run: &Run) -> Vec<Line> {
    let mut lines = vec![tree::headline(run).detail(": ", &run.message)];
    lines.extend(fields([
        ("Started", time::ago(run.start_time).into()),
        ("Cause", Line::from(&run.cause).detail(": ", &run.reason)),
        ("Requester", Line::from(&run.requester)),
        ("Commit", Line::from(&run.commit)),
    ]));
    lines.extend(tree::lines(&run.tasks, TREE_ROWS));
    lines
}

fn requests(key: &Key, run: &Run) -> Vec<Line> {
    let mut lines = Vec::new();
    for task in &run.tasks {
        if task.awaits_approval() {
            lines.extend(failure::approval(task));
            lines.extend(failure::request(key, task, &["--digest", &task.approval_digest]));
        } else {
            lines.extend(failure::request(key, task, &[]));
        }
    }
    lines
}
