//! What a run is, and how it ended.

use std::sync::Arc;

use serde_json::json;
use windlass_spec::JsonMap;

use crate::{
    model::{
        Cause, Failure, Generation, Purpose, RunNumber, RunState, Section, TaskIndex, TaskInstance,
        Time, Verb,
    },
    revision::Inputs,
};

/// All of a run but its results.
#[derive(Clone, Debug, PartialEq)]
pub struct RunHeader {
    /// Its number.
    pub number: RunNumber,
    /// Its plans, in order.
    pub plans: Vec<String>,
    /// What started it.
    pub cause: Cause,
    /// What it is for. A retry has the purpose of the run that it retries.
    pub purpose: Purpose,
    /// Why.
    pub reason: String,
    /// Who asked.
    pub requester: String,
    /// The `request_id` of the call that asked for it; empty if there was none.
    pub request: String,
    /// The run that it retries.
    pub retry_of: Option<RunNumber>,
    /// Its tasks, in plan order.
    pub instances: Arc<Vec<TaskInstance>>,
    /// When it was created.
    pub started: Time,
    /// When it ended.
    pub ended: Option<Time>,
    /// When its resource was first Ready with what it deployed, if it applied the spec.
    pub ready: Option<Time>,
    /// Why nothing new starts. An ended run with none has succeeded.
    pub stop_reason: Option<StopReason>,
    /// No person asked for it: it corrects drift, or follows a change from outside the spec.
    pub(crate) unattended: bool,
    /// A cancel has stopped its `finally` tasks too.
    pub(crate) finally_cancelled: bool,
    /// It no longer starts or stops anything at its end.
    pub(crate) lifecycle_dropped: bool,
    pub(crate) actions: Vec<InventoryAction>,
    pub(crate) inputs: Inputs,
    pub(crate) previous_params: JsonMap,
    /// The random part of its tasks' idempotency keys.
    pub(crate) nonce: u64,
}

impl RunHeader {
    /// Whether it has been cancelled, and has yet to end.
    pub fn is_cancelling(&self) -> bool {
        self.ended.is_none()
            && (self.finally_cancelled
                || matches!(self.stop_reason, Some(StopReason::Cancelled(_))))
    }

    /// How the run ended, and why if not well; `None` while it is active. The state of an active
    /// run is in its resource's [`crate::Status`].
    pub fn outcome(&self) -> Option<(RunState, String)> {
        self.ended?;
        Some(match &self.stop_reason {
            None => (RunState::Succeeded, String::new()),
            Some(StopReason::Failed(index, failure)) => {
                let name =
                    self.instances.get(index.position()).map_or("", |instance| &instance.name);
                (RunState::Failed, format!("task `{name}` failed: {}", failure.summary()))
            }
            Some(StopReason::Cancelled(who)) => (RunState::Cancelled, who.clone()),
            Some(StopReason::Superseded) => (RunState::Superseded, "a change replaced it".into()),
        })
    }

    /// `run`, as templates see it.
    pub(crate) fn template_value(&self, instance: Option<&TaskInstance>) -> serde_json::Value {
        let step = instance.and_then(|instance| instance.step.as_ref());
        json!({
            "id": self.number.0,
            "plan": instance.map_or(self.plans.last().map_or("", String::as_str), |instance| &instance.plan),
            "phase": step.map_or("", |(phase, _)| phase),
            "step": step.map_or("", |(_, step)| step),
            "reason": self.reason,
            "failed": self.stop_reason.is_some(),
            "previousParams": self.previous_params,
        })
    }

    /// The generation of the spec that it executes.
    pub fn generation(&self) -> Generation {
        self.inputs.generation
    }

    /// The commit that it is pinned to.
    pub fn commit(&self) -> Option<&str> {
        self.inputs.source.as_ref()?.commit.as_deref()
    }
}

/// A task instance that is put in beside a run's plans, to act on a managed object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InventoryAction {
    pub section: Section,
    pub verb: Verb,
    pub task: String,
    /// The generation that says how it is run, and the task's name there.
    pub definition: (Generation, String),
}

/// Why a run starts nothing new. The first cause stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// A task failed.
    Failed(TaskIndex, Box<Failure>),
    /// Someone cancelled it; the text says who and why.
    Cancelled(String),
    /// A change replaced it.
    Superseded,
}
