//! Waiting until all that a command set off is over.

mod goal;
mod progress;
mod streams;

use std::{collections::BTreeMap, time::Duration};

use tokio::time::{Instant, MissedTickBehavior};
use tonic::Code;
use windlass_proto::v1::{Resource, Run};
use windlass_spec::format_duration;

pub use self::goal::Goal;
use self::{
    progress::Progress,
    streams::{Event, Streams},
};
use crate::{
    client::Client,
    error::{Exit, Result},
    follow::resources::Moment,
    interrupts::Interrupts,
    key::Key,
    status::ResourceExt,
    view::{Line, Tone, out},
};

/// Up to this many resources are shown task by task. More are only counted.
const FEW: usize = 10;
const FRAME: Duration = Duration::from_millis(100);
/// How long the streams of tasks and logs may stay quiet once the verdict is in.
const STRAGGLE: Duration = Duration::from_secs(3);

struct Target {
    goal: Goal,
    /// Runs up to this number had ended before the command began, and are not shown.
    history: Option<u32>,
    /// `None` when it is gone, and before the first moment.
    resource: Option<Resource>,
    over: bool,
    /// The run that is being shown, with its tasks.
    run: Option<Run>,
}

pub enum Ending {
    Over(Exit),
    TimedOut,
    Interrupted,
}

pub struct Wait {
    client: Client,
    history: BTreeMap<Key, u32>,
    targets: BTreeMap<Key, Target>,
    /// The address of a scheduler that ends with this process.
    embedded: Option<String>,
    /// Kept between two calls of `until`, so that the second shows nothing again.
    shown: Option<(Progress, Streams)>,
}

impl Wait {
    pub fn new(client: &Client) -> Self {
        Self {
            client: client.clone(),
            history: BTreeMap::new(),
            targets: BTreeMap::new(),
            embedded: None,
            shown: None,
        }
    }

    pub fn for_ready(client: &Client, keys: &[Key]) -> Self {
        let mut wait = Self::new(client);
        for key in keys {
            wait.add(key.clone(), Goal::Ready);
        }
        wait
    }

    /// Call before the command, so that a run which it starts is shown however soon it ends.
    pub async fn note_history(&mut self, keys: &[Key]) -> Result<()> {
        for key in keys.iter().filter(|_| keys.len() <= FEW) {
            let resource = self.client.find(key).await?;
            let history = resource.as_ref().map_or(0, Resource::last_ended_run);
            self.history.insert(key.clone(), history);
        }
        Ok(())
    }

    /// Shows the tasks' logs too, and suggests commands that reach the scheduler at `address`.
    pub fn embedded_at(mut self, address: &str) -> Self {
        self.embedded = Some(address.to_owned());
        self
    }

    pub fn add(&mut self, key: Key, goal: Goal) {
        let target = Target {
            goal,
            history: self.history.get(&key).copied(),
            resource: None,
            over: false,
            run: None,
        };
        self.targets.insert(key, target);
    }

    /// Waits from now on only for `goals`.
    pub fn narrow(&mut self, mut goals: BTreeMap<Key, Goal>) {
        self.targets.retain(|key, target| {
            let Some(goal) = goals.remove(key) else {
                return false;
            };
            target.over = target.resource.is_some() && goal.is_over(target.resource.as_ref());
            target.goal = goal;
            true
        });
    }

    /// The resources as they were last seen.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        let targets = self.targets.values();
        targets.filter_map(|target| target.resource.as_ref())
    }

    /// Waits on a scheduler that goes on without this process.
    pub async fn finish(mut self, timeout: Option<Duration>) -> Result<Exit> {
        if self.targets.is_empty() {
            return Ok(Exit::Done);
        }
        match self.until(timeout, &mut Interrupts::catch()?).await? {
            Ending::Over(exit) => Ok(exit),
            Ending::TimedOut | Ending::Interrupted => {
                out::note("Stopped waiting, but the run goes on: `windlass cancel` stops it.");
                Ok(Exit::Failed)
            }
        }
    }

    pub async fn until(
        &mut self,
        timeout: Option<Duration>,
        interrupts: &mut Interrupts,
    ) -> Result<Ending> {
        if self.targets.is_empty() {
            return Ok(Ending::Over(Exit::Done));
        }
        let (mut progress, mut streams) = self.shown.take().unwrap_or_else(|| {
            let progress = Progress::new(self.targets.len() <= FEW, self.embedded.clone());
            (progress, Streams::open(&self.client, self.targets.keys()))
        });
        let expiry = async {
            match timeout {
                Some(timeout) => tokio::time::sleep(timeout).await,
                None => std::future::pending().await,
            }
        };
        let stopped = tokio::select! {
            result = self.follow(&mut progress, &mut streams) => result.map(|()| None),
            () = expiry => Ok(Some(Ending::TimedOut)),
            () = interrupts.next() => Ok(Some(Ending::Interrupted)),
        };
        let is_over = self.targets.values().all(|target| target.over);
        // With an embedded scheduler a cancellation follows, and is shown in the same place.
        if is_over || self.embedded.is_none() {
            progress.close(&self.targets);
        }
        match stopped? {
            Some(ending) if !is_over => {
                self.shown = Some((progress, streams));
                if let (Ending::TimedOut, Some(timeout)) = (&ending, timeout) {
                    self.report_timeout(timeout);
                }
                Ok(ending)
            }
            _ => Ok(Ending::Over(interrupts.unless(self.judge()).await?)),
        }
    }

    async fn follow(&mut self, progress: &mut Progress, streams: &mut Streams) -> Result<()> {
        let mut frames = tokio::time::interval_at(Instant::now() + FRAME, FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut outstanding = self.targets.values().filter(|it| !it.over).count();
        if outstanding == 0 {
            streams.wind_down();
        }
        let mut last_event = Instant::now();
        loop {
            let event = tokio::select! {
                biased;
                _ = frames.tick() => {
                    progress.frame(&self.targets);
                    if outstanding == 0 && last_event.elapsed() > STRAGGLE {
                        return Ok(());
                    }
                    continue;
                }
                event = streams.next() => event,
            };
            match event {
                None => return Ok(()),
                Some(Event::Failed(error)) => return Err(error),
                Some(Event::Moment(mut moment)) if outstanding > 0 => {
                    // What a complete moment leaves out is gone.
                    for key in self.targets.keys().take_while(|_| moment.complete) {
                        moment.changes.entry(key.clone()).or_default();
                    }
                    self.find_runs(&moment).await?;
                    outstanding = self.take(moment, outstanding, progress);
                    self.follow_new_runs(streams);
                    if outstanding == 0 {
                        streams.wind_down();
                    }
                }
                Some(Event::Moment(_)) => {}
                Some(Event::Run(key, run)) => {
                    if let Some(target) = self.targets.get_mut(&key) {
                        progress.run_changed(&key, target, *run);
                    }
                }
                // The log of a result that was kept belongs to an earlier run, and is not news.
                Some(Event::Log(key, log))
                    if self.targets.get(&key).and_then(|it| it.history) >= Some(log.run) => {}
                Some(Event::Log(key, log)) => progress.logged(&key, &log, self.targets.len() > 1),
            }
            last_event = Instant::now();
        }
    }

    /// Lists the runs, since a moment shows only the latest and a goal's own may be behind it.
    async fn find_runs(&mut self, moment: &Moment) -> Result<()> {
        let latest = |resource: &Option<Resource>| Some(resource.as_ref()?.last_run()?.number);
        for (key, resource) in &moment.changes {
            let Some(target) = self.targets.get_mut(key) else {
                continue;
            };
            // The run that was retried or approved is its deletion's, which may be over already.
            if matches!(target.goal, Goal::AfterRun(_) | Goal::Retried(_))
                && target.resource.is_none()
                && resource.as_ref().is_none_or(Resource::is_deleting)
            {
                target.goal = Goal::Gone;
            }
            if target.goal.seeks_run() && latest(resource) > latest(&target.resource) {
                match self.client.patient().runs(key).await {
                    Err(error) if error.is(Code::NotFound) => {}
                    runs => target.goal.find_run(&runs?),
                }
            }
        }
        Ok(())
    }

    /// Returns how many targets are still outstanding. Costs only what changed.
    fn take(&mut self, moment: Moment, mut outstanding: usize, progress: &mut Progress) -> usize {
        for (key, resource) in moment.changes {
            let Some(target) = self.targets.get_mut(&key) else {
                continue;
            };
            let was_over = target.over;
            target.over = target.goal.is_over(resource.as_ref());
            target.history = target.history.or(resource.as_ref().map(Resource::last_ended_run));
            target.resource = resource;
            outstanding = outstanding + usize::from(was_over) - usize::from(target.over);
            progress.resource_changed(&key, target, was_over);
        }
        outstanding
    }

    fn follow_new_runs(&self, streams: &mut Streams) {
        let few = self.targets.iter().take_while(|_| self.targets.len() <= FEW);
        for (key, target) in few {
            let latest = target.resource.as_ref().and_then(Resource::last_run);
            if let (Some(history), Some(latest)) = (target.history, latest) {
                let last = latest.number.min(target.goal.last_run());
                streams.follow_runs(key, history, last, self.embedded.is_some());
            }
        }
    }

    async fn judge(&self) -> Result<Exit> {
        let (total, mut failed) = (self.targets.len(), 0);
        for (key, target) in &self.targets {
            let resource = target.resource.as_ref();
            match target.goal.judge(&self.client, key, resource).await? {
                Ok(line) if total <= FEW => out::report([line]),
                Ok(_) => {}
                Err(shortfall) => {
                    failed += 1;
                    let next = self.embedded.is_none();
                    out::notes(shortfall.lines(key, failed <= FEW, next));
                }
            }
        }
        if total > FEW {
            let done = total - failed;
            out::report([format!("{total} resources: {done} done, {failed} failed").into()]);
        }
        Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
    }

    fn report_timeout(&self, timeout: Duration) {
        let outstanding = self.targets.iter().filter(|(_, target)| !target.over);
        let headline = format!(
            "timed out after {}, with {} of {} still to finish",
            format_duration(timeout),
            outstanding.clone().count(),
            self.targets.len()
        );
        out::note(Line::toned("error: ", Tone::Bad).text(headline));
        out::notes(outstanding.take(FEW).map(|(key, target)| {
            let why = target.resource.as_ref().map(progress::holdup);
            Line::from(format!("  {key}")).detail(": ", &why.unwrap_or_default())
        }));
    }
}
