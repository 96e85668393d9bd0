//! Waiting until all that a command set off is over.

mod ending;
mod events;
mod goal;
mod progress;
mod streams;
mod tally;
mod verdict;

use std::{collections::BTreeMap, time::Duration};

use windlass_proto::v1::{Resource, Run};

pub use self::goal::Goal;
use self::{events::Follower, progress::Progress, streams::Streams, verdict::Judge};
use crate::{
    client::Client,
    error::{Exit, Result},
    interrupts::Interrupts,
    key::Key,
    status::ResourceExt,
};

/// Up to this many resources are shown task by task. More are only counted.
const FEW: usize = 10;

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

type Targets = BTreeMap<Key, Target>;

pub enum Ending {
    Over(Exit),
    TimedOut,
    Interrupted,
}

pub struct Wait {
    client: Client,
    history: BTreeMap<Key, u32>,
    targets: Targets,
    is_embedded: bool,
    /// Kept between two calls of `until`, so that the second shows nothing again.
    shown: Option<(Progress, Streams)>,
}

impl Wait {
    pub fn new(client: &Client) -> Self {
        Self {
            client: client.clone(),
            history: BTreeMap::new(),
            targets: BTreeMap::new(),
            is_embedded: false,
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

    /// For a scheduler that ends with this process. The tasks' logs are shown too.
    pub fn embedded(self) -> Self {
        Self { is_embedded: true, ..self }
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
        let ending = self.until(timeout, &mut Interrupts::catch()?).await?;
        ending::report_going_on(&self.targets, self.client.hints());
        Ok(match ending {
            Ending::Over(exit) => exit,
            Ending::TimedOut | Ending::Interrupted => Exit::Failed,
        })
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
            let progress = Progress::new(self.targets.len() <= FEW, self.client.hints().clone());
            (progress, Streams::open(&self.client, self.targets.keys()))
        });
        let expiry = async {
            match timeout {
                Some(timeout) => tokio::time::sleep(timeout).await,
                None => std::future::pending().await,
            }
        };
        let (client, is_embedded) = (&self.client, self.is_embedded);
        let mut follower = Follower { client, targets: &mut self.targets, shows_logs: is_embedded };
        let stopped = tokio::select! {
            result = follower.follow(&mut progress, &mut streams) => result.map(|()| None),
            () = expiry => Ok(Some(Ending::TimedOut)),
            () = interrupts.next() => Ok(Some(Ending::Interrupted)),
        };
        let is_over = self.targets.values().all(|target| target.over);
        // With an embedded scheduler a cancellation follows, and is shown in the same place.
        if is_over || !self.is_embedded {
            progress.close(&self.targets);
        }
        match stopped? {
            Some(ending) if !is_over => {
                self.shown = Some((progress, streams));
                if let (Ending::TimedOut, Some(timeout)) = (&ending, timeout) {
                    ending::report_timeout(&self.targets, timeout);
                }
                Ok(ending)
            }
            _ => {
                let judge = Judge { client, is_embedded };
                Ok(Ending::Over(interrupts.unless(judge.judge(&self.targets)).await?))
            }
        }
    }
}
