//! Noticing from outside that the engine's thread no longer gets on.
//!
//! An engine that serves takes a step at least twice a second, even with nothing to do. Loading is
//! not judged: it takes as long as the fleet is large, and a restart would only begin it again.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{sync::watch, time::sleep};

/// Time is counted in these, so that a process that was frozen as a whole does not blame its engine.
const TICK: Duration = Duration::from_millis(500);
const SLOW: Duration = Duration::from_secs(10);
const HUNG: Duration = Duration::from_secs(30);
/// One step can touch every resource, as the first after a load does.
const HUNG_PER_RESOURCE: Duration = Duration::from_millis(10);
/// After this many times the limit for a hang, a standby had better take over.
const RESIGN_FACTOR: u32 = 4;

/// How the engine is getting on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Progress {
    #[default]
    Steady,
    /// Requests have been waiting for long. It may well get to them.
    Slow,
    /// No healthy step takes this long.
    Hung,
}

/// Where the engine notes its steps.
#[derive(Clone, Default)]
pub(super) struct Steps(Arc<Mutex<Step>>);

#[derive(Clone, Copy, Default, PartialEq)]
struct Step {
    number: u64,
    /// After how long it counts as hung. `None` while the engine does not serve.
    limit: Option<Duration>,
}

impl Steps {
    /// Begins a step on a fleet of this many resources.
    pub fn begin(&self, resources: usize) {
        let resources = u32::try_from(resources).unwrap_or(u32::MAX);
        let mut step = self.current();
        *step = Step { number: step.number + 1, limit: Some(HUNG + HUNG_PER_RESOURCE * resources) };
    }

    /// Nothing is judged until the next step begins.
    pub fn pause(&self) {
        self.current().limit = None;
    }

    fn current(&self) -> MutexGuard<'_, Step> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps `progress` true for as long as anyone reads it.
pub(super) async fn watch(steps: Steps, progress: watch::Sender<Progress>, resign: impl Fn()) {
    let (mut seen, mut lasted) = (Step::default(), Duration::ZERO);
    while !progress.is_closed() {
        sleep(TICK).await;
        let step = *steps.current();
        lasted = if step == seen { lasted + TICK } else { Duration::ZERO };
        seen = step;
        let now = match step.limit {
            Some(limit) if lasted >= limit => Progress::Hung,
            Some(_) if lasted >= SLOW => Progress::Slow,
            _ => Progress::Steady,
        };
        if now != *progress.borrow() {
            match now {
                Progress::Steady => tracing::info!("the scheduler is getting on again"),
                Progress::Slow => tracing::warn!(?lasted, "one decision or commit is taking long"),
                Progress::Hung => tracing::error!(?lasted, "the scheduler hangs; restart it"),
            }
            progress.send_replace(now);
        }
        if step.limit.is_some_and(|limit| lasted >= limit * RESIGN_FACTOR) {
            resign();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    struct Watched {
        steps: Steps,
        progress: watch::Receiver<Progress>,
        resigned: Arc<AtomicBool>,
    }

    impl Watched {
        fn new() -> Self {
            let (steps, resigned) = (Steps::default(), Arc::<AtomicBool>::default());
            let ((sender, progress), flag) = (watch::channel(Progress::Steady), resigned.clone());
            tokio::spawn(watch(steps.clone(), sender, move || flag.store(true, Ordering::SeqCst)));
            Self { steps, progress, resigned }
        }

        async fn after(&self, seconds: u64) -> (Progress, bool) {
            sleep(Duration::from_secs(seconds)).await;
            (*self.progress.borrow(), self.resigned.load(Ordering::SeqCst))
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_step_that_never_ends_is_slow_then_hung_and_then_costs_the_lead() {
        let engine = Watched::new();
        engine.steps.begin(0);
        assert_eq!(engine.after(9).await, (Progress::Steady, false));
        assert_eq!(engine.after(3).await, (Progress::Slow, false));
        assert_eq!(engine.after(20).await, (Progress::Hung, false));
        assert_eq!(engine.after(90).await, (Progress::Hung, true));
        engine.steps.begin(0);
        assert_eq!(engine.after(1).await.0, Progress::Steady);
    }

    #[tokio::test(start_paused = true)]
    async fn a_large_fleet_gets_more_time_and_a_load_all_that_it_needs() {
        let engine = Watched::new();
        engine.steps.begin(10_000);
        assert_eq!(engine.after(125).await, (Progress::Slow, false));
        engine.steps.pause();
        assert_eq!(engine.after(3600).await, (Progress::Steady, false));
    }
}
