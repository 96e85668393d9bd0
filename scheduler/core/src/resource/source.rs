//! Git sources: a runner turns a ref into a stored archive, at each apply and each interval.

use std::time::Duration;

use super::{Resource, ResourceRecord, Snapshot, Spec};
use crate::{Effect, JobId, Name, RunnerId, Time, fleet::World};

/// The pause after a failure that holds a run back.
const RETRY_PAUSE: Duration = Duration::from_secs(15);

/// Opens the notice about a fetch that no one was waiting for.
const BACKGROUND_FAILURE: &str = "the git source could not be fetched";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct GitRecord {
    /// What the ref named when it was last resolved.
    pub resolved: Option<Snapshot>,
    /// No run starts until it has been resolved again.
    pub stale: bool,
    /// The last answer was asked for before the last apply, so another follows. Runs go on.
    pub recheck: bool,
    /// Why the last try failed, while it is stale.
    pub error: Option<String>,
}

impl GitRecord {
    pub fn refresh(&mut self) {
        (self.stale, self.error) = (true, None);
    }

    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }
}

/// The asking, which is harmless to repeat and so is not stored.
#[derive(Default)]
pub(super) enum Resolution {
    /// Nothing is planned yet.
    #[default]
    Idle,
    Due(Time),
    /// No runner can be asked.
    Unplaced,
    Asked(RunnerId, JobId),
    /// The answer would be older than an apply that has come since.
    Outdated(RunnerId, JobId),
    /// The same file has been applied again since. The answer counts, or a loop that is faster than
    /// the fetch would starve the resource.
    Overtaken(RunnerId, JobId),
}

impl Resolution {
    pub fn restart(&mut self) {
        *self = match std::mem::take(self) {
            Self::Asked(runner, job)
            | Self::Outdated(runner, job)
            | Self::Overtaken(runner, job) => Self::Outdated(runner, job),
            _ => Self::Unplaced,
        };
    }

    pub fn follow_up(&mut self) {
        *self = match std::mem::take(self) {
            Self::Asked(runner, job) | Self::Overtaken(runner, job) => Self::Overtaken(runner, job),
            outdated @ Self::Outdated(..) => outdated,
            _ => Self::Unplaced,
        };
    }

    pub fn stop(&mut self, world: &mut World) {
        if let Self::Asked(runner, job)
        | Self::Outdated(runner, job)
        | Self::Overtaken(runner, job) = std::mem::take(self)
        {
            world.runners.remove_job(&runner, job);
        }
    }

    pub fn wake(&self) -> Option<Time> {
        match self {
            Self::Due(at) => Some(*at),
            _ => None,
        }
    }

    /// Who has been asked, if the answer would count.
    fn awaited(&self) -> Option<(&RunnerId, JobId)> {
        match self {
            Self::Asked(runner, job) | Self::Overtaken(runner, job) => Some((runner, *job)),
            _ => None,
        }
    }

    pub fn is_unplaced(&self) -> bool {
        matches!(self, Self::Unplaced)
    }
}

impl ResourceRecord {
    /// The stored source that a run of `spec` would use.
    pub(super) fn source(&self, spec: &Spec) -> Option<Snapshot> {
        match spec.git() {
            Some(_) => self.git.resolved.clone(),
            None => spec.stored.upload.clone().map(|digest| Snapshot { digest, commit: None }),
        }
    }
}

impl Resource {
    /// Asks a runner to resolve the ref, if it is time.
    pub(super) fn tend_source(&mut self, world: &mut World) {
        let spec = self.current().clone();
        let Some(git) = spec.git().filter(|_| self.record.deleting.is_none()) else {
            return self.resolution.stop(world);
        };
        match self.resolution {
            Resolution::Asked(..) | Resolution::Overtaken(..) => return,
            Resolution::Due(at) if at > world.now => return,
            Resolution::Idle if !self.record.git.stale && !self.record.git.recheck => {
                // Spread out, so that a restart does not fetch everything at once.
                let pause = (spec.resolved.interval / 2).mul_f64(1.0 + world.rng.f64());
                self.resolution = Resolution::Due(world.now + pause);
                return;
            }
            _ => self.resolution.stop(world),
        }
        let credentials = match &git.secret {
            None => Default::default(),
            Some(name) => match world.secrets.get(&Name::new(spec.namespace(), name)) {
                Some(secret) => secret.data.clone(),
                None => {
                    return self.take_source(Err(format!("there is no Secret `{name}`")), world);
                }
            },
        };
        let selector = &spec.resolved.runner_selector;
        self.resolution =
            match world.place_job(self.uid, &self.record.metadata.namespace, selector, |profile| {
                profile.git
            }) {
                Some((runner, job)) => {
                    world.send(
                        &runner,
                        Effect::ResolveSource { job, git: git.clone(), credentials },
                    );
                    Resolution::Asked(runner, job)
                }
                None => Resolution::Unplaced,
            };
    }

    /// Takes a runner's answer, if it is the one that is awaited.
    pub(crate) fn report_source(
        &mut self,
        runner: &RunnerId,
        job: JobId,
        result: Result<Snapshot, String>,
        world: &mut World,
    ) {
        let overtaken = matches!(self.resolution, Resolution::Overtaken(..));
        if self.resolution.awaited() == Some((runner, job)) {
            self.resolution.stop(world);
            self.take_source(result, world);
            if overtaken && !self.record.git.stale {
                self.edit().git.recheck = true;
                self.resolution = Resolution::Unplaced;
            }
        }
    }

    /// Notes that a job has gone with its runner's stream.
    pub(super) fn drop_resolution(&mut self, job: JobId) {
        if self.resolution.awaited().is_some_and(|(_, awaited)| awaited == job) {
            self.resolution = Resolution::Unplaced;
        }
    }

    fn take_source(&mut self, result: Result<Snapshot, String>, world: &mut World) {
        let (mut git, mut notice) = (self.record.git.clone(), self.record.notice.clone());
        let mut pause = self.current().resolved.interval;
        match result {
            Ok(snapshot) => {
                git = GitRecord {
                    resolved: Some(snapshot),
                    stale: false,
                    recheck: false,
                    error: None,
                };
                if notice.starts_with(BACKGROUND_FAILURE) {
                    notice.clear();
                }
            }
            Err(cause) if git.stale || git.recheck => {
                (git.stale, git.recheck, git.error) = (true, false, Some(cause));
                pause = pause.min(RETRY_PAUSE);
            }
            Err(cause) => notice = format!("{BACKGROUND_FAILURE}: {cause}"),
        }
        if (&git, &notice) != (&self.record.git, &self.record.notice) {
            let record = self.edit();
            (record.git, record.notice) = (git, notice);
        }
        let jitter = (pause / 10).mul_f64(world.rng.f64());
        self.resolution =
            Resolution::Due(world.now + (pause - jitter).max(Duration::from_millis(1)));
    }
}
