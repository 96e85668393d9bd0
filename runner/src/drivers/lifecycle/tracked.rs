//! What is known of an object between attempts: its checkpoint and its outputs.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use windlass_proto::v1::Checkpoint;
use windlass_spec::{JsonMap, limits::OUTPUTS_BYTES};

use crate::{
    attempt::outputs::OutputsError,
    attempt::{Context, DriverError, Masks, checkpoint},
    secrets::ExternalValues,
};

/// How far an object has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Nothing was ever created or adopted. This is never stored.
    #[default]
    Unowned,
    /// A `create` was begun, and the object has not been seen running since.
    Launching,
    /// It has run, or was adopted.
    Made,
}

/// The checkpoint.
#[derive(Default, Serialize, Deserialize)]
pub struct Record<M> {
    pub stage: Stage,
    /// The task has once found its object there, so another task may know it by the same name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    #[serde(rename = "memory")]
    pub checkpoint: M,
}

impl<M: Serialize> Record<M> {
    /// The checkpoint that holds this record and `outputs`. An output with a secret for a key, or with
    /// an `external` value, is left out and not refused, since the others may be all that identifies the object.
    pub fn checkpoint(
        &self,
        outputs: &JsonMap,
        (masks, external): (&Masks, Option<&ExternalValues>),
        sensitive: &[String],
    ) -> Result<Checkpoint, DriverError> {
        let mut outputs = outputs.clone();
        outputs.retain(|name, value| !masks.occur_in_keys(name, value, sensitive));
        for name in external.map(|it| it.outputs_with_one(&outputs, sensitive)).unwrap_or_default()
        {
            outputs.remove(&name);
        }
        let mut checkpoint = Checkpoint {
            data: checkpoint::encode(self),
            tainted_outputs: masks.tainted(&outputs),
            ..Checkpoint::default()
        };
        if !outputs.is_empty() {
            checkpoint.outputs_json = Value::Object(outputs).to_string();
        }
        if checkpoint.outputs_json.len() > OUTPUTS_BYTES {
            return Err(DriverError::fatal(OutputsError::TooLarge));
        }
        Ok(checkpoint)
    }
}

/// One attempt's hold on an object.
pub struct Tracked<'a, M> {
    pub context: &'a mut Context,
    pub record: Record<M>,
    pub outputs: JsonMap,
    /// What the scheduler has, so that an attempt that learns nothing stores nothing.
    saved: Checkpoint,
}

impl<'a, M: Default + Serialize + DeserializeOwned> Tracked<'a, M> {
    pub(super) fn new(context: &'a mut Context) -> Result<Self, DriverError> {
        let assignment = &context.assignment;
        let record = context.restore::<Record<M>>()?.unwrap_or_default();
        let outputs: JsonMap = match assignment.known_outputs_json.as_str() {
            "" => JsonMap::new(),
            text => serde_json::from_str(text).map_err(|_| {
                DriverError::fatal("the task's stored outputs are not a JSON object")
            })?,
        };
        for name in &assignment.sensitive_outputs {
            context.log.masks.add_json(outputs.get(name).unwrap_or(&Value::Null));
        }
        let saved = record.checkpoint(
            &outputs,
            (&context.log.masks, context.external.as_ref()),
            &assignment.sensitive_outputs,
        )?;
        Ok(Self { context, record, outputs, saved })
    }

    /// Whether this attempt stores what it learns. A mere observation does not, nor does it claim an object.
    pub fn saves(&self) -> bool {
        self.record.stage != Stage::Unowned && !self.context.only_looks()
    }

    /// Stores the record and the outputs if they have changed, and waits until that is done.
    pub async fn save(&mut self) -> Result<(), DriverError> {
        let context = &mut *self.context;
        let (masks, sensitive) = (&context.log.masks, &context.assignment.sensitive_outputs);
        let checkpoint =
            self.record.checkpoint(&self.outputs, (masks, context.external.as_ref()), sensitive)?;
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
