//! `windlass apply`.

use super::{
    arguments::{Files, Scope, Waiting},
    prune::Prune,
};
use crate::{
    client::{Client, Connection},
    error::{Exit, Result},
    manifests::Manifests,
    view::{
        applied::{self, Tense},
        out,
    },
    wait::{Goal, Wait},
};

#[derive(clap::Args)]
#[command(group(
    clap::ArgGroup::new("pruned").args(["selector", "namespace", "all_namespaces"]).multiple(true).requires("prune")
))]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Show what would change and run, and store nothing
    #[arg(long, conflicts_with_all = ["wait", "timeout"])]
    dry_run: bool,
    /// Also delete the resources that match --selector and are not in the input. What they own is
    /// left standing, unless they have `onDelete: destroy`
    #[arg(long, requires = "selector")]
    prune: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    waiting: Waiting,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let manifests = self.files.load()?;
        let prune = self.prune.then(|| Prune::new(&self.scope, manifests.keys()));
        let prune = prune.transpose()?;
        let client = connection.open()?;
        if self.dry_run {
            let mut request = manifests.into_request(None).await?;
            request.validate_only = true;
            let results = client.apply(request).await?.results;
            out::print(applied::lines(&results, Tense::Would))?;
            return match prune {
                Some(prune) => prune.preview(&client).await,
                None => Ok(Exit::Done),
            };
        }
        let wait = if self.waiting.is_wanted() {
            store_for_wait(&client, manifests).await?
        } else {
            store(&client, manifests).await?;
            Wait::new(&client)
        };
        match prune {
            Some(prune) => prune.execute(&client, wait, &self.waiting).await,
            None => wait.finish(self.waiting.timeout).await,
        }
    }
}

async fn store(client: &Client, manifests: Manifests) -> Result<()> {
    let request = manifests.into_request(Some(client)).await?;
    let results = client.apply(request).await?.results;
    out::report(applied::lines(&results, Tense::Did));
    Ok(())
}

/// Applies the manifests, and gives the wait for their resources to be Ready.
pub async fn store_for_wait(client: &Client, manifests: Manifests) -> Result<Wait> {
    let keys = manifests.keys();
    let mut wait = Wait::new(client);
    wait.note_history(&keys).await?;
    store(client, manifests).await?;
    for key in keys {
        wait.add(key, Goal::Ready);
    }
    Ok(wait)
}
