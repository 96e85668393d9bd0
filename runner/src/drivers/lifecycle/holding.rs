//! What is known of a thing between attempts: its checkpoint and its outputs.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use windlass_proto::v1::{Checkpoint, Verb};
use windlass_spec::{JsonMap, limits::OUTPUTS_BYTES};

use crate::{
    attempt::{Context, Halt, Masks},
    drivers::OutputsError,
};

const VERSION: u32 = 1;

/// How far a thing has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Nothing was ever created or adopted. This is never stored.
    #[default]
    Unowned,
    /// A `create` was begun, and the thing has not been seen running since.
    Launching,
    /// It has run, or was adopted.
    Made,
}

/// The checkpoint.
#[derive(Default, Serialize, Deserialize)]
pub struct Record<M> {
    version: u32,
    pub stage: Stage,
    pub memory: M,
}

impl<M: Serialize> Record<M> {
    /// The checkpoint that holds this record and `outputs`. An output with a secret for a key is
    /// left out and not refused, since the others may be all that identifies the thing.
    pub fn checkpoint(
        &self,
        outputs: &JsonMap,
        masks: &Masks,
        sensitive: &[String],
    ) -> Result<Checkpoint, Halt> {
        let mut outputs = outputs.clone();
        outputs.retain(|name, value| !masks.occur_in_keys(name, value, sensitive));
        let mut checkpoint = Checkpoint {
            data: serde_json::to_vec(self).map_err(Halt::fatal)?.into(),
            tainted_outputs: masks.tainted(&outputs),
            ..Checkpoint::default()
        };
        if !outputs.is_empty() {
            checkpoint.outputs_json = Value::Object(outputs).to_string();
        }
        if checkpoint.outputs_json.len() > OUTPUTS_BYTES {
            return Err(Halt::fatal(OutputsError::TooLarge));
        }
        Ok(checkpoint)
    }
}

/// One attempt's hold on a thing.
pub struct Holding<'a, M> {
    pub context: &'a mut Context,
    pub record: Record<M>,
    pub outputs: JsonMap,
    /// What the scheduler has, so that an attempt that learns nothing stores nothing.
    saved: Checkpoint,
}

impl<'a, M: Default + Serialize + DeserializeOwned> Holding<'a, M> {
    pub(super) fn new(context: &'a mut Context) -> Result<Self, Halt> {
        let assignment = &context.assignment;
        let record = read(&assignment.checkpoint)?;
        let outputs: JsonMap = match assignment.known_outputs_json.as_str() {
            "" => JsonMap::new(),
            text => serde_json::from_str(text)
                .map_err(|_| Halt::fatal("the task's stored outputs are not a JSON object"))?,
        };
        for name in &assignment.sensitive_outputs {
            context.log.masks.add_json(outputs.get(name).unwrap_or(&Value::Null));
        }
        let saved =
            record.checkpoint(&outputs, &context.log.masks, &assignment.sensitive_outputs)?;
        Ok(Self { context, record, outputs, saved })
    }

    /// Whether this attempt stores what it learns. A mere look does not, nor does it claim a thing.
    pub fn saves(&self) -> bool {
        self.record.stage != Stage::Unowned && self.context.assignment.verb() != Verb::Observe
    }

    /// Stores the record and the outputs if they have changed, and waits until that is done.
    pub async fn save(&mut self) -> Result<(), Halt> {
        let context = &mut *self.context;
        let (masks, sensitive) = (&context.log.masks, &context.assignment.sensitive_outputs);
        let checkpoint = self.record.checkpoint(&self.outputs, masks, sensitive)?;
        if checkpoint == self.saved || !self.saves() {
            return Ok(());
        }
        self.saved = checkpoint.clone();
        self.context.checkpoints.send(checkpoint);
        self.context.checkpoints.stored(&self.context.stop).await
    }

    /// Says what the attempt is doing, in its status and in its log.
    pub async fn say(&mut self, message: &str) {
        self.context.progress(message);
        self.context.log.line(message).await;
    }
}

fn read<M: Default + DeserializeOwned>(checkpoint: &[u8]) -> Result<Record<M>, Halt> {
    if checkpoint.is_empty() {
        return Ok(Record { version: VERSION, ..Record::default() });
    }
    match serde_json::from_slice::<Record<M>>(checkpoint) {
        Ok(record) if record.version == VERSION => Ok(record),
        _ => Err(Halt::fatal(
            "the task's checkpoint was written by a newer runner or for another kind; \
             upgrade this runner, or give the task its former kind",
        )),
    }
}
