//! What a task keeps from attempt to attempt, and what it reads in its state.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_spec::JsonMap;

use super::{fingerprint, module::push_command, tool::Tool};
use crate::{
    attempt::{Context, Halt},
    scratch::blocking,
};

const VERSION: u32 = 1;

/// Where a state is.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    Scheduler,
    Own { backend: String, place: String },
}

/// The task's checkpoint. There is none until something may have been made or adopted.
#[derive(Serialize, Deserialize)]
pub struct Memory {
    version: u32,
    location: Location,
    /// Of the resources that the state was last seen to hold.
    contents: Option<String>,
    /// The run of an apply that is not known to have stored its final state.
    unfinished: Option<u32>,
}

impl Memory {
    pub fn recall(context: &Context) -> Result<Option<Self>, Halt> {
        let checkpoint = &context.assignment.checkpoint;
        if checkpoint.is_empty() {
            return Ok(None);
        }
        let memory = serde_json::from_slice(checkpoint).ok();
        let memory = memory.filter(|memory: &Self| memory.version <= VERSION);
        let newer = || Halt::fatal("a newer runner wrote this task's checkpoint; upgrade this one");
        memory.map(Some).ok_or_else(newer)
    }

    pub fn encode(location: &Location, state: Option<&State>, unfinished: Option<u32>) -> Bytes {
        let memory = Self {
            version: VERSION,
            location: location.clone(),
            contents: state.map(State::contents),
            unfinished,
        };
        json!(memory).to_string().into()
    }

    /// Only a person may go on from a state that may lack what was made.
    pub fn check_finished(&self, context: &Context) -> Result<(), Halt> {
        let Some(run) = self.unfinished else {
            return Ok(());
        };
        let cause = format!("the apply of run {run} ended without storing its final state");
        if run == context.assignment.run {
            Err(Halt::unknown(cause))
        } else if context.assignment.unattended {
            Err(Halt::fatal(format!(
                "{cause}, so nothing is corrected unasked. Check what it made, then give `windlass sync`"
            )))
        } else {
            Ok(())
        }
    }

    /// A state may move, but only with all its resources.
    pub fn check_location(
        &self,
        context: &Context,
        now: &Location,
        state: &State,
    ) -> Result<(), Halt> {
        if self.location == *now || self.contents == Some(state.contents()) {
            return Ok(());
        }
        let way = match (&self.location, now) {
            (_, Location::Scheduler) => format!("`tofu state pull` and {}", push_command(context)),
            (Location::Scheduler, _) => "`windlass state pull` and `tofu state push`".into(),
            _ => "`tofu state pull` and `tofu state push`".into(),
        };
        Err(Halt::fatal(format!(
            "the backend has changed: its state now, in {}, does not hold the resources of its state \
             before, in {}. Undo the change, or move the state with {way} and retry",
            now.words(),
            self.location.words()
        )))
    }
}

impl Location {
    fn words(&self) -> String {
        match self {
            Self::Scheduler => "the scheduler".into(),
            Self::Own { backend, .. } => format!("a `{backend}` backend"),
        }
    }
}

/// As much of a state as Windlass reads.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct State {
    lineage: String,
    serial: u64,
    outputs: BTreeMap<String, Output>,
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    value: Value,
    sensitive: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    module: String,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    instances: Vec<Instance>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Instance {
    index_key: Value,
    attributes: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attributes {
    id: Value,
}

impl State {
    /// Reads the state, whatever its backend, and masks its sensitive outputs from here on.
    pub async fn pull(context: &mut Context, tool: &Tool) -> Result<Self, Halt> {
        let text = tool
            .capture(context, &["state", "pull", "-no-color"])
            .await?;
        if text.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        // The parser's message may quote a value.
        let state: Self = blocking(move || serde_json::from_slice(&text))
            .await
            .map_err(|_| Halt::fatal("`state pull` printed something other than a state"))?;
        for (name, output) in &state.outputs {
            if output.sensitive || context.assignment.sensitive_outputs.contains(name) {
                context.log.masks.add_json(&output.value);
                context.assignment.sensitive_outputs.push(name.clone());
            }
        }
        Ok(state)
    }

    /// Differs after any write. A state that was never written has no lasting lineage.
    pub fn version(&self) -> Value {
        let lineage = (self.serial > 0).then_some(&self.lineage);
        json!([lineage, self.serial, self.contents()])
    }

    pub fn into_outputs(self) -> JsonMap {
        let outputs = self.outputs.into_iter();
        outputs.map(|(name, output)| (name, output.value)).collect()
    }

    /// Of the addresses and ids of its resources. Unlike the lineage, they survive a move.
    fn contents(&self) -> String {
        let managed = self.resources.iter().filter(|it| it.mode == "managed");
        let instances = managed.flat_map(|it| {
            it.instances.iter().map(move |one| {
                json!([
                    it.module,
                    it.kind,
                    it.name,
                    one.index_key,
                    one.attributes.id
                ])
                .to_string()
            })
        });
        fingerprint(String::from_iter(instances.collect::<BTreeSet<_>>()).as_bytes())
    }
}
