//! `kind: Ansible`.

mod arguments;
mod events;
mod files;
mod inventory;
mod passwords;
mod plugins;
mod settings;
mod tools;
mod verdict;

use std::{process::ExitStatus, time::Duration};

use tokio::{sync::Mutex, time::sleep};
use windlass_proto::v1::object_change::Action;
use windlass_spec::AnsibleSpec;

use self::{
    events::{Event, Events, Report},
    files::Private,
    tools::Tools,
};
use super::playbook;
use crate::{
    attempt::{Applied, Context, Driver, DriverError, Forecast, ObjectChange, outputs, own_exit},
    process::{Process, Sink},
};

const PROGRAM: &str = "ansible-playbook";
const EVENTS_INTERVAL: Duration = Duration::from_millis(100);

pub struct Ansible;

#[tonic::async_trait]
impl Driver for Ansible {
    fn programs(&self) -> &[&str] {
        &[PROGRAM]
    }

    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let (spec, report, status) = play(context).await?;
        verdict::judge(report, status, &spec, &context.log.tail()).map(Applied::Done)
    }

    /// Check mode passes over most commands, so what it sets says nothing of the outputs.
    async fn preview(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let (spec, mut report, status) = play(context).await?;
        let (changed, skipped) = (std::mem::take(&mut report.changed), report.skipped);
        verdict::judge(report, status, &spec, &context.log.tail())?;
        let text = match skipped {
            0 => String::new(),
            _ => format!("Results skipped in check mode: {skipped}. Those tasks may change more."),
        };
        let changes = changed.into_iter().map(|it| ObjectChange::new(Action::Update, it)).collect();
        Ok(Applied::Previewed(Forecast { changes, text, outputs: None }))
    }
}

async fn play(context: &mut Context) -> Result<(AnsibleSpec, Report, ExitStatus), DriverError> {
    let spec: AnsibleSpec = playbook::spec(context)?;
    let workspace = context.workspace().await?;
    let mut private = Private::new(&workspace);
    let path = files::find(&workspace, "playbook", &spec.playbook)?;
    let folder = settings::project_folder(&workspace.root(), &path);
    let mut tools = Tools::new(context, &spec, folder, &mut private).await?;
    passwords::answer_prompts(&spec, &mut tools)?;
    let hosts = spec.inventory.as_ref();
    let inventory =
        inventory::Source::choose(hosts, (&workspace, &path), &mut tools, &mut private)?;
    let arguments =
        arguments::prepare(&spec, &context.assignment, &path, &inventory, &mut private)?;
    if let Some(path) = &spec.requirements {
        let requirements = files::find(&workspace, "requirements file", path)?;
        tools.install(context, requirements, &private).await?;
    }

    let (events, refusal) = plugins::install(&spec, &inventory, &mut tools, &mut private)?;
    let process = tools.spawn(context, PROGRAM, arguments).await?;
    let (report, status) = watch(context, process, events).await?;
    refusal.check(&private)?;
    context.log.trim_tail(playbook::is_recap);
    Ok((spec, report, status))
}

/// Feeds the log and the progress until the playbook ends.
async fn watch(
    context: &mut Context,
    process: Process,
    events: Events,
) -> Result<(Report, ExitStatus), DriverError> {
    let (stop, grace) = (context.stop.clone(), context.grace_period());
    let linger = outputs::linger(&context.assignment.sensitive_outputs);
    let watcher = Mutex::new(Watcher { context, events, report: Report::default() });
    let mut output = PlaybookOutput { watcher: &watcher, linger };
    let ticking = async {
        loop {
            sleep(EVENTS_INTERVAL).await;
            watcher.lock().await.catch_up();
        }
    };
    let exit = tokio::select! {
        exit = process.supervise(&mut output, stop.requested(), stop.grace(grace)) => exit,
        never = ticking => never,
    };
    let mut watcher = watcher.into_inner();
    watcher.catch_up();
    watcher.context.log.finish().await;
    Ok((watcher.report, own_exit(exit)?))
}

struct Watcher<'a> {
    context: &'a mut Context,
    events: Events,
    report: Report,
}

impl Watcher<'_> {
    fn catch_up(&mut self) {
        let events = self.events.take_new();
        if events.is_empty() {
            return;
        }
        for event in events {
            if let Ok(event) = &event {
                self.mask_outputs(event);
            }
            self.report.add(event);
        }
        self.context.progress(&self.report.progress());
    }

    /// Masks sensitive outputs, and makes those that were set under `no_log` sensitive by name.
    fn mask_outputs(&mut self, event: &Event) {
        let (data, hidden) = match event {
            Event::Set { data } => (data, &[][..]),
            Event::Recap(recap) => (&recap.data, &recap.hidden[..]),
            _ => return,
        };
        let sensitive = &mut self.context.assignment.sensitive_outputs;
        let masks = &mut self.context.log.masks;
        for value in sensitive.iter().filter_map(|name| data.get(name)) {
            masks.add_json(value);
        }
        for value in hidden.iter().filter_map(|name| data.get(name)) {
            masks.add_distinctive(value);
        }
        sensitive.extend_from_slice(hidden);
    }
}

struct PlaybookOutput<'a, 'b> {
    watcher: &'a Mutex<Watcher<'b>>,
    linger: Duration,
}

impl Sink for PlaybookOutput<'_, '_> {
    fn linger(&self) -> Duration {
        self.linger
    }

    async fn write(&mut self, bytes: &[u8]) {
        let mut watcher = self.watcher.lock().await;
        watcher.catch_up();
        watcher.context.log.write(bytes).await;
    }
}
