//! `windlass runs`.

use windlass_proto::v1::Run;

use super::arguments::{Named, Output};
use crate::{
    client::Connection,
    error::{Exit, Result},
    status::Progressing,
    view::{Line, json, out, table, time},
};

const TITLES: [&str; 8] =
    ["RUN", "PLAN", "STATE", "STARTED", "TOOK", "CAUSE", "REQUESTER", "REASON"];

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
        let key = self.resource.key(&client);
        let runs = client.runs(&key).await?;
        match self.output.format {
            Some(format) => format.print_items(runs.iter().map(json::run))?,
            None if runs.is_empty() => out::note(format!("{key} has had no run yet.")),
            None => out::print(table::titled(&TITLES, runs.iter().map(row)))?,
        }
        Ok(Exit::Done)
    }
}

fn row(run: &Run) -> Vec<Line> {
    let cause = match run.retry_of {
        0 => run.cause.clone(),
        earlier => format!("{} of {earlier}", run.cause),
    };
    vec![
        run.number.to_string().into(),
        if run.plans.is_empty() { "-".into() } else { run.plans.join(",").into() },
        Line::state(run.word()),
        time::ago(run.start_time).into(),
        time::elapsed(run.start_time, run.end_time).into(),
        cause.into(),
        Line::from(&run.requester),
        Line::from(&run.reason),
    ]
}
