//! `kind: Managed`.

mod report;
mod script;

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;
use windlass_proto::v1::{ThingState, Verb};
use windlass_spec::ManagedSpec;

use super::{
    Driver,
    lifecycle::{self, Answer, Holding, Sighting, Stage, Thing},
};
use crate::attempt::{Applied, Context, Halt};
use script::{KNOWN_OUTPUT, Script};

const PART_MADE: &str =
    ", and may have made part of the thing: a retry adopts that, and a deletion destroys it";

pub struct Managed;

#[tonic::async_trait]
impl Driver for Managed {
    async fn apply(&self, context: &mut Context) -> Result<Applied, Halt> {
        let spec: ManagedSpec = context.spec()?;
        let inputs = json!([spec.create, spec.env]).to_string();
        let scripts = Scripts {
            inputs: digest(&SHA256, inputs.as_bytes()).as_ref().to_vec(),
            spec,
            run: context.assignment.run,
            drift: Vec::new(),
        };
        lifecycle::perform(scripts, context).await
    }

    async fn tend(&self, context: &mut Context) -> Result<Applied, Halt> {
        self.apply(context).await
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Memory {
    /// The digest of the `create` and `env` that the thing has. `None` if that is in doubt.
    inputs: Option<Vec<u8>>,
    /// The run in which a `create` began that has not exited with 0.
    unfinished: Option<u32>,
}

type Held<'a> = Holding<'a, Memory>;

struct Scripts {
    spec: ManagedSpec,
    /// The digest of this attempt's `create` and `env`.
    inputs: Vec<u8>,
    run: u32,
    /// What the last look reported.
    drift: Vec<String>,
}

impl Scripts {
    async fn run(
        &self,
        held: &mut Held<'_>,
        name: &str,
        text: Option<&str>,
    ) -> Result<Answer, Halt> {
        let text = text.ok_or_else(|| Halt::fatal(format!("the task has no `{name}` script")))?;
        let env = &self.spec.env;
        Script { name, text, env }.run(held).await?;
        Ok(Answer::Accepted)
    }

    /// Sets what an apply has found against what earlier attempts left.
    async fn take_stock(&self, held: &mut Held<'_>, state: ThingState) -> Result<(), Halt> {
        let memory = &mut held.record.memory;
        if state == ThingState::Absent {
            let changed = memory.inputs.as_ref().is_some_and(|it| *it != self.inputs);
            if changed && held.record.stage == Stage::Made {
                let warning = "warning: the thing is absent, and `create` or `env` has changed \
                    since it was made. If they now name another thing, the former one may still \
                    exist, and Windlass no longer tracks it: remove it by hand";
                held.context.log.line(warning).await;
            }
        } else if memory.unfinished == Some(self.run) {
            return Err(Halt::fatal(format!("the `create` script did not finish{PART_MADE}")));
        } else if memory.unfinished.take().is_some() {
            memory.inputs = None;
            held.say("adopting what an unfinished `create` left").await;
        }
        Ok(())
    }
}

#[tonic::async_trait]
impl Thing for Scripts {
    type Memory = Memory;

    const NOUN: &'static str = "the thing";

    async fn observe(&mut self, held: &mut Held<'_>) -> Result<Sighting, Halt> {
        let script = Script { name: "observe", text: &self.spec.observe, env: &self.spec.env };
        let mut seen = report::read(&script.printed(held).await?);
        if held.context.assignment.verb() == Verb::Apply {
            self.take_stock(held, seen.state).await?;
        }
        seen.outdated = match &held.record.memory.inputs {
            Some(inputs) => *inputs != self.inputs,
            None => self.spec.update.is_some(),
        };
        self.drift.clone_from(&seen.differences);
        Ok(seen)
    }

    fn intend(&self, memory: &mut Memory) {
        self.confirm(memory);
        memory.unfinished = Some(self.run);
    }

    async fn create(&mut self, held: &mut Held<'_>) -> Result<Answer, Halt> {
        let mut failure = match self.run(held, "create", Some(&self.spec.create)).await {
            Err(Halt::Failed(failure)) => failure,
            Err(halt) => return Err(halt),
            Ok(answer) => {
                held.record.memory.unfinished = None;
                return Ok(answer);
            }
        };
        held.record.memory.inputs = None;
        held.save().await?;
        // Another attempt is of use only if nothing is there.
        let seen = self.observe(held).await;
        if !seen.is_ok_and(|seen| seen.state == ThingState::Absent) {
            failure.fatal = true;
            failure.message += PART_MADE;
        }
        Err(Halt::Failed(failure))
    }

    async fn update(&mut self, held: &mut Held<'_>) -> Result<Answer, Halt> {
        let Some(update) = &self.spec.update else {
            let cause = if self.drift.is_empty() {
                "`create` or `env` has changed since the thing was made".into()
            } else {
                format!("the thing has drifted ({})", self.drift.join("; "))
            };
            return Err(Halt::fatal(format!(
                "{cause}, and the task has no `update` script: add one, or undo the change"
            )));
        };
        // If it stops half-way, going back to the former spec has to update too.
        held.record.memory.inputs = None;
        held.save().await?;
        self.run(held, "update", Some(update)).await
    }

    fn confirm(&self, memory: &mut Memory) {
        memory.inputs = Some(self.inputs.clone());
    }

    fn can_start(&self) -> bool {
        self.spec.start.is_some()
    }

    async fn start(&mut self, held: &mut Held<'_>) -> Result<Answer, Halt> {
        self.run(held, "start", self.spec.start.as_deref()).await
    }

    async fn stop(&mut self, held: &mut Held<'_>) -> Result<Answer, Halt> {
        self.run(held, "stop", self.spec.stop.as_deref()).await
    }

    async fn destroy(&mut self, held: &mut Held<'_>) -> Result<Answer, Halt> {
        self.run(held, "destroy", self.spec.destroy.as_deref()).await
    }

    async fn sweep(&mut self, held: &mut Held<'_>) -> Result<(), Halt> {
        if !held.outputs.is_empty() {
            return self.destroy(held).await.map(drop);
        }
        // A script that removes `"$DIR/$WINDLASS_OUT_ID"` must never run without the id.
        let destroy = self.spec.destroy.as_deref();
        if destroy.is_none_or(|script| script.contains(KNOWN_OUTPUT)) {
            return Ok(());
        }
        // Nothing shows that anything was made, so the script may well fail to find it.
        match self.destroy(held).await {
            Err(Halt::Failed(failure)) if failure.exit_code.is_some() => {
                let line = format!("{}, but there is nothing to destroy", failure.message);
                held.say(&line).await;
                Ok(())
            }
            other => other.map(drop),
        }
    }
}
