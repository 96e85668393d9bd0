//! What each verb does in each state.

use tokio::time::Instant;
use windlass_proto::v1::{
    Observation,
    ThingState::{self, Absent, Changing, Running, Stopped},
    Verb,
};

use super::{
    Answer, Holding, Sighting, Thing,
    holding::Stage,
    waiting::{LAG, Pace, Tending},
};
use crate::attempt::{Applied, Context, Halt};

/// Does to `thing` what the attempt's verb asks for.
pub async fn perform<T: Thing>(thing: T, context: &mut Context) -> Result<Applied, Halt> {
    let verb = context.assignment.verb();
    let mut tending = Tending::new(thing, Holding::new(context)?);
    let ended = match verb {
        Verb::Apply => tending.apply().await,
        Verb::Observe => tending.look().await,
        Verb::Start => tending.switch(Running).await,
        Verb::Stop => tending.switch(Stopped).await,
        Verb::Destroy => tending.destroy().await,
        Verb::Prune => Err(Halt::fatal("a task of this kind has no parts to prune")),
        Verb::Unspecified => Err(Halt::fatal("the task has no verb")),
    };
    // What a failed step has made must be known to whoever cleans up.
    let saved = tending.held.save().await;
    let seen = ended?;
    saved?;
    let observation = Observation {
        state: seen.state.into(),
        detail: seen.detail,
        differences: seen.differences,
        ..Observation::default()
    };
    Ok(Applied::Observed(tending.held.outputs, observation))
}

impl<T: Thing> Tending<'_, T> {
    async fn apply(&mut self) -> Result<Sighting, Halt> {
        let mut pace = Pace::new();
        loop {
            let first = self.look().await?;
            let was_changing = first.state == Changing;
            let seen = self.settled_from(first).await?;
            let launching = self.held.record.stage == Stage::Launching;
            let step = match seen.state {
                Absent => self.create().await?,
                // The launch that an earlier attempt began has failed before our eyes.
                Stopped if launching && was_changing => {
                    return Err(fell_short::<T>("start", &seen));
                }
                Running | Stopped => self.bring_into_line(seen).await?,
                _ => return Err(out_of_order::<T>("changed", &seen)),
            };
            match step {
                Ok(seen) => return Ok(seen),
                Err(NotNow(why)) => self.pause(&mut pace, &why).await?,
            }
        }
    }

    async fn create(&mut self) -> Step {
        self.held.record.stage = Stage::Launching;
        self.thing.intend(&mut self.held.record.memory);
        self.held.save().await?;
        self.held.say(&format!("creating {}", T::NOUN)).await;
        if let Answer::NotNow(why) = self.thing.create(&mut self.held).await? {
            return Ok(Err(NotNow(why)));
        }
        self.held.save().await?;
        self.reach(&[Running], "start").await.map(Ok)
    }

    async fn bring_into_line(&mut self, mut seen: Sighting) -> Step {
        if self.held.record.stage == Stage::Unowned {
            self.held.record.stage = Stage::Made;
            self.held.say(&format!("adopting {}, which exists", T::NOUN)).await;
        }
        let updates = seen.outdated || !seen.differences.is_empty();
        if updates {
            self.held.save().await?;
            for difference in &seen.differences {
                self.held.context.log.line(difference).await;
            }
            self.held.say(&format!("updating {}", T::NOUN)).await;
            if let Answer::NotNow(why) = self.thing.update(&mut self.held).await? {
                return Ok(Err(NotNow(why)));
            }
        }
        self.thing.confirm(&mut self.held.record.memory);
        self.held.save().await?;
        if updates {
            seen = match seen.state {
                Running => self.reach(&[Running], "run again after its update").await?,
                _ => self.reach(&[Stopped, Running], "survive its update").await?,
            };
        }
        // It has never run, so it is not a thing that someone stopped: its creation is unfinished.
        if self.held.record.stage == Stage::Launching {
            if !self.thing.can_start() {
                return Err(fell_short::<T>("start", &seen));
            }
            return self.turn(Running).await;
        }
        Ok(Ok(seen))
    }

    async fn switch(&mut self, goal: ThingState) -> Result<Sighting, Halt> {
        let mut pace = Pace::new();
        loop {
            let seen = self.settled().await?;
            let step = match seen.state {
                state if state == goal || state == Absent => {
                    let line = format!("nothing to do: {} is {}", T::NOUN, seen.detail);
                    self.held.context.log.line(&line).await;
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

    /// Starts or stops a thing that was just seen in the opposite state.
    async fn turn(&mut self, goal: ThingState) -> Step {
        let (answer, goals, doing) = if goal == Running {
            self.held.say(&format!("starting {}", T::NOUN)).await;
            let answer = self.thing.start(&mut self.held).await?;
            (answer, &[Running][..], "start")
        } else {
            self.held.say(&format!("stopping {}", T::NOUN)).await;
            let answer = self.thing.stop(&mut self.held).await?;
            (answer, &[Stopped, Absent][..], "stop")
        };
        match answer {
            Answer::Accepted => self.reach(goals, doing).await.map(Ok),
            Answer::NotNow(why) => Ok(Err(NotNow(why))),
        }
    }

    async fn reach(&mut self, goals: &[ThingState], doing: &str) -> Result<Sighting, Halt> {
        let seen = self.outcome(goals).await?;
        if !goals.contains(&seen.state) {
            return Err(fell_short::<T>(doing, &seen));
        }
        self.held.say(&format!("{} is {}", T::NOUN, seen.detail)).await;
        Ok(seen)
    }

    /// It does not wait for the thing to settle first: one that is stuck must be removable.
    async fn destroy(&mut self) -> Result<Sighting, Halt> {
        if self.held.record.stage == Stage::Unowned {
            return Ok(Sighting {
                state: Absent,
                detail: "never created".into(),
                ..Sighting::default()
            });
        }
        let mut pace = Pace::new();
        loop {
            let seen = self.look().await?;
            if seen.state == Absent {
                if self.held.record.stage == Stage::Launching {
                    self.thing.sweep(&mut self.held).await?;
                }
                return Ok(seen);
            }
            self.held.say(&format!("destroying {}", T::NOUN)).await;
            match self.thing.destroy(&mut self.held).await? {
                Answer::Accepted => return self.gone().await,
                Answer::NotNow(why) => self.pause(&mut pace, &why).await?,
            }
        }
    }

    /// On its way out a thing may pass through any state, so each is given time.
    async fn gone(&mut self) -> Result<Sighting, Halt> {
        let (mut pace, mut moved) = (Pace::new(), Instant::now());
        loop {
            let seen = self.look().await?;
            match seen.state {
                Absent => return Ok(seen),
                Changing => moved = Instant::now(),
                _ if moved.elapsed() >= LAG => {
                    return Err(Halt::transient(format!(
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

type Step = Result<Result<Sighting, NotNow>, Halt>;

/// Fatal, since a launch that is repeated unasked may cost money and hides the reason.
fn fell_short<T: Thing>(doing: &str, seen: &Sighting) -> Halt {
    Halt::fatal(format!("{} did not {doing}: it is {}", T::NOUN, seen.detail))
}

fn out_of_order<T: Thing>(done: &str, seen: &Sighting) -> Halt {
    Halt::fatal(format!(
        "{} is in a state in which it is not {done}: {}; mend or remove it, then retry",
        T::NOUN,
        seen.detail
    ))
}
