//! `windlass apply`.

use windlass_spec::DEFAULT_NAMESPACE;

use super::{
    arguments::{Files, Scope, Waiting},
    prune::Prune,
};
use crate::{
    client::{Client, Connection},
    error::{Error, Exit, Result},
    manifests::Manifests,
    view::{
        applied::{self, Tense},
        out,
    },
    wait::{Goal, Wait},
};

#[derive(clap::Args)]
#[command(mut_arg("selector", |it| it.help("What --prune may delete, by labels, such as `team=web`")))]
#[command(mut_arg("namespace", |it| it.help("Where --prune looks [default: default]")))]
#[command(mut_arg("all_namespaces", |it| it.help("Let --prune look in every namespace")))]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Show what would change and run, and store nothing
    #[arg(long, conflicts_with_all = ["wait", "timeout"])]
    dry_run: bool,
    /// Also delete the resources that match -l and are not in the input
    #[arg(long, requires = "selector")]
    prune: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    waiting: Waiting,
}

impl Args {
    pub async fn execute(mut self, connection: &Connection) -> Result<Exit> {
        let Scope { selector, namespace, all_namespaces } = &self.scope;
        if !self.prune && (selector.is_some() || namespace.is_some() || *all_namespaces) {
            return Err(Error::usage(
                "-l, -n and -A only say what --prune may delete: all of the input is applied, each \
                 document in its own `metadata.namespace`",
            ));
        }
        // A manifest with no namespace means this one whatever the context, and so must a prune.
        self.scope.namespace.get_or_insert_with(|| DEFAULT_NAMESPACE.into());
        let manifests = self.files.load()?;
        let prune = self.prune.then(|| Prune::new(&self.scope, manifests.keys()));
        let prune = prune.transpose()?;
        let client = connection.open()?;
        let usual = client.namespace(None);
        if usual != DEFAULT_NAMESPACE
            && manifests.keys().iter().any(|it| it.namespace == DEFAULT_NAMESPACE)
        {
            out::warning(format!(
                "a manifest with no `metadata.namespace` goes to `{DEFAULT_NAMESPACE}`, and not to \
                 the context's `{usual}`"
            ));
        }
        if self.dry_run {
            let mut request = manifests.into_request(None).await?;
            request.validate_only = true;
            let results = client.apply(request).await?.results;
            out::read_or_not(out::print(applied::lines(&results, Tense::Would)))?;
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
