//! Tasks, plans and checks as they are written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tower::{HookEntry, TemplateHook};
use super::{Rerun, Schedule, is_default};
use crate::kinds::ProbeFields;
use crate::{JsonMap, Kind, Labels, Period};

/// One piece of work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskDefinition {
    /// Unique in the resource.
    pub name: String,
    /// The name under which it made what it owns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_name: Option<String>,
    /// What sort of work it is.
    pub kind: Kind,
    /// The fields of its kind.
    #[schemars(extend("x-role" = "task-spec"))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub spec: JsonMap,
    /// For each attempt, waiting excluded; 1h by default.
    #[schemars(extend("x-positive" = true))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Period>,
    /// What follows a transient failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: RetryDefinition,
    /// An expression; the task is skipped if it is false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    /// Whether the run goes on if the task fails.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continue_on_error: bool,
    /// What happens when its runner disappears; the default depends on the kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_lost: Option<OnLost>,
    /// The time between TERM and KILL; 10s by default, and 10m for Terraform.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_period: Option<Period>,
    /// Paths in the workspace that the run's later tasks receive.
    #[serde(default, skip_serializing_if = "is_default")]
    pub artifacts: Vec<String>,
    /// Names of outputs to treat as secrets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sensitive: Vec<String>,
    /// Labels that its runner must have, beside the resource's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runner_selector: Labels,
    /// When a change runs it; by default as the spec says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<Rerun>,
    /// The files and folders of the source that `rerun: onChange` compares; all by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: Vec<String>,
}

/// What follows a transient failure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetryDefinition {
    /// Tries in all, the first included; the default depends on the kind.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    /// The first pause; 2s by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Period>,
    /// The longest pause; by default 1m, or `backoff` if that is longer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_backoff: Option<Period>,
}

/// What happens to an attempt whose runner disappears.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnLost {
    /// It is never repeated without a person's leave.
    Wait,
    /// It moves to another runner.
    Retry,
}

/// A task's name, or a whole task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum TaskEntry {
    /// A task that is defined elsewhere in the resource.
    Name(String),
    /// A task defined in place.
    Inline(Box<TaskDefinition>),
    /// A launch of an AWX template, which only a hook may be.
    #[schemars(skip)]
    Template(Box<TemplateHook>),
}

/// Whether the children of a plan, phase or step wait for each other.
#[derive(Default, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Strategy {
    /// One after another.
    #[default]
    Serial,
    /// All at once, up to `maxParallel`.
    Parallel,
}

/// Five sections, all optional, which run in the order of these fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanDefinition {
    /// How its phases run, or its `tasks`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strategy: Strategy,
    /// Caps a parallel strategy.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<u32>,
    /// Whether stopped things are started before it runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_running: bool,
    /// Runs first; a retry mark does not repeat it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub setup: Vec<TaskEntry>,
    /// Runs before the phases.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<HookEntry>")]
    pub prehook: Vec<TaskEntry>,
    /// The work itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phases: Option<Vec<PhaseDefinition>>,
    /// Short for one phase with one step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Vec<TaskEntry>>,
    /// Runs after the phases have succeeded.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<HookEntry>")]
    pub posthook: Vec<TaskEntry>,
    /// Runs however the run ends.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<HookEntry>")]
    pub finally: Vec<TaskEntry>,
    /// The Secret of its hooks that have no `kind`, and of its `AWX` tasks that name none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tower_auth_secret: Option<String>,
    /// When it runs by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
}

/// A group of steps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PhaseDefinition {
    /// Unique in the plan.
    pub name: String,
    /// How its steps run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strategy: Strategy,
    /// Caps a parallel strategy.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<u32>,
    /// Its steps.
    pub steps: Vec<StepDefinition>,
}

/// A group of tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepDefinition {
    /// Unique in the phase.
    pub name: String,
    /// How its tasks run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strategy: Strategy,
    /// Caps a parallel strategy.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_parallel: Option<u32>,
    /// Its tasks.
    pub tasks: Vec<TaskEntry>,
}

/// A health check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckDefinition {
    /// Unique among the resource's checks.
    pub name: String,
    /// Whether it goes on after it has passed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continuous: bool,
    /// Labels that its runner must have, beside the resource's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runner_selector: Labels,
    /// What to probe and how often, with templates unrendered.
    #[serde(flatten)]
    #[schemars(with = "ProbeFields")]
    pub probe: JsonMap,
}
