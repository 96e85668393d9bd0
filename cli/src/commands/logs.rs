//! `windlass logs`.

use std::future::ready;

use windlass_proto::v1::{LogsRequest, LogsResponse};

use super::arguments::Named;
use crate::{
    client::Connection,
    error::{Exit, Result},
    follow::logs::LogReader,
    status::Progressing,
    view::{Line, Tone, out},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    resource: Named,
    /// A task's name, or the end of its path [default: the one that failed or started last; with
    /// -f on an active run, all]
    task: Option<String>,
    /// Go on until the task has ended
    #[arg(short, long)]
    follow: bool,
    /// The run's number [default: the latest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    run: Option<u32>,
    /// The attempt's number [default: the latest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    attempt: Option<u32>,
    /// Start with only the last N lines
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    tail: Option<u32>,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let (client, key) = (connection.open()?, self.resource.key());
        let run = client.run(&key, self.run.unwrap_or(0)).await?;
        let client = if self.follow { client.patient() } else { client };
        let tail = self.tail.unwrap_or(0);
        if self.follow && self.task.is_none() && self.attempt.is_none() && !run.has_ended() {
            let sink = |log: LogsResponse| ready(print(&format!("{} | ", log.task), &log.lines));
            let mut reader = LogReader::new(client, key, sink);
            reader.whole_run(run.number, tail).await?;
        } else {
            let request = LogsRequest {
                task: self.task.unwrap_or_default(),
                attempt: self.attempt.unwrap_or(0),
                follow: self.follow,
                tail,
                ..Default::default()
            };
            let sink = |log: LogsResponse| ready(print("", &log.lines));
            LogReader::new(client, key, sink).task(&run, request).await?;
        }
        Ok(Exit::Done)
    }
}

/// A pipe gets the lines as they were written.
fn print(prefix: &str, lines: &[String]) -> Result<()> {
    let prefix = Line::toned(prefix, Tone::Faint);
    if out::is_terminal() {
        return out::print(lines.iter().map(|it| prefix.clone().then(Line::logged(it))));
    }
    let prefix = prefix.render(false);
    let pieces = lines.iter().flat_map(|line| [prefix.as_str(), line, "\n"]);
    out::verbatim(&pieces.collect::<String>())
}
