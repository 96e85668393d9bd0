//! `windlass outputs`.

use super::arguments::{Named, Output};
use crate::{
    client::Connection,
    error::{Error, Exit, Result},
    status::ResourceExt,
    view::{Line, format, out},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    resource: Named,
    /// Print only this output's value
    key: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let client = connection.open()?;
        let resource = self.resource.key(&client);
        let outputs = client.resource(&resource).await?.outputs();
        let Some(key) = &self.key else {
            match self.output.format {
                Some(format) => format.print(&outputs.into())?,
                None => out::print(format::outputs(&outputs))?,
            }
            return Ok(Exit::Done);
        };
        let value = outputs.get(key).ok_or_else(|| {
            let known: Vec<&str> = outputs.keys().map(String::as_str).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            Error::usage(format!("{resource} has no output `{key}`; it has {known}"))
        })?;
        match self.output.format {
            Some(format) => format.print(value)?,
            None if out::is_terminal() => out::print(format::plain(value).lines().map(Line::from))?,
            None => out::verbatim(&(format::plain(value) + "\n"))?,
        }
        Ok(Exit::Done)
    }
}
