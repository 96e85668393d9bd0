//! The `Terraform` objects of tofu-controller and of terraform-operator.

mod backend;
mod checks;
mod controller;
mod files;
mod inputs;
mod module;
mod operator;
mod outputs;
mod scripts;
mod source;
mod state;
mod webhooks;

pub use controller::convert as from_controller;
pub use operator::convert as from_operator;

/// The name of the task that applies the module, and so of its state.
const TASK: &str = "terraform";
/// Terraform lets a file with this ending replace the module's own `backend` block.
const BACKEND_FILE: &str = "backend_override.tf";
const NO_POD: &str = "tasks run on a runner, not in a pod of their own";
