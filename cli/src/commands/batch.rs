//! One request to each of several resources, and then one wait for them all.

use super::arguments::{Selection, Waiting};
use crate::{
    client::{Client, Connection},
    error::{Error, Exit, Result},
    key::Key,
    view::{Line, out},
    wait::{Goal, Wait},
};

/// What the scheduler made of a request.
pub struct Accepted {
    pub message: String,
    pub goal: Goal,
}

/// The arguments of a command that asks one thing of a resource, or of each that matches.
#[derive(clap::Args)]
pub struct Targets {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub waiting: Waiting,
}

impl Targets {
    pub async fn each(
        &self,
        connection: &Connection,
        request: impl AsyncFn(&Client, Key) -> Result<Accepted>,
    ) -> Result<Exit> {
        let client = connection.open()?;
        each(&client, self.selection.keys(&client).await?, &self.waiting, request).await
    }
}

pub struct Batch<'a> {
    waiting: &'a Waiting,
    wait: Wait,
    several: bool,
    exit: Exit,
}

impl<'a> Batch<'a> {
    pub async fn begin(client: &Client, keys: &[Key], waiting: &'a Waiting) -> Result<Self> {
        let mut wait = Wait::new(client);
        if waiting.is_wanted() {
            wait.note_history(keys).await?;
        }
        Ok(Self { waiting, wait, several: keys.len() > 1, exit: Exit::Done })
    }

    /// For requests that follow others, whose goals `wait` holds already.
    pub fn joining(wait: Wait, waiting: &'a Waiting) -> Self {
        Self { waiting, wait, several: true, exit: Exit::Done }
    }

    /// A refusal concerns one resource, and the rest go on. Any other error ends the batch.
    pub fn record(&mut self, key: &Key, result: Result<Accepted>) -> Result<()> {
        match result {
            Ok(Accepted { message, goal }) => {
                out::report([Line::from(key.to_string()).detail(": ", &message)]);
                self.wait.add(key.clone(), goal);
            }
            Err(error @ (Error::Server(_) | Error::Usage(_))) if self.several => {
                self.exit = self.exit.max(error.report_for(key));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub async fn finish(self) -> Result<Exit> {
        if !self.waiting.is_wanted() {
            return Ok(self.exit);
        }
        Ok(self.exit.max(self.wait.finish(self.waiting.timeout).await?))
    }
}

pub async fn each(
    client: &Client,
    keys: Vec<Key>,
    waiting: &Waiting,
    request: impl AsyncFn(&Client, Key) -> Result<Accepted>,
) -> Result<Exit> {
    let mut batch = Batch::begin(client, &keys, waiting).await?;
    for key in keys {
        batch.record(&key, request(client, key.clone()).await)?;
    }
    batch.finish().await
}
