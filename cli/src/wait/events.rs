//! Taking in what the streams of a wait tell, until nothing is outstanding.

use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior};
use tonic::Code;
use windlass_client::Moment;
use windlass_proto::v1::Resource;

use super::{
    FEW, Goal, Targets,
    progress::Progress,
    streams::{Event, Streams},
};
use crate::{client::Client, error::Result, status::ResourceExt};

const FRAME: Duration = Duration::from_millis(100);
/// How long the streams of tasks and logs may stay quiet once the verdict is in.
const STRAGGLE: Duration = Duration::from_secs(3);

/// Keeps the targets of a wait up to date.
pub(super) struct Follower<'a> {
    pub client: &'a Client,
    pub targets: &'a mut Targets,
    pub shows_logs: bool,
}

impl Follower<'_> {
    pub async fn follow(&mut self, progress: &mut Progress, streams: &mut Streams) -> Result<()> {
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
                    progress.frame(self.targets);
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
            progress.resource_changed(&key, target);
        }
        outstanding
    }

    fn follow_new_runs(&self, streams: &mut Streams) {
        let few = self.targets.iter().take_while(|_| self.targets.len() <= FEW);
        for (key, target) in few {
            let latest = target.resource.as_ref().and_then(Resource::last_run);
            if let (Some(history), Some(latest)) = (target.history, latest) {
                let last = latest.number.min(target.goal.last_run());
                streams.follow_runs(key, history, last, self.shows_logs);
            }
        }
    }
}
