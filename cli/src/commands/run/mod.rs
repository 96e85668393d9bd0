//! `windlass run`.

mod drift;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
    time::Duration,
};

use tonic::Code;
use windlass_manifests::Manifests;
use windlass_proto::v1::{CancelRequest, ListResourcesRequest, Resource, TaskState};
use windlass_spec::parse_duration;

use self::drift::DriftFlags;
use super::{apply, arguments::Files};
use crate::{
    client::Client,
    embedded::{Embedded, Lifetime, Settings},
    error::{Error, Exit, Result},
    hints::quote,
    interrupts::Interrupts,
    key::{ALL_NAMESPACES, Key},
    manifests,
    status::ResourceExt,
    view::{format, out},
    wait::{Ending, Goal, Wait},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Cancel what is still running after this long, such as 90s or 15m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    drift: DriftFlags,
    #[command(flatten)]
    settings: Settings,
}

impl Args {
    pub async fn execute(self) -> Result<Exit> {
        let manifests = self.files.load()?;
        let mut interrupts = Interrupts::catch()?;
        let listen = (Ipv4Addr::LOCALHOST, 0).into();
        let is_new = !self.settings.data_dir.exists();
        let mut embedded = Embedded::start(&self.settings, listen, Lifetime::Once).await?;
        if is_new {
            out::note(format!(
                "Starting afresh in {}. Keep that folder: it alone knows what has been done and \
                 made, Terraform's state included.",
                self.data_dir()
            ));
        }
        let client = embedded.client.clone();
        let work = self.converge(&client, manifests, &mut interrupts);
        let result = embedded.during(work).await;
        if matches!(result, Err(Error::Interrupted)) {
            embedded.abort();
        }
        let stopped = embedded.stop(&mut interrupts).await;
        result.and_then(|exit| stopped.map(|()| exit))
    }

    async fn converge(
        &self,
        client: &Client,
        manifests: Manifests,
        interrupts: &mut Interrupts,
    ) -> Result<Exit> {
        let keys = manifests::keys(&manifests);
        let tasks = manifests.resources().flat_map(|it| &it.spec.tasks);
        let kinds: BTreeSet<_> = tasks.map(|task| task.kind.facts().name).collect();
        for lack in kinds.into_iter().filter_map(lack) {
            out::warning(lack);
        }
        let stored = interrupts.unless(async {
            let (mut wait, applied) = apply::store_for_wait(client, manifests).await?;
            self.drift.begin(client, &applied, &mut wait).await?;
            Ok(wait)
        });
        let (wait, early) = match stored.await {
            // The apply may have been stored all the same.
            Err(Error::Interrupted) => (Wait::for_ready(client, &keys), Some(Ending::Interrupted)),
            stored => (stored?, None),
        };
        let mut wait = wait.embedded();
        let ending = match early {
            Some(ending) => ending,
            None => wait.until(self.timeout, interrupts).await?,
        };
        let exit = if let Ending::Over(exit) = ending {
            print_outputs(&wait);
            exit
        } else {
            let reason =
                if matches!(ending, Ending::TimedOut) { "timed out" } else { "was interrupted" };
            let cancelled = interrupts.unless(cancel(client, keys, reason)).await?;
            if !cancelled.is_empty() {
                out::note("Cancelling. Ctrl-C stops all tasks at once, `finally` tasks too.");
            }
            wait.narrow(cancelled);
            if let Ending::Interrupted = wait.until(None, interrupts).await? {
                return Err(Error::Interrupted);
            }
            Exit::Failed
        };
        self.advise(&wait, exit);
        Ok(exit)
    }

    fn advise(&self, wait: &Wait, exit: Exit) {
        let any = |condition| wait.resources().any(|it| it.holding(condition).is_some());
        if exit != Exit::Done {
            if any("Stalled") {
                out::note("A change runs the plan again. To go on without one, add --retry.");
            }
            out::note(format!(
                "For `windlass describe`, `logs` and the rest, start `windlass dev --data-dir {}`.",
                self.data_dir()
            ));
        } else if any("Drifted") {
            out::note("To correct the drift, run it again with --sync.");
        }
    }

    fn data_dir(&self) -> String {
        quote(&self.settings.data_dir.to_string_lossy()).to_string()
    }
}

/// Why the runner takes no task of this kind. No other runner comes, so such a task waits for ever.
fn lack(kind: &str) -> Option<String> {
    let programs = windlass_runner::missing_programs(kind)?.join("` or `");
    Some(format!("{kind} tasks cannot run without `{programs}` on the PATH"))
}

async fn resources(client: &Client, keys: &BTreeSet<Key>) -> Result<Vec<Resource>> {
    let everything = ListResourcesRequest {
        namespace: ALL_NAMESPACES.into(),
        omit_spec: true,
        ..Default::default()
    };
    let mut resources = client.list(everything).await?;
    resources.retain(|resource| keys.contains(&Key::of(resource)));
    Ok(resources)
}

/// Cancels the active runs of `keys`, and says whose end is to be waited for.
async fn cancel(client: &Client, keys: Vec<Key>, reason: &str) -> Result<BTreeMap<Key, Goal>> {
    let mut goals = BTreeMap::new();
    for resource in resources(client, &keys.into_iter().collect()).await? {
        let (key, Some(run)) = (Key::of(&resource), resource.active_run()) else {
            continue;
        };
        let tasks = client.run(&key, run.number).await?.tasks;
        let has = |state| tasks.iter().any(|task| task.state() == state);
        // Only a person can end a run with a Lost task, so it is never waited for. Left as it is,
        // it offers the same choice next time.
        let is_stuck = has(TaskState::Lost);
        if is_stuck && !has(TaskState::Running) {
            continue;
        }
        let request = CancelRequest {
            name: key.name.clone(),
            namespace: key.namespace.clone(),
            run: run.number,
            reason: format!("`windlass run` {reason}"),
            ..Default::default()
        };
        match client.cancel(request).await {
            Ok(_) if is_stuck => {}
            Ok(_) => drop(goals.insert(key, Goal::RunEnded(run.number))),
            // It ended by itself meanwhile.
            Err(error) if error.is(Code::FailedPrecondition) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(goals)
}

fn print_outputs(wait: &Wait) {
    for resource in wait.resources().filter(|resource| resource.is_ready()) {
        let outputs = resource.outputs();
        if !outputs.is_empty() {
            out::report([format!("Outputs of {}:", Key::of(resource)).into()]);
            out::report(format::outputs(&outputs).map(|line| line.indent(2)));
        }
    }
}
