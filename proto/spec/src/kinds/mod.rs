//! The kinds of task. A new kind is one spec type and one line in the list below.

mod ansible;
mod approval;
mod awx;
mod databricks;
mod dummy;
mod exec;
mod helm;
mod kubernetes;
mod managed;
mod manifests;
mod objects;
mod openshift;
mod pipe;
mod probe;
mod probe_spelling;
mod supplied;
mod terraform;
mod webhook;

use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use ansible::*;
pub use approval::ApprovalSpec;
pub(crate) use awx::AUTH_SECRET;
pub use awx::{AwxLaunch, AwxServer, AwxSpec, TemplateType};
pub use databricks::{DatabricksClusterSpec, DatabricksCredential};
pub use dummy::DummySpec;
pub use exec::{ExecSpec, Program};
pub use helm::*;
pub use kubernetes::{ClusterAccess, Engine, Rendering};
pub use managed::ManagedSpec;
pub use manifests::{ChildRules, ManifestsEngine, ManifestsSpec};
pub use objects::{ApplySpec, DeclaredObjects, DeleteSpec, ToggleSpec};
pub use openshift::{ClusterAction, HostedPart, OpenShiftSpec};
pub use pipe::{PipeSpec, PipedFile, PipedKind};
pub(crate) use probe::ProbeFields;
pub use probe::{ProbeSpec, ProbeTarget};
pub(crate) use supplied::check_secret_name;
pub use supplied::{FACTS_VARIABLE, check_narrowing};
pub use terraform::*;
pub use webhook::WebhookSpec;

use crate::document::shape::allow_templates;
use crate::{FieldError, JsonMap, OnLost};

/// All that the scheduler knows about a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facts {
    /// As a manifest spells it.
    pub name: &'static str,
    /// Tries in all, unless the task says otherwise.
    pub default_attempts: u32,
    /// The policy, unless the task says otherwise.
    pub on_lost: OnLost,
    /// Whether an attempt may use the source and artifacts.
    pub needs_workspace: bool,
    /// Whether it waits for a person, on no runner. Its rendered spec has `message`.
    pub approval: bool,
    /// Whether its work goes on without the runner, so that cancelling it takes an attempt.
    pub remote: bool,
    /// Whether a task may have outputs.
    pub has_outputs: bool,
    /// Whether its object says whose it is, so that a task neither adopts nor destroys another's unasked.
    pub marks_owner: bool,
    /// Whether a task takes over an object that it finds, and reports only that it has.
    pub reports_adoption: bool,
}

impl Facts {
    /// Those of a kind that is safe to repeat, and needs a runner but no files.
    const fn defaults(name: &'static str) -> Self {
        Self {
            name,
            default_attempts: 5,
            on_lost: OnLost::Retry,
            needs_workspace: false,
            approval: false,
            remote: false,
            has_outputs: true,
            marks_owner: false,
            reports_adoption: false,
        }
    }
}

/// What a task can do beside applying.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Verbs {
    /// It can look at what it made, and say what differs.
    pub observe: bool,
    /// It can start and stop what it made.
    pub start_stop: bool,
    /// It can remove what it made.
    pub destroy: bool,
    /// What it made is parts that are owned one by one, and may pass to another such task. It can
    /// remove those that it no longer declares.
    pub prune: bool,
    /// It can say what applying or destroying would do, without doing it.
    pub preview: bool,
}

/// The type that a kind's rendered spec deserializes into.
trait KindSpec {
    /// The fields as they are written.
    type Fields: JsonSchema;

    const FACTS: Facts;

    /// The time between TERM and KILL, unless the task says otherwise.
    const GRACE_SECONDS: u64 = 10;

    /// Checks the rules that span fields, and settles alternative spellings.
    /// Templates are still unrendered.
    fn prepare(_spec: &mut JsonMap) -> Result<(), FieldError> {
        Ok(())
    }

    /// What a task with this unrendered spec can do.
    fn verbs(_spec: &Value) -> Verbs {
        Verbs::default()
    }

    /// The fields of this unrendered spec that cannot change once its managed object exists.
    fn fixed_fields(_spec: &Value) -> &'static [&'static str] {
        &[]
    }

    /// Set if what a task with this unrendered spec makes is resources.
    fn children(_spec: &Value) -> Option<ChildRules<'_>> {
        None
    }

    /// What a task with this rendered spec does, for a person who has no preview of it.
    fn command(_spec: &Value) -> String {
        String::new()
    }
}

/// Those of the `fields` that `spec` has, each as `name: value`. One alone stands without its name.
fn quote_fields(spec: &Value, fields: &[&str]) -> String {
    let text = |value: &Value| match value {
        Value::String(text) => text.trim_end().to_owned(),
        Value::Array(words) if words.iter().all(Value::is_string) => {
            shlex::try_join(words.iter().filter_map(Value::as_str))
                .unwrap_or_else(|_| value.to_string())
        }
        other => other.to_string(),
    };
    let given: Vec<_> = fields.iter().filter_map(|it| Some((it, text(spec.get(it)?)))).collect();
    match &given[..] {
        [(_, only)] => only.clone(),
        _ => given.iter().map(|(name, it)| format!("{name}: {it}")).collect::<Vec<_>>().join("\n"),
    }
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident($spec:ty),)*) => {
        /// What sort of work a task is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        pub enum Kind {
            $($(#[$doc])* $kind,)*
        }

        impl Kind {
            /// Every kind, in the order of declaration.
            pub const ALL: [Kind; [$(Kind::$kind),*].len()] = [$(Kind::$kind),*];

            /// What the scheduler needs to know about it.
            pub fn facts(self) -> &'static Facts {
                match self {
                    $(Self::$kind => &<$spec>::FACTS,)*
                }
            }

            pub(crate) fn schema(self, generator: &mut SchemaGenerator) -> Schema {
                let mut schema = match self {
                    $(Self::$kind => <$spec as KindSpec>::Fields::json_schema(generator),)*
                };
                allow_templates(&mut schema);
                schema
            }

            pub(crate) fn grace_seconds(self) -> u64 {
                match self {
                    $(Self::$kind => <$spec>::GRACE_SECONDS,)*
                }
            }

            pub(crate) fn verbs(self, spec: &Value) -> Verbs {
                match self {
                    $(Self::$kind => <$spec>::verbs(spec),)*
                }
            }

            pub(crate) fn fixed_fields(self, spec: &Value) -> &'static [&'static str] {
                match self {
                    $(Self::$kind => <$spec>::fixed_fields(spec),)*
                }
            }

            pub(crate) fn children(self, spec: &Value) -> Option<ChildRules<'_>> {
                match self {
                    $(Self::$kind => <$spec>::children(spec),)*
                }
            }

            /// What a task with this rendered spec does, such as its script. It may be empty.
            pub fn command(self, spec: &Value) -> String {
                match self {
                    $(Self::$kind => <$spec>::command(spec),)*
                }
            }

            pub(crate) fn prepare(self, spec: &mut JsonMap) -> Result<(), FieldError> {
                match self {
                    $(Self::$kind => <$spec>::prepare(spec),)*
                }
            }
        }
    };
}

kinds! {
    /// Runs a command or a script.
    Exec(ExecSpec),
    /// Does nothing, on a runner.
    Dummy(DummySpec),
    /// Waits until a probe passes.
    Probe(ProbeSpec),
    /// Sends an HTTP request.
    Webhook(WebhookSpec),
    /// Waits for a person.
    Approval(ApprovalSpec),
    /// Manages anything that has a CLI, through scripts.
    Managed(ManagedSpec),
    /// Manages a cluster in a Databricks workspace.
    DatabricksCluster(DatabricksClusterSpec),
    /// Runs a playbook.
    Ansible(AnsibleSpec),
    /// Launches a template on AWX or Ansible Automation Platform.
    #[serde(rename = "AWX")]
    Awx(AwxSpec),
    /// Plans and applies a module, with OpenTofu or Terraform.
    Terraform(TerraformSpec),
    /// Applies Kubernetes objects, and waits until they are ready.
    Apply(ApplySpec),
    /// Deletes Kubernetes objects, and waits until they are gone.
    Delete(DeleteSpec),
    /// Applies or deletes Kubernetes objects, as a parameter says.
    Toggle(ToggleSpec),
    /// Turns files that a command or a pod produces into Secrets and ConfigMaps.
    Pipe(PipeSpec),
    /// Installs or upgrades a Helm release.
    Helm(HelmSpec),
    /// Applies Windlass documents, and owns the Resources among them.
    Manifests(ManifestsSpec),
    /// Installs, upgrades or destroys an OpenShift cluster, through its hub.
    OpenShift(OpenShiftSpec),
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.facts().name)
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|kind| kind.facts().name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| format!("unknown kind `{name}`"))
    }
}
