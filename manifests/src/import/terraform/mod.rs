//! The `Terraform` objects of tofu-controller and of terraform-operator.

mod checks;
mod controller;
mod inputs;
mod module;
mod operator;
mod scripts;
mod source;

pub use controller::convert as from_controller;
pub use operator::convert as from_operator;

/// The name of the task that applies the module, and so of its state.
const TASK: &str = "terraform";
/// Terraform lets a file with this ending replace the module's own `backend` block.
const BACKEND_FILE: &str = "backend_override.tf";
const NO_POD: &str = "tasks run on a runner, not in a pod of their own";

/// What to tell the owner of a state that lies where no task will look for it.
fn state_advice(identity: &super::object::Identity) -> String {
    format!(
        "the scheduler keeps the state, and without the existing one everything is made again: \
         before the first apply, give `windlass state push {} FILE --task {TASK} -n {}`",
        identity.name,
        identity.namespace()
    )
}
