//! `windlass describe`.

use windlass_proto::v1::{Resource, ResourceStatus, Run};

use super::arguments::{Named, Output};
use crate::{
    client::Connection,
    diagnosis::{self, Obstacle},
    error::{Exit, Result},
    status::ResourceExt,
    view::{Line, Tone, failure, format, inventory, json, out, resources, table, time, tree},
};

/// A longer tree is folded around what needs attention; `-o json` has all of it.
const TREE_ROWS: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    resource: Named,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let client = connection.open()?;
        let resource = client.resource_with_tasks(&self.resource.key(&client)).await?;
        match self.output.format {
            Some(format) => format.print(&json::resource(&resource))?,
            None => {
                let obstacles = diagnosis::obstacles(&client, &resource).await?;
                out::print(describe(&resource, &obstacles))?;
            }
        }
        Ok(Exit::Done)
    }
}

fn describe(resource: &Resource, obstacles: &[Obstacle]) -> Vec<Line> {
    let mut lines = summary(resource);
    let told = resource.ready().map_or("", |ready| &ready.message);
    let conditions = resource.conditions().iter().map(|it| {
        let status = match it.r#type.as_str() {
            "Drifted" | "Stalled" | "Suspended" | "FetchFailed" | "TriggerFailed"
            | "RolledBack" | "Promoted" => Line::from(&it.status),
            _ => Line::state(&it.status),
        };
        let is_told = it.r#type != "Ready" && it.message == told;
        let message = if is_told { "" } else { &it.message };
        vec![(&it.r#type).into(), status, (&it.reason).into(), message.into()]
    });
    lines.extend(section("Conditions", table::align(conditions)));
    let checks = resource.checks().iter().map(tree::check);
    lines.extend(section("Health checks", checks.collect()));
    lines.extend(section("Inventory", inventory::lines(resource)));
    let outputs = format::outputs(&resource.outputs()).collect();
    lines.extend(section("Outputs", outputs));
    if let Some(run) = resource.last_run() {
        lines.extend(section("Last run", last_run(run, told)));
    }
    for obstacle in obstacles {
        lines.extend(section(&obstacle.title, failure::obstacle(obstacle)));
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

fn summary(resource: &Resource) -> Vec<Line> {
    let metadata = resource.metadata.clone().unwrap_or_default();
    let status = resource.status.as_ref();
    let source = status.and_then(|it| it.source.clone()).unwrap_or_default();
    let stage = status.and_then(|it| it.stage.clone()).unwrap_or_default();
    let operation = resource.operation.clone().unwrap_or_default();
    table::fields([
        ("Name", metadata.name.into()),
        ("Namespace", metadata.namespace.into()),
        ("Owner", status.map_or("", |it| &it.owner).into()),
        ("Labels", table::pairs(&metadata.labels)),
        ("Annotations", table::pairs(&metadata.annotations)),
        ("Blueprint", resources::blueprint(resource)),
        ("Group", status.map(group).unwrap_or_default()),
        ("Generation", metadata.generation.to_string().into()),
        ("Promotes from", stage.from.into()),
        ("Deployed", stage.deployed.into()),
        ("Candidate", Line::from(stage.candidate).detail(", digest ", &stage.candidate_digest)),
        ("Created", time::ago(metadata.create_time).into()),
        ("Deletion asked", time::ago(metadata.delete_time).into()),
        ("Source", source.digest.into()),
        (
            "Commit",
            Line::from(source.commit).detail(" by ", &source.author).detail(": ", &source.subject),
        ),
        ("Retrying posthook", operation.retry_posthook.into()),
        ("Notice", status.map_or("", |it| &it.notice).into()),
    ])
}

fn group(status: &ResourceStatus) -> Line {
    if status.group.is_empty() {
        return Line::default();
    }
    let mut line = Line::from(format!("{}, {} at a time", status.group, status.group_limit));
    match status.group_halt_after_failures {
        0 => return line,
        1 => line = line.text(", halts at a failure"),
        most => line = line.text(format!(", halts at {most} failures")),
    }
    line.text(if status.counts_against_group { "; this is one" } else { "" })
}

/// `told` is Ready's message, which often ends with the run's.
fn last_run(run: &Run, told: &str) -> Vec<Line> {
    let message = if told.ends_with(&run.message) { "" } else { &run.message };
    let mut lines = vec![tree::headline(run).detail(": ", message)];
    lines.extend(table::fields([
        ("Started", time::ago(run.start_time).into()),
        ("Cause", Line::from(&run.cause).detail(": ", &run.reason)),
        ("Requester", Line::from(&run.requester)),
        ("Commit", Line::from(&run.commit)),
    ]));
    lines.extend(tree::lines(&run.tasks, TREE_ROWS));
    lines
}
