//! Tasks and checks that are ready to render.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{OnLost, Rerun};
use crate::template::Fields;
use crate::template::Templates;
use crate::{ChildRules, Kind, Labels, Reference, TemplateError, Verbs};

/// A task with the defaults of its kind filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    /// Means this one definition in the whole resource.
    pub name: String,
    /// A name that no task has now, and that no other task claims.
    pub previous_name: Option<Box<str>>,
    /// What sort of work it is.
    pub kind: Kind,
    /// Canonical and unrendered.
    pub spec: Value,
    /// For each attempt, waiting excluded.
    pub timeout: Duration,
    /// What follows a transient failure.
    pub retry: Retry,
    /// The expression that [`Task::enabled`] evaluates.
    pub when: Option<Box<str>>,
    /// Whether the run goes on if the task fails.
    pub continue_on_error: bool,
    /// What happens when its runner disappears.
    pub on_lost: OnLost,
    /// The time between TERM and KILL.
    pub grace_period: Duration,
    /// Paths inside the workspace.
    pub artifacts: Box<[String]>,
    /// Names of outputs to treat as secrets.
    pub sensitive: Box<[String]>,
    /// Its own selector, without the resource's.
    pub runner_selector: Labels,
    /// What its runner must have announced, beside the kind.
    pub capabilities: Arc<BTreeSet<String>>,
    /// When a change runs it, if it says.
    pub rerun: Option<Rerun>,
    /// Paths in the source. Few tasks have any, and a fleet has many tasks.
    pub inputs: Option<Arc<Vec<String>>>,
    pub(super) templates: Templates,
}

/// What follows a transient failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    /// Tries in all, at least 1.
    pub attempts: u32,
    /// The first pause.
    pub backoff: Duration,
    /// The longest pause.
    pub max_backoff: Duration,
}

impl Task {
    /// What it can do beside applying.
    pub fn verbs(&self) -> Verbs {
        self.kind.verbs(&self.spec)
    }

    /// Set if what it makes is resources.
    pub fn children(&self) -> Option<ChildRules<'_>> {
        self.kind.children(&self.spec)
    }

    /// Whether it reads all of `root` only to hand that to its files. Its runner sees what those read.
    pub fn reads_only_for_files(&self, root: &str) -> bool {
        let whole = self.templates.reads().iter().filter(|(_, read)| read.path == [root]);
        self.spec["scope"].get(root).is_some() && whole.count() == 1
    }

    /// Whether its tool keeps the task's outputs itself, so that an attempt need not be given them.
    pub fn keeps_outputs(&self) -> bool {
        // Terraform masks them from its state, with less harm to its plans.
        self.kind == Kind::Terraform
    }

    /// Whether it only tells whether something is so now, which no earlier success can.
    pub fn only_checks(&self) -> bool {
        self.kind == Kind::Probe
    }

    /// The fields of its spec that cannot change once what it makes exists.
    pub fn fixed_fields(&self) -> &'static [&'static str] {
        self.kind.fixed_fields(&self.spec)
    }

    /// What its spec and `when` read, sorted and without repeats.
    pub fn references(&self) -> &[Reference] {
        self.templates.references()
    }

    /// Its spec with templates filled in, which deserializes into the spec type of its kind.
    pub fn render(&self, context: &Value) -> Result<Value, TemplateError> {
        self.render_fields(context, Fields::All)
    }

    /// The same, for these of its fields.
    pub fn render_fields(&self, context: &Value, fields: Fields) -> Result<Value, TemplateError> {
        self.templates.render(&self.spec, context, fields)
    }

    /// The paths that its spec reads.
    pub fn references_of_spec(&self) -> impl Iterator<Item = &[String]> {
        let reads = self.templates.reads().iter().filter(|(field, _)| field != "when");
        reads.map(|(_, read)| &read.path[..])
    }

    /// The paths that its `when` reads.
    pub fn references_of_when(&self) -> impl Iterator<Item = &[String]> {
        let reads = self.templates.reads().iter().filter(|(field, _)| field == "when");
        reads.map(|(_, read)| &read.path[..])
    }

    /// Whether its `when` names an output.
    pub fn when_reads_outputs(&self) -> bool {
        self.when
            .as_ref()
            .is_some_and(|it| ["outputs", "tasks", "deps"].iter().any(|root| it.contains(root)))
    }

    /// Whether `when` holds, or is absent.
    pub fn enabled(&self, context: &Value) -> Result<bool, TemplateError> {
        self.templates.enabled(context)
    }
}

/// A health check with its defaults filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// Unique among the resource's checks.
    pub name: String,
    /// Canonical and unrendered.
    pub spec: Value,
    /// The time allowed to become healthy.
    pub timeout: Duration,
    /// Whether it goes on after it has passed.
    pub continuous: bool,
    /// Its own selector, without the resource's.
    pub runner_selector: Labels,
    /// What its runner must have announced.
    pub capabilities: BTreeSet<String>,
    pub(super) templates: Templates,
}

impl Check {
    /// What its spec reads, sorted and without repeats.
    pub fn references(&self) -> &[Reference] {
        self.templates.references()
    }

    /// Its spec with templates filled in, which deserializes into [`crate::ProbeSpec`].
    pub fn render(&self, context: &Value) -> Result<Value, TemplateError> {
        self.render_fields(context, Fields::All)
    }

    /// The same, for these of its fields.
    pub fn render_fields(&self, context: &Value, fields: Fields) -> Result<Value, TemplateError> {
        self.templates.render(&self.spec, context, fields)
    }

    /// Whether it runs a command, which expects the resource's source around it.
    pub fn needs_workspace(&self) -> bool {
        self.spec.get("exec").is_some()
    }
}
