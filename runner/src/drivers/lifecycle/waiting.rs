//! Observing an object until it reaches a state.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use windlass_proto::v1::ThingState;

use super::{ManagedObject, Observation, Tracked, tracked::Stage};
use crate::attempt::DriverError;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long a service may go on showing the old state after it has accepted a request.
pub(super) const LAG: Duration = Duration::from_secs(10);
/// How long observations may fail in a row before a wait fails.
const OUTAGE: Duration = Duration::from_secs(300);

/// Pauses that grow, so that a quick object is seen soon and a slow one is not pestered.
pub(super) struct Pace(Duration);

impl Pace {
    pub(super) fn new() -> Self {
        Self(FIRST_PAUSE)
    }

    fn next(&mut self) -> Duration {
        let pause = self.0;
        self.0 = pause.mul_f32(1.5).min(LONGEST_PAUSE);
        pause
    }
}

/// An object, and the attempt that reconciles it.
pub(super) struct Reconciler<'a, T: ManagedObject> {
    pub object: T,
    pub tracked: Tracked<'a, T::Checkpoint>,
    last_said: String,
    /// How long observations may fail in a row. The first is not repeated, so that a task with a
    /// wrong address or a broken script fails at once.
    pub outage_limit: Duration,
}

impl<'a, T: ManagedObject> Reconciler<'a, T> {
    pub(super) fn new(object: T, tracked: Tracked<'a, T::Checkpoint>) -> Self {
        Self { object, tracked, last_said: String::new(), outage_limit: Duration::ZERO }
    }

    /// One observation. Whatever it teaches is stored before anything else happens.
    pub(super) async fn observe(&mut self) -> Result<Observation, DriverError> {
        let seen = self.observe_through_outage().await?;
        self.outage_limit = self.outage_limit.max(LAG);
        let stage = &mut self.tracked.record.stage;
        if seen.state == ThingState::Running && *stage == Stage::Launching {
            *stage = Stage::Made;
        }
        self.tracked.save().await?;
        Ok(seen)
    }

    /// Repeats an observation that fails in a transient way, or that loses sight of an object
    /// which is being waited for.
    async fn observe_through_outage(&mut self) -> Result<Observation, DriverError> {
        let (mut pace, began) = (Pace::new(), Instant::now());
        loop {
            let observed = self.object.observe(&mut self.tracked).await;
            let (why, asked) = match &observed {
                _ if began.elapsed() >= self.outage_limit => return observed,
                Err(DriverError::Failed(failure)) if !failure.fatal => {
                    (&failure.message, failure.retry_after)
                }
                Ok(seen) if seen.state == ThingState::Unknown && self.outage_limit == OUTAGE => {
                    (&seen.detail, None)
                }
                _ => return observed,
            };
            self.sleep(pace.next().max(asked.unwrap_or_default()), why).await?;
        }
    }

    /// Pauses between two observations of a wait.
    pub(super) async fn pause(&mut self, pace: &mut Pace, why: &str) -> Result<(), DriverError> {
        self.outage_limit = OUTAGE;
        self.sleep(pace.next(), why).await
    }

    /// Says why it waits, unless it has just said so, and sleeps.
    async fn sleep(&mut self, time: Duration, why: &str) -> Result<(), DriverError> {
        let message = format!("waiting for {}: {why}", T::NOUN);
        if message != self.last_said {
            self.tracked.say(&message).await;
            self.last_said = message;
        }
        self.tracked.context.stop.unless_requested(sleep(time)).await
    }

    /// Observes until the object is not changing.
    pub(super) async fn settled(&mut self) -> Result<Observation, DriverError> {
        let seen = self.observe().await?;
        self.settled_from(seen).await
    }

    pub(super) async fn settled_from(
        &mut self,
        mut seen: Observation,
    ) -> Result<Observation, DriverError> {
        let mut pace = Pace::new();
        while seen.state == ThingState::Changing {
            self.pause(&mut pace, &seen.detail).await?;
            seen = self.observe().await?;
        }
        Ok(seen)
    }

    /// After a request: observes until the object is in one of `goals`, or has come to rest elsewhere.
    pub(super) async fn outcome(
        &mut self,
        goals: &[ThingState],
    ) -> Result<Observation, DriverError> {
        let (mut pace, asked) = (Pace::new(), Instant::now());
        loop {
            let seen = self.observe().await?;
            match seen.state {
                state if goals.contains(&state) => return Ok(seen),
                ThingState::Changing => return self.settled_from(seen).await,
                ThingState::Error | ThingState::Unknown => return Ok(seen),
                _ if asked.elapsed() >= LAG => return Ok(seen),
                _ => self.pause(&mut pace, &seen.detail).await?,
            }
        }
    }
}
