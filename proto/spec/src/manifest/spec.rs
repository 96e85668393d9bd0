//! A resource's spec as it is written, stored and shown.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    CheckDefinition, Disposal, Drift, LifecycleDefinition, PlanDefinition, PromoteFrom, Recovery,
    Rerun, Source, TaskDefinition, Window, is_default,
};
use crate::{JsonMap, Labels, Period};

/// The desired state of a resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceSpec {
    /// The Blueprint that supplies whatever this spec leaves out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blueprint: Option<BlueprintRef>,
    /// The files that every attempt finds in its workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// Declarations that `params` must satisfy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: Vec<Parameter>,
    /// Values for templates. They are never templates themselves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub params: JsonMap,
    /// Labels that a runner must have to work on this resource.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runner_selector: Labels,
    /// Tasks for plans to name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tasks: Vec<TaskDefinition>,
    /// Plans by name. Without `deploy` or `install`, `deploy` runs the tasks in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plans: BTreeMap<String, PlanDefinition>,
    /// The plan that a change runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// With `false`, no change starts a run while `plan` is empty, and `install` runs only by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub automatic: Option<bool>,
    /// What must pass before the resource is Ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub health_checks: Vec<CheckDefinition>,
    /// Resources of the namespace that must be Ready first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub depends_on: Vec<String>,
    /// Limits how many resources of a group change at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<Concurrency>,
    /// Holds new runs back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
    /// Secrets whose change counts as a change of the resource.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rerun_on: Vec<String>,
    /// How often managed objects are checked for drift, and a git ref is resolved; 10m by default.
    #[schemars(extend("x-positive" = true))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Period>,
    /// What to do about things that differ from the spec; `report` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Drift>,
    /// Whether its things run, and how they end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lifecycle: LifecycleDefinition,
    /// What becomes of the things of tasks that the spec no longer has, by task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: BTreeMap<String, Disposal>,
    /// What follows when a change's run fails or its checks do not pass; `stay` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_failure: Option<Recovery>,
    /// For so long after a change is Ready, a continuous check that fails rolls it back too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bake_time: Option<Period>,
    /// The earlier stage whose values it takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promote_from: Option<Box<PromoteFrom>>,
    /// The other namespaces, or `NAMESPACE/NAME`s, that may promote from it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub promote_to: Vec<String>,
    /// The only times in which changes, corrections and prunes start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub windows: Vec<Window>,
    /// When a change runs the tasks that do not say; `always` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<Rerun>,
}

/// One version of a Blueprint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BlueprintSpec {
    /// A stored version never changes.
    pub version: String,
    /// What resources inherit.
    #[serde(flatten)]
    pub content: ResourceSpec,
}

impl BlueprintSpec {
    /// The version that resources name.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The source of resources that give none of their own.
    pub fn source(&self) -> Option<&Source> {
        self.content.source.as_ref()
    }
}

/// Names one version of a Blueprint.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct BlueprintRef {
    /// The Blueprint's name.
    pub name: String,
    /// Its version, exactly.
    pub version: String,
}

/// The declaration of one of `params`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Parameter {
    /// Its key in `params`.
    pub name: String,
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Any value is taken if this is left out.
    #[serde(rename = "type")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_type: Option<ParameterType>,
    /// The value when none is given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// Whether it must have a value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub required: bool,
    /// The only values allowed.
    #[serde(rename = "enum")]
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed: Vec<Value>,
    /// Whether a change of its value is refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub immutable: bool,
    /// The plan that a change of its value runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<String>,
}

/// The type of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ParameterType {
    /// Text.
    String,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// `true` or `false`.
    Boolean,
    /// A list.
    Array,
    /// A map.
    Object,
}

/// How a change rolls across a group of resources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Concurrency {
    /// The group's name.
    pub group: String,
    /// How many may be between the start of a run and Ready; 1 by default.
    #[serde(default = "one")]
    #[schemars(range(min = 1))]
    pub limit: u32,
    /// After this many failures no more start.
    #[schemars(range(min = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halt_after_failures: Option<u32>,
    /// What becomes of the members that the change has reached by then; `stay` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_halt: Option<Recovery>,
}

impl Concurrency {
    /// `onHalt: rollback`.
    pub fn rolls_back(&self) -> bool {
        self.on_halt == Some(Recovery::Rollback)
    }
}

fn one() -> u32 {
    1
}
