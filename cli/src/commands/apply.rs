//! `windlass apply`.

use tonic::Code;
use windlass_manifests::Manifests;
use windlass_proto::v1::{ApplyRequest, ApplyResult};

use super::{
    arguments::{self, Files, NAMESPACE_OF_DOCUMENTS, Scope, Waiting},
    exemption::ReasonedOverride,
    prune::Prune,
};
use crate::{
    client::{Client, Connection},
    error::{Error, Exit, Result},
    key::Key,
    manifests::{self, FileChanges, Sources},
    view::{
        Line,
        applied::{self, Tense},
        out,
    },
    wait::{Goal, Wait},
};

#[derive(clap::Args)]
#[command(mut_arg("selector", |it| it.help("Labels of the resources that --prune may delete, such as `team=web`")))]
#[command(mut_arg("namespace", |it| it.help(NAMESPACE_OF_DOCUMENTS)))]
#[command(mut_arg("all_namespaces", |it| it.help("Prune in all namespaces, not only in those of the input")))]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Show what would change and run, without applying it
    #[arg(long, conflicts_with_all = ["wait", "timeout", "is_wanted"])]
    dry_run: bool,
    /// Also delete the resources that match -l and are not in the input
    #[arg(long, requires = "selector")]
    prune: bool,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    exemption: ReasonedOverride,
    #[command(flatten)]
    waiting: Waiting,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let Scope { selector, namespace, all_namespaces } = &self.scope;
        if !self.prune && (selector.is_some() || *all_namespaces) {
            return Err(Error::usage(
                "-l and -A only limit what --prune may delete: all of the input is applied",
            ));
        }
        let client = connection.open()?;
        let flag = namespace.as_deref();
        let (input, stray) = (self.files.input_for(&client, flag), arguments::stray(flag));
        let unparsed = input.read(client.namespace(flag))?;
        if !(self.prune || self.dry_run)
            && let Some(request) = unparsed.large_request(stray)
        {
            match store(&client, request, &FileChanges::default()).await {
                Err(refusal) if refusal.is(Code::InvalidArgument) => {}
                results => {
                    let mut wait = Wait::new(&client);
                    self.follow(&client, &mut wait, &results?).await?;
                    return wait.finish(self.waiting.timeout).await;
                }
            }
        }
        let manifests = Manifests::check(arguments::parse(unparsed)?, stray)?;
        let prune = self.prune.then(|| Prune::new(&self.scope, &self.files, &manifests));
        let prune = prune.transpose()?;
        let pruned = match &prune {
            Some(prune) => prune.doomed(&client).await?,
            None => Vec::new(),
        };
        if self.dry_run {
            let (mut request, files) =
                manifests::request(manifests, &client, Sources::Withhold).await?;
            (request.validate_only, request.pruned) = (true, pruned);
            let results = client.apply(request).await?.results;
            out::read_or_not(out::print(lines(&results, &files, Tense::Would)))?;
            return match prune {
                Some(prune) => prune.preview(&client).await,
                None => Ok(Exit::Done),
            };
        }
        let mut wait = Wait::new(&client);
        if self.waiting.is_wanted() {
            wait.note_history(&manifests::keys(&manifests)).await?;
        }
        let (request, files) = manifests::request(manifests, &client, Sources::Upload).await?;
        let prune = prune.map(|it| (it, request.clone()));
        let results = store(&client, ApplyRequest { pruned, ..request }, &files).await?;
        self.follow(&client, &mut wait, &results).await?;
        match prune {
            Some((prune, request)) => prune.execute(&client, request, wait, &self.waiting).await,
            None => wait.finish(self.waiting.timeout).await,
        }
    }

    /// Does what the flags ask for each resource that has been stored.
    async fn follow(
        &self,
        client: &Client,
        wait: &mut Wait,
        results: &[ApplyResult],
    ) -> Result<()> {
        for result in results.iter().filter(|it| it.kind == "Resource") {
            let key = Key::new(&result.namespace, &result.name);
            self.exemption.pass(client, &key).await?;
            if self.waiting.is_wanted() {
                wait.add(key, Goal::Ready);
            }
        }
        Ok(())
    }
}

fn lines(results: &[ApplyResult], files: &FileChanges, tense: Tense) -> impl Iterator<Item = Line> {
    results
        .iter()
        .flat_map(move |it| applied::document(it, tense).into_iter().chain(files.lines(it)))
}

async fn store(
    client: &Client,
    request: ApplyRequest,
    files: &FileChanges,
) -> Result<Vec<ApplyResult>> {
    let results = client.apply(request).await?.results;
    out::report(lines(&results, files, Tense::Did));
    Ok(results)
}

/// Applies the manifests, and gives the wait for their resources to be Ready.
pub async fn store_for_wait(
    client: &Client,
    manifests: Manifests,
) -> Result<(Wait, Vec<ApplyResult>)> {
    let keys = manifests::keys(&manifests);
    let mut wait = Wait::new(client);
    wait.note_history(&keys).await?;
    let (request, files) = manifests::request(manifests, client, Sources::Upload).await?;
    let results = store(client, request, &files).await?;
    for key in keys {
        wait.add(key, Goal::Ready);
    }
    Ok((wait, results))
}
