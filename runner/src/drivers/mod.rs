//! What each kind of task does. A new kind is a driver, and a line in `DRIVERS`.

mod ansible;
mod awx;
mod databricks;
mod dummy;
mod exec;
mod kubernetes;
mod lifecycle;
mod managed;
mod outputs;
mod playbook;
mod probe;
mod terraform;
mod webhook;

pub use outputs::OutputsError;
pub use terraform::{ProviderCache, rescue_states, wind_down_applies};
use windlass_spec::Kind;

use crate::{
    attempt::{Applied, Context, Halt},
    process::Variables,
};

/// Executes the attempts of one kind.
#[tonic::async_trait]
pub trait Driver: Sync {
    /// Whether the tools that it needs are found by a process with these variables.
    fn is_available(&self, _variables: &Variables) -> bool {
        true
    }

    /// Does the task's work. Time-outs, artifacts and the masking of messages are done around it.
    async fn apply(&self, context: &mut Context) -> Result<Applied, Halt>;

    /// Observes, starts, stops or destroys what `apply` made, as the assignment's verb says.
    async fn tend(&self, context: &mut Context) -> Result<Applied, Halt> {
        let kind = &context.assignment.kind;
        Err(Halt::fatal(format!("a task of the kind `{kind}` can only be applied")))
    }
}

const DRIVERS: &[(Kind, &dyn Driver)] = &[
    (Kind::Exec, &exec::Exec),
    (Kind::Dummy, &dummy::Dummy),
    (Kind::Probe, &probe::Probe),
    (Kind::Webhook, &webhook::Webhook),
    (Kind::Managed, &managed::Managed),
    (Kind::DatabricksCluster, &databricks::DatabricksCluster),
    (Kind::Ansible, &ansible::Ansible),
    (Kind::Awx, &awx::Awx),
    (Kind::Terraform, &terraform::Terraform),
    (Kind::Apply, &kubernetes::Apply),
    (Kind::Delete, &kubernetes::Delete),
    (Kind::Toggle, &kubernetes::Toggle),
    (Kind::Pipe, &kubernetes::Pipe),
    (Kind::Helm, &kubernetes::Helm),
];

/// The kinds that this runner announces.
pub fn kinds(variables: &Variables) -> Vec<String> {
    let drivers = DRIVERS.iter();
    let available = drivers.filter(|(_, driver)| driver.is_available(variables));
    available.map(|(kind, _)| kind.to_string()).collect()
}

pub fn find(name: &str) -> Option<&'static dyn Driver> {
    DRIVERS.iter().find(|(kind, _)| kind.facts().name == name).map(|&(_, driver)| driver)
}

#[cfg(test)]
mod tests;
