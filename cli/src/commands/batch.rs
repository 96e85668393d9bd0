//! One request to each of several resources, and then one wait for them all.

use windlass_proto::v1::Resource;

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

    /// As [`Self::each`], but a selector passes over the resources that have nothing for the
    /// command to act on, which in a fleet are most.
    pub async fn each_concerned(
        &self,
        connection: &Connection,
        concern: Concern,
        request: impl AsyncFn(&Client, Key) -> Result<Accepted>,
    ) -> Result<Exit> {
        if self.selection.name.is_some() {
            return self.each(connection, request).await;
        }
        let client = connection.open()?;
        let matches = self.selection.scope.matches(&client, true).await?;
        let keys: Vec<_> = matches.iter().map(Key::of).collect();
        let mut batch = Batch::begin(&client, &keys, &self.waiting).await?;
        let mut passed_over = 0;
        for (key, resource) in keys.into_iter().zip(&matches) {
            if (concern.holds)(resource) {
                batch.record(&key, request(&client, key.clone()).await)?;
                continue;
            }
            passed_over += 1;
            if concern.waits_for_all {
                batch.wait.add(key, Goal::Ready);
            }
        }
        if passed_over > 0 {
            let (total, lack) = (matches.len(), concern.lack);
            out::report([format!("{passed_over} of {total} passed over, with {lack}").into()]);
        }
        batch.finish().await
    }
}

/// Which of the resources that a selector matches a command acts on.
pub struct Concern {
    pub holds: fn(&Resource) -> bool,
    /// What the others have, such as `nothing to retry`.
    pub lack: &'static str,
    /// `--wait` is for the others too, which may have been held back by those acted on.
    pub waits_for_all: bool,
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
