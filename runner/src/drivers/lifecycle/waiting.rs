//! Looking at a thing until it gets somewhere.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use windlass_proto::v1::ThingState;

use super::{Holding, Sighting, Thing, holding::Stage};
use crate::attempt::Halt;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long a service may go on showing the old state after it has accepted a request.
pub(super) const LAG: Duration = Duration::from_secs(10);

/// Pauses that grow, so that a quick thing is seen soon and a slow one is not pestered.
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

/// A thing, and the attempt that tends it.
pub(super) struct Tending<'a, T: Thing> {
    pub thing: T,
    pub held: Holding<'a, T::Memory>,
    last_said: String,
}

impl<'a, T: Thing> Tending<'a, T> {
    pub(super) fn new(thing: T, held: Holding<'a, T::Memory>) -> Self {
        Self { thing, held, last_said: String::new() }
    }

    /// One look. Whatever it teaches is stored before anything else happens.
    pub(super) async fn look(&mut self) -> Result<Sighting, Halt> {
        let seen = self.thing.observe(&mut self.held).await?;
        let stage = &mut self.held.record.stage;
        if seen.state == ThingState::Running && *stage == Stage::Launching {
            *stage = Stage::Made;
        }
        self.held.save().await?;
        Ok(seen)
    }

    /// Says why it waits, unless it has just said so, and pauses.
    pub(super) async fn pause(&mut self, pace: &mut Pace, why: &str) -> Result<(), Halt> {
        let message = format!("waiting for {}: {why}", T::NOUN);
        if message != self.last_said {
            self.held.say(&message).await;
            self.last_said = message;
        }
        let stop = &self.held.context.stop;
        stop.unless_requested(sleep(pace.next())).await
    }

    /// Looks until the thing is not changing.
    pub(super) async fn settled(&mut self) -> Result<Sighting, Halt> {
        let seen = self.look().await?;
        self.settled_from(seen).await
    }

    pub(super) async fn settled_from(&mut self, mut seen: Sighting) -> Result<Sighting, Halt> {
        let mut pace = Pace::new();
        while seen.state == ThingState::Changing {
            self.pause(&mut pace, &seen.detail).await?;
            seen = self.look().await?;
        }
        Ok(seen)
    }

    /// After a request: looks until the thing is in one of `goals`, or has come to rest elsewhere.
    pub(super) async fn outcome(&mut self, goals: &[ThingState]) -> Result<Sighting, Halt> {
        let (mut pace, asked) = (Pace::new(), Instant::now());
        loop {
            let seen = self.look().await?;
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
