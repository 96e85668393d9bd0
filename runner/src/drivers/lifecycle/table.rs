//! What each verb does in each state.

use tokio::time::Instant;
use windlass_proto::v1::{
    self,
    ThingState::{self, Absent, Changing, Running, Stopped},
};

use super::{
    Answer, ManagedObject, Observation, Tracked,
    tracked::Stage,
    waiting::{LAG, Pace, Reconciler},
};
use crate::attempt::{Applied, Context, DriverError};

#[derive(Clone, Copy)]
pub(super) enum Action {
    Apply,
    Observe,
    Start,
    Stop,
    Destroy,
}

pub(super) async fn perform<T: ManagedObject>(
    object: T,
    action: Action,
    context: &mut Context,
) -> Result<Applied, DriverError> {
    let mut reconciler = Reconciler::new(object, Tracked::new(context)?);
    let mut ended = match action {
        Action::Apply => reconciler.apply().await,
        Action::Observe => reconciler.observe().await,
        Action::Start => reconciler.switch(Running).await,
        Action::Stop => reconciler.switch(Stopped).await,
        Action::Destroy => reconciler.destroy().await,
    };
    if matches!(action, Action::Apply | Action::Stop)
        && ended.as_ref().is_ok_and(|it| it.state != Absent)
    {
        ended = reconciler.object.retain(&mut reconciler.tracked).await.and(ended);
    }
    // What a failed step has made must be known to whoever cleans up.
    let saved = reconciler.tracked.save().await;
    let seen = ended?;
    saved?;
    let observation = v1::Observation {
        state: seen.state.into(),
        detail: seen.detail,
        differences: seen.differences,
        adopted: reconciler.tracked.record.adopted,
        ..v1::Observation::default()
    };
    Ok(Applied::Observed(reconciler.tracked.outputs, observation))
}

impl<T: ManagedObject> Reconciler<'_, T> {
    async fn apply(&mut self) -> Result<Observation, DriverError> {
        let mut pace = Pace::new();
        loop {
            let first = self.observe().await?;
            let was_changing = first.state == Changing;
            let seen = self.settled_from(first).await?;
            let launching = self.tracked.record.stage == Stage::Launching;
            let step = match seen.state {
                Absent => self.create().await?,
                // The launch that an earlier attempt began has failed before our eyes.
                Stopped if launching && was_changing => {
                    return Err(fell_short::<T>("start", &seen));
                }
                Running | Stopped => self.converge(seen).await?,
                _ => return Err(out_of_order::<T>("changed", &seen)),
            };
            match step {
                Ok(seen) => return Ok(seen),
                Err(NotNow(why)) => self.pause(&mut pace, &why).await?,
            }
        }
    }

    async fn create(&mut self) -> Step {
        self.tracked.record.stage = Stage::Launching;
        self.object.intend(&mut self.tracked.record.checkpoint);
        self.tracked.save().await?;
        self.tracked.say(&format!("creating {}", T::NOUN)).await;
        if let Answer::NotNow(why) = self.object.create(&mut self.tracked).await? {
            return Ok(Err(NotNow(why)));
        }
        self.tracked.save().await?;
        self.reach(&[Running], "start").await.map(Ok)
    }

    async fn converge(&mut self, mut seen: Observation) -> Step {
        if self.tracked.record.stage == Stage::Unowned {
            (self.tracked.record.stage, self.tracked.record.adopted) = (Stage::Made, true);
            self.tracked.say(&format!("adopting {}, which exists", T::NOUN)).await;
        }
        let updates = seen.outdated || !seen.differences.is_empty();
        if updates {
            self.tracked.save().await?;
            for difference in &seen.differences {
                self.tracked.context.log.line(difference).await;
            }
            self.tracked.say(&format!("updating {}", T::NOUN)).await;
            if let Answer::NotNow(why) = self.object.update(&mut self.tracked).await? {
                return Ok(Err(NotNow(why)));
            }
        }
        self.object.confirm(&mut self.tracked.record.checkpoint);
        self.tracked.save().await?;
        if updates {
            seen = match seen.state {
                Running => self.reach(&[Running], "run again after its update").await?,
                _ => self.reach(&[Stopped, Running], "survive its update").await?,
            };
        }
        // It has never run, so it is not an object that someone stopped: its creation is unfinished.
        if self.tracked.record.stage == Stage::Launching {
            if !self.object.can_start() {
                return Err(fell_short::<T>("start", &seen));
            }
            return self.turn(Running).await;
        }
        Ok(Ok(seen))
    }

    async fn switch(&mut self, goal: ThingState) -> Result<Observation, DriverError> {
        let mut pace = Pace::new();
        loop {
            let seen = self.settled().await?;
            let step = match seen.state {
                state if state == goal || state == Absent => {
                    let line = format!("nothing to do: {} is {}", T::NOUN, seen.detail);
                    self.tracked.context.log.line(&line).await;
                    return Ok(seen);
                }
                Running | Stopped => self.turn(goal).await?,
                _ => return Err(out_of_order::<T>("started or stopped", &seen)),
            };
            match step {
                Ok(seen) => return Ok(seen),
                Err(NotNow(why)) => self.pause(&mut pace, &why).await?,
            }
        }
    }

    /// Starts or stops an object that was just seen in the opposite state.
    async fn turn(&mut self, goal: ThingState) -> Step {
        let (answer, goals, doing) = if goal == Running {
            self.tracked.say(&format!("starting {}", T::NOUN)).await;
            let answer = self.object.start(&mut self.tracked).await?;
            (answer, &[Running][..], "start")
        } else {
            self.tracked.say(&format!("stopping {}", T::NOUN)).await;
            let answer = self.object.stop(&mut self.tracked).await?;
            (answer, &[Stopped, Absent][..], "stop")
        };
        match answer {
            Answer::Accepted => self.reach(goals, doing).await.map(Ok),
            Answer::NotNow(why) => Ok(Err(NotNow(why))),
        }
    }

    async fn reach(
        &mut self,
        goals: &[ThingState],
        doing: &str,
    ) -> Result<Observation, DriverError> {
        let seen = self.outcome(goals).await?;
        if !goals.contains(&seen.state) {
            return Err(fell_short::<T>(doing, &seen));
        }
        self.tracked.say(&format!("{} is {}", T::NOUN, seen.detail)).await;
        Ok(seen)
    }

    /// It does not wait for the object to settle first: one that is stuck must be removable.
    async fn destroy(&mut self) -> Result<Observation, DriverError> {
        if self.tracked.record.stage == Stage::Unowned {
            return Ok(Observation {
                state: Absent,
                detail: "never created".into(),
                ..Observation::default()
            });
        }
        let mut pace = Pace::new();
        loop {
            let seen = self.observe().await?;
            if seen.state == Absent {
                if self.tracked.record.stage == Stage::Launching {
                    self.object.sweep(&mut self.tracked).await?;
                }
                return Ok(seen);
            }
            self.tracked.say(&format!("destroying {}", T::NOUN)).await;
            match self.object.destroy(&mut self.tracked).await? {
                Answer::Accepted => return self.gone().await,
                Answer::NotNow(why) => self.pause(&mut pace, &why).await?,
            }
        }
    }

    /// On its way out an object may pass through any state, so each is given time.
    async fn gone(&mut self) -> Result<Observation, DriverError> {
        let (mut pace, mut moved) = (Pace::new(), Instant::now());
        loop {
            let seen = self.observe().await?;
            match seen.state {
                Absent => return Ok(seen),
                Changing => moved = Instant::now(),
                _ if moved.elapsed() >= LAG => {
                    return Err(DriverError::transient(format!(
                        "{} is still there after it was destroyed: it is {}",
                        T::NOUN,
                        seen.detail
                    )));
                }
                _ => {}
            }
            self.pause(&mut pace, &seen.detail).await?;
        }
    }
}

/// A request was turned down for now, for this reason.
struct NotNow(String);

type Step = Result<Result<Observation, NotNow>, DriverError>;

/// Fatal, since a launch that is repeated unasked may cost money and hides the reason.
fn fell_short<T: ManagedObject>(doing: &str, seen: &Observation) -> DriverError {
    DriverError::fatal(format!("{} did not {doing}: it is {}", T::NOUN, seen.detail))
}

fn out_of_order<T: ManagedObject>(done: &str, seen: &Observation) -> DriverError {
    DriverError::fatal(format!(
        "{} is in a state in which it is not {done}: {}; fix or remove it, then retry",
        T::NOUN,
        seen.detail
    ))
}
