//! `kind: Managed`.

mod known_outputs;
mod report;
mod script;

use std::collections::BTreeMap;

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use windlass_proto::v1::{ThingState, Verb};
use windlass_spec::ManagedSpec;

use super::lifecycle::{self, Answer, ManagedObject, Observation, Stage, Tracked};
use crate::attempt::{Context, DriverError};
use known_outputs::KNOWN_OUTPUT;
use script::Script;

const PART_MADE: &str =
    ", and may have made part of the object: a retry adopts that, and a deletion destroys it";
/// A value of `env` that is longer than this names no object, and is not stored.
const NAME_BYTES: usize = 512;

type Env = BTreeMap<String, String>;

pub struct Managed;

impl lifecycle::Kind for Managed {
    type Object = Scripts;

    fn object(&self, context: &mut Context) -> Result<Scripts, DriverError> {
        let spec: ManagedSpec = context.spec()?;
        let inputs = match &context.external {
            Some(it) => json!([it.outline["create"], it.outline["env"]]).to_string(),
            None => json!([spec.create, spec.env]).to_string(),
        };
        let mut storable_env = spec.env.clone();
        storable_env.retain(|_, value| {
            value.len() <= NAME_BYTES && !context.log.masks.occur_in_json(&json!(value))
        });
        Ok(Scripts {
            storable_env,
            inputs: digest(&SHA256, inputs.as_bytes()).as_ref().to_vec(),
            spec,
            run: context.assignment.run,
            drift: Vec::new(),
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    /// The digest of the `create` and `env` that the object has. `None` if that is in doubt.
    inputs: Option<Vec<u8>>,
    /// The run in which a `create` began that has not exited with 0.
    unfinished: Option<u32>,
    /// The `env` that the object has, without secrets. It finds the object if `env` stops naming it.
    #[serde(default, skip_serializing_if = "Env::is_empty")]
    env: Env,
}

type Tracking<'a> = Tracked<'a, Checkpoint>;

pub struct Scripts {
    spec: ManagedSpec,
    /// The digest of this attempt's `create` and `env`.
    inputs: Vec<u8>,
    storable_env: Env,
    run: u32,
    /// What the last observation reported.
    drift: Vec<String>,
}

impl Scripts {
    async fn run(
        &self,
        tracked: &mut Tracking<'_>,
        name: &str,
        text: Option<&str>,
    ) -> Result<Answer, DriverError> {
        let text =
            text.ok_or_else(|| DriverError::fatal(format!("the task has no `{name}` script")))?;
        let env = &self.spec.env;
        Script { name, text, env }.run(tracked).await?;
        Ok(Answer::Accepted)
    }

    async fn observe_with(
        tracked: &mut Tracking<'_>,
        text: &str,
        env: &Env,
    ) -> Result<Observation, DriverError> {
        Ok(report::read(&Script { name: "observe", text, env }.printed(tracked).await?))
    }

    /// For an object that seems absent: the `env` that it had, and what is seen with that, if it is there.
    async fn find_former(
        &self,
        tracked: &mut Tracking<'_>,
    ) -> Result<Option<(Env, Observation)>, DriverError> {
        let mut former = self.spec.env.clone();
        former.extend(tracked.record.checkpoint.env.clone());
        if former == self.spec.env {
            return Ok(None);
        }
        match Self::observe_with(tracked, &self.spec.observe, &former).await {
            Ok(seen) if !matches!(seen.state, ThingState::Absent | ThingState::Unknown) => {
                Ok(Some((former, seen)))
            }
            // The former values may name something that went with the object, such as its project.
            Ok(_) | Err(DriverError::Failed(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Compares what an apply has found with what earlier attempts left.
    async fn check_leftovers(
        &self,
        tracked: &mut Tracking<'_>,
        state: ThingState,
    ) -> Result<(), DriverError> {
        let checkpoint = &mut tracked.record.checkpoint;
        if state == ThingState::Absent {
            let changed = checkpoint.inputs.as_ref().is_some_and(|it| *it != self.inputs);
            if changed && tracked.record.stage == Stage::Made {
                let warning = "warning: the object is absent, and `create` or `env` has changed \
                    since it was made. If they now name another object, the former one may still \
                    exist, and Windlass no longer tracks it: remove it by hand";
                tracked.context.log.line(warning).await;
            }
        } else if checkpoint.unfinished == Some(self.run) {
            return Err(DriverError::fatal(format!(
                "the `create` script did not finish{PART_MADE}"
            )));
        } else if checkpoint.unfinished.take().is_some() {
            // Another task may have made it meanwhile.
            (checkpoint.inputs, tracked.record.adopted) = (None, true);
            tracked.say("adopting what an unfinished `create` left").await;
        }
        Ok(())
    }
}

#[tonic::async_trait]
impl ManagedObject for Scripts {
    type Checkpoint = Checkpoint;

    const NOUN: &'static str = "the object";

    async fn observe(&mut self, tracked: &mut Tracking<'_>) -> Result<Observation, DriverError> {
        let mut seen = Self::observe_with(tracked, &self.spec.observe, &self.spec.env).await?;
        let verb = tracked.context.assignment.verb();
        if seen.state == ThingState::Absent
            && matches!(verb, Verb::Apply | Verb::Destroy)
            && let Some(former) = self.find_former(tracked).await?
        {
            if verb == Verb::Apply {
                return Err(DriverError::fatal(
                    "`env` now names another object, and the former one still exists: undo the \
                     change, or give the task a new name and list the old one under `removed`",
                ));
            }
            (self.spec.env, seen) = former;
        }
        if verb == Verb::Apply {
            self.check_leftovers(tracked, seen.state).await?;
        }
        seen.outdated = match &tracked.record.checkpoint.inputs {
            Some(inputs) => *inputs != self.inputs,
            None => self.spec.update.is_some(),
        };
        self.drift.clone_from(&seen.differences);
        Ok(seen)
    }

    fn intend(&self, checkpoint: &mut Checkpoint) {
        self.confirm(checkpoint);
        checkpoint.unfinished = Some(self.run);
    }

    async fn create(&mut self, tracked: &mut Tracking<'_>) -> Result<Answer, DriverError> {
        let mut failure = match self.run(tracked, "create", Some(&self.spec.create)).await {
            Err(DriverError::Failed(failure)) => failure,
            Err(error) => return Err(error),
            Ok(answer) => {
                tracked.record.checkpoint.unfinished = None;
                return Ok(answer);
            }
        };
        tracked.record.checkpoint.inputs = None;
        tracked.save().await?;
        // Another attempt is of use only if nothing is there.
        let seen = self.observe(tracked).await;
        if !seen.is_ok_and(|seen| seen.state == ThingState::Absent) {
            failure.fatal = true;
            failure.message += PART_MADE;
        }
        Err(DriverError::Failed(failure))
    }

    async fn update(&mut self, tracked: &mut Tracking<'_>) -> Result<Answer, DriverError> {
        let Some(update) = &self.spec.update else {
            let cause = if self.drift.is_empty() {
                "`create` or `env` has changed since the object was made".into()
            } else {
                format!("the object has drifted ({})", self.drift.join("; "))
            };
            return Err(DriverError::fatal(format!(
                "{cause}, and the task has no `update` script: add one, or undo the change"
            )));
        };
        // If it stops half-way, going back to the former spec has to update too.
        tracked.record.checkpoint.inputs = None;
        tracked.save().await?;
        self.run(tracked, "update", Some(update)).await
    }

    fn confirm(&self, checkpoint: &mut Checkpoint) {
        checkpoint.inputs = Some(self.inputs.clone());
        checkpoint.env.clone_from(&self.storable_env);
    }

    fn can_start(&self) -> bool {
        self.spec.start.is_some()
    }

    async fn start(&mut self, tracked: &mut Tracking<'_>) -> Result<Answer, DriverError> {
        self.run(tracked, "start", self.spec.start.as_deref()).await
    }

    async fn stop(&mut self, tracked: &mut Tracking<'_>) -> Result<Answer, DriverError> {
        self.run(tracked, "stop", self.spec.stop.as_deref()).await
    }

    async fn destroy(&mut self, tracked: &mut Tracking<'_>) -> Result<Answer, DriverError> {
        self.run(tracked, "destroy", self.spec.destroy.as_deref()).await
    }

    async fn sweep(&mut self, tracked: &mut Tracking<'_>) -> Result<(), DriverError> {
        if !tracked.outputs.is_empty() {
            return self.destroy(tracked).await.map(drop);
        }
        // A script that removes `"$DIR/$WINDLASS_OUT_ID"` must never run without the id.
        let destroy = self.spec.destroy.as_deref();
        if destroy.is_none_or(|script| script.contains(KNOWN_OUTPUT)) {
            return Ok(());
        }
        // Nothing shows that anything was made, so the script may well fail to find it.
        match self.destroy(tracked).await {
            Err(DriverError::Failed(failure)) if failure.exit_code.is_some() => {
                let line = format!("{}, but there is nothing to destroy", failure.message);
                tracked.say(&line).await;
                Ok(())
            }
            other => other.map(drop),
        }
    }
}
